import asyncio

from aiohttp import web

from monitor.advice.advise import advise, read_request
from monitor.pipeline.sample import newest_pairs
from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON
from monitor.service.queries import check_parameters, refusing

routes = web.RouteTableDef()

_PARAMETERS = ("goal", "pairs")
_one_at_a_time = asyncio.Lock()  # so that many callers hold one sample in memory, not one each


@routes.get("/v1/models/{model}/advice")
async def get_advice(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    check_parameters(request, _PARAMETERS)
    with refusing():
        goals, pairs = read_request(model.plan, request.query.getall("goal", ()), request.query.get("pairs"))
        await daemon.worker.refresh(model)
        async with _one_at_a_time:
            sample = await daemon.worker.run(model, lambda: newest_pairs(model, daemon.pipeline.clock(), pairs))
            return json_response(await asyncio.to_thread(advise, sample, goals))

import asyncio

from aiohttp import web

from monitor.advice.advise import advise, read_request
from monitor.errors import StoreError, UserError, suggest
from monitor.pipeline.sample import newest_pairs
from monitor.service.answers import Refusal, json_response
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()

_PARAMETERS = ("goal", "pairs")
_one_at_a_time = asyncio.Lock()  # so that many callers hold one sample in memory, not one each


@routes.get("/v1/models/{model}/advice")
async def get_advice(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    for name in request.query.keys() - _PARAMETERS:
        raise Refusal(400, f"there is no parameter {name[:100]!r}; {suggest(name[:100], _PARAMETERS)}")
    try:
        goals, pairs = read_request(model.plan, request.query.getall("goal", ()), request.query.get("pairs"))
        await daemon.worker.refresh()
        async with _one_at_a_time:
            sample = await daemon.worker.run(
                lambda: newest_pairs(daemon.model(model.plan.name), daemon.pipeline.clock(), pairs)
            )
            return json_response(await asyncio.to_thread(advise, sample, goals))
    except UserError as error:
        raise Refusal(503 if isinstance(error, StoreError) else 400, str(error)) from None

from aiohttp import web

from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()


@routes.get("/v1/models/{model}/incidents")
async def get_incidents(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    await daemon.worker.refresh(model)
    await daemon.explainer.catch_up(model, patience=10)
    return json_response({"incidents": [incident.describe() for incident in model.report.incidents]})

from aiohttp import web

from monitor.pipeline.evidence import Span, default_span
from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON
from monitor.service.queries import check_parameters, coverage, refusing, time_range

routes = web.RouteTableDef()


@routes.get("/v1/models/{model}/explanation")
async def get_explanation(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    check_parameters(request, ("since",))
    with refusing():
        span = Span(*time_range(request, model))
        await daemon.worker.refresh(model)
        if "since" not in request.query:
            span = await daemon.worker.run(model, lambda: default_span(model, daemon.pipeline.clock()))
        explanation = await daemon.explainer.explain(model, span)
    return json_response({model.plan.name: explanation.describe() | coverage(daemon, model)})

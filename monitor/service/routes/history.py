from typing import cast

from aiohttp import web

from monitor.history.calendar import By
from monitor.pipeline.periods import PeriodQuery
from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON
from monitor.service.queries import check_parameters, coverage, refusing, time_range

routes = web.RouteTableDef()


@routes.get("/v1/models/{model}/history")
async def get_history(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    check_parameters(request, ("by", "since", "until", "field", "segment"))
    query = request.query
    with refusing():
        since, until = time_range(request, model)
        question = PeriodQuery(
            cast(By, query.get("by", "day")), since, until, query.get("field", ""), query.get("segment")
        )
        periods = await daemon.periods(model, question)
    about = {"by": question.by, "timezone": str(model.plan.zone), **coverage(daemon, model)}
    return json_response(about | {"periods": [period.describe() for period in periods]})

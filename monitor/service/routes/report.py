"""The report on a period, which `model-monitor report` saves."""

import asyncio
from typing import cast

from aiohttp import web

from monitor.history.calendar import By
from monitor.pipeline.periods import PeriodQuery, fields_of
from monitor.service.daemon import DAEMON
from monitor.service.pages import page_response, status_of
from monitor.service.queries import check_parameters, coverage, refusing, time_range
from monitor.status.describe import lead_window
from monitor.status.page import ReportSection, render_report
from monitor.status.period_report import read_period_report
from monitor.status.view import View

routes = web.RouteTableDef()


@routes.get("/report")
async def get_report(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    check_parameters(request, ("model", "since", "by"))
    models = [daemon.model(name) for name in dict.fromkeys(request.query.getall("model", daemon.pipeline.models))]
    by = cast(By | None, request.query.get("by"))
    await daemon.worker.refresh(*models)
    await daemon.explainer.catch_up(*models)
    sections = []
    for model in models:
        with refusing():
            fields_of(model.plan, PeriodQuery(by or "day"))  # which refuses an unknown period
            since, _ = time_range(request, model)
            period = await daemon.read_history(model, read_period_report(model, since, by, daemon.pipeline.clock()))
        status = await status_of(daemon, model, View(window=lead_window(model.report)))
        sections.append(ReportSection(period, status, notice=coverage(daemon, model).get("notice")))
    title = f"Report on {', '.join(model.plan.name for model in models)}" if len(models) < 4 else "Report"
    return page_response(await asyncio.to_thread(render_report, title, sections, is_daemon=True))

"""The status page, and the same as JSON."""

import asyncio
import math
from typing import Any

from aiohttp import web

from monitor.errors import UserError, suggest
from monitor.pipeline.model import Model
from monitor.pipeline.periods import PeriodQuery, fields_of
from monitor.pipeline.steps import Reach, reach_of
from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.pages import page_response, status_of
from monitor.service.queries import refusing
from monitor.status.curl import curl_line
from monitor.status.describe import lead_window, urgency
from monitor.status.page import render
from monitor.status.trend import LIVE, RANGES, default_range, range_length, read_trend, spans_of
from monitor.status.view import View

routes = web.RouteTableDef()

SHORTEST_LIVE_SECONDS = 600.0  # of a segment's chart


@routes.get("/")
async def get_page(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    with refusing():
        view = View.of(request.query)
    statuses = await daemon.overview.statuses()
    most_urgent = min(statuses.values(), key=urgency)["model"] if statuses else next(iter(daemon.pipeline.models))
    model = daemon.model(view.model or most_urgent)
    await daemon.worker.refresh(model)
    # After a reload of the config, an open page may ask for a window that has gone.
    window = view.window if view.window in model.report.samples else lead_window(model.report)
    view = view.but(model=model.plan.name, window=window)
    with refusing():
        fields_of(model.plan, PeriodQuery(field=view.field))
        status = statuses[view.model] = await status_of(daemon, model, view)
        view, charts = await _charts(daemon, model, view, live_seconds=status["times"][-1] - status["times"][0])
    url = daemon.config.external_url or f"{request.scheme}://{request.host}"
    parts = charts | {
        "starter": curl_line(model.plan, url, needs_token=bool(daemon.config.token)),
        "dry_run": model.last_dry_run,
        "window_labels": list(model.report.samples),
        "shaded": spans_of(model.report.incidents),
    }
    return page_response(await asyncio.to_thread(render, list(statuses.values()), view, **parts))


@routes.get("/v1/status")
async def get_status(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    await daemon.worker.refresh()
    models = list(daemon.pipeline.models.values())
    await daemon.explainer.catch_up(*models)
    return json_response({"models": [await status_of(daemon, model, View()) for model in models]})


@routes.get("/v1/models/{model}/status")
async def get_model_status(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    await daemon.worker.refresh(model)
    await daemon.explainer.catch_up(model)
    with refusing():
        view = View.of(request.query)
        windows = model.report.samples
        if view.window and view.window not in windows:
            asked = view.window[:100]
            raise UserError(f"window: {asked!r} is not one of the model's; {suggest(asked, windows)}")
    return json_response(await status_of(daemon, model, view))


async def _charts(daemon: Daemon, model: Model, view: View, live_seconds: float) -> tuple[View, dict[str, Any]]:
    """The view with its time range settled, and what the charts need for that. A range ends at the newest pair."""
    if daemon.merger:
        return view, {
            "trouble": "A merger keeps no history. Each replica's page has its own." if view.segment else None
        }
    clock = daemon.pipeline.clock
    report = model.report
    found = await daemon.slow_parts.get(
        report, "reach", lambda: daemon.worker.run(model, lambda: reach_of(model, clock()))
    )
    reach: Reach | None = found.value
    seconds = None if view.range in ("", LIVE) else range_length(view.range)
    if not reach:
        return view, {}
    if not view.range:
        default = default_range(reach, live_seconds, report.open_incident)
        return await _charts(daemon, model, view.but(range=default), live_seconds)
    if not seconds and not view.segment:
        return view, {"ranges": RANGES}
    # The daemon keeps no live points for segments, so theirs come from the pairs of the same span.
    live_from = max(reach.last - max(live_seconds, SHORTEST_LIVE_SECONDS), reach.whole_from)
    since = reach.last - seconds if seconds else live_from
    segment = view.chosen_segment
    trend = await daemon.slow_parts.get(
        report,
        (view.range, segment),
        lambda: daemon.read_history(model, read_trend(model, reach, since, math.inf, clock(), segment)),
    )
    return view, {"ranges": RANGES, "trend": trend.value, "trouble": trend.trouble}

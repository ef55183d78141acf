"""The status page, and the same as JSON."""

import asyncio
import contextlib

from aiohttp import web

from monitor.errors import StoreError
from monitor.pipeline.model import Model
from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.observe import observe
from monitor.service.worker import REFRESH_WAIT
from monitor.status.advisor import Advisor
from monitor.status.describe import Status, describe, urgency
from monitor.status.examples import Examples, examples
from monitor.status.page import HEADERS, MOST_DETAILED, render
from monitor.status.starter import curl_line

routes = web.RouteTableDef()

_advisor = Advisor()
_one_at_a_time = asyncio.Lock()  # so that many viewers hold one sample in memory, not one each


@routes.get("/")
async def get_page(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    only = request.query.get("model")
    await daemon.worker.refresh()
    models = dict(daemon.pipeline.models)
    detailed = [daemon.model(only)] if only else list(models.values())
    statuses = {}
    if only or len(models) > MOST_DETAILED:
        statuses = {name: await _status(daemon, model, with_examples=False) for name, model in models.items()}
        detailed = sorted(detailed, key=lambda model: urgency(statuses[model.plan.name]))[:MOST_DETAILED]
    statuses |= {model.plan.name: await _status(daemon, model) for model in detailed}
    url = f"{request.scheme}://{request.host}"
    has_token = bool(daemon.config.token)
    starters = {model.plan.name: curl_line(model.plan, url, has_token) for model in detailed}
    page = await asyncio.to_thread(render, list(statuses.values()), live=True, only=only, starters=starters)
    return web.Response(text=page, content_type="text/html", headers=HEADERS)


@routes.get("/v1/status")
async def get_status(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    await daemon.worker.refresh()
    return json_response({"models": [await _status(daemon, model) for model in list(daemon.pipeline.models.values())]})


@routes.get("/v1/models/{model}/status")
async def get_model_status(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    await daemon.worker.refresh()
    return json_response(await _status(daemon, daemon.model(request.match_info["model"])))


async def _status(daemon: Daemon, model: Model, with_examples: bool = True) -> Status:
    async with _one_at_a_time:
        found = await _examples(daemon, model) if with_examples else None
        history = daemon.worker.histories.by_model.get(model.plan.name)
        rejections = list(model.latest_rejections)
        seen = observe(daemon, model)
        return await asyncio.to_thread(describe, seen.report, history, found, rejections, seen, _advisor)


async def _examples(daemon: Daemon, model: Model) -> Examples | None:
    """The stored pairs that the page shows. It matters most when the store or the worker fails, so then it has none."""

    def read() -> Examples | None:
        is_running = daemon.pipeline.models.get(model.plan.name) is model and not model.work_failure
        is_reported = model.report.plan.config == model.plan.config
        return examples(model, daemon.pipeline.clock()) if is_running and is_reported else None

    with contextlib.suppress(TimeoutError, StoreError):
        return await asyncio.wait_for(daemon.worker.run(read), REFRESH_WAIT)
    return None

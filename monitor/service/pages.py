"""What the routes that answer with a page have in common."""

import asyncio
import contextlib

from aiohttp import web

from monitor.errors import StoreError
from monitor.pipeline.model import Model
from monitor.service.answers import Refusal
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.observe import observe
from monitor.service.worker import REFRESH_WAIT
from monitor.status.advisor import Advisor
from monitor.status.describe import Status, describe
from monitor.status.examples import Examples, examples
from monitor.status.page import HEADERS, render_error
from monitor.status.view import View

_advisor = Advisor()


def page_response(page: str) -> web.Response:
    return web.Response(text=page, content_type="text/html", headers=HEADERS)


def refusal_response(request: web.Request, refusal: Refusal) -> web.Response:
    """A page for a browser, and JSON for anyone else. Only a reader who has got in is told the models' names."""
    response = refusal.response()
    if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
        models = request.app[DAEMON].pipeline.models if refusal.status in (400, 404) else ()
        root = "../" * (request.raw_path.partition("?")[0].count("/") - 1) or "./"
        response.content_type = "text/html"
        response.text = render_error(refusal.status, refusal.error, models, root)
        response.headers.update(HEADERS)
    return response


async def status_of(daemon: Daemon, model: Model, view: View) -> Status:
    async with daemon.describing[model.plan.name]:  # so that many viewers hold one sample in memory, not one each
        found = await _examples(daemon, model)
        history = daemon.worker.histories.by_model.get(model.plan.name)
        seen = observe(daemon, model)
        return await asyncio.to_thread(describe, seen.report, history, found, model.rejections, seen, _advisor, view)


async def _examples(daemon: Daemon, model: Model) -> Examples | None:
    """The stored pairs that the page shows. It matters most when the store or the worker fails, so then it has none."""

    def read() -> Examples | None:
        is_reported = model.report.plan.config == model.plan.config
        return examples(model, daemon.pipeline.clock()) if is_reported and not model.work_failure else None

    with contextlib.suppress(TimeoutError, StoreError):
        return await asyncio.wait_for(daemon.worker.run(model, read), REFRESH_WAIT)
    return None

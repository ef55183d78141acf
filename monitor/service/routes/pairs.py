"""The stored rows, streamed."""

import asyncio
import logging
import math
from collections.abc import Generator, Iterator
from contextlib import closing

from aiohttp import web

from monitor.errors import StoreError, UserError, suggest
from monitor.pipeline.model import Model
from monitor.rows.formats import CONTENT_TYPES, write
from monitor.rows.reading import RowsWithTexts, read_rows
from monitor.rows.selection import Selection, read_conditions
from monitor.rows.table import EventTable
from monitor.service.answers import Refusal
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.queries import check_parameters, coverage, refusing, time_range

log = logging.getLogger(__name__)

routes = web.RouteTableDef()

STALL_SECONDS = 120  # that a caller may go without reading

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_at_once = asyncio.Semaphore(2)  # each holds a slice in memory


@routes.get("/v1/models/{model}/pairs")
async def get_pairs(request: web.Request) -> web.StreamResponse:
    daemon = request.app[DAEMON]
    daemon.access.check_rows(request)
    model = daemon.model(request.match_info["model"])
    check_parameters(request, ("format", "since", "until", "limit", "where", "pending"))
    form = request.query.get("format", "csv")
    if form not in CONTENT_TYPES:
        raise Refusal(400, f"format: {form[:100]!r} is not one; {suggest(form[:100], CONTENT_TYPES)}")
    with refusing():
        selection = _selection(request, model)
    table = EventTable(model.plan.task, selection.pending)
    parts = (part for found in _read(request, daemon, model, selection) for part in table.parts(found))
    pieces = write(form, table, parts, daemon.pipeline.folder.path)

    response = web.StreamResponse(headers=_HEADERS)
    response.content_type = CONTENT_TYPES[form]
    response.charset = "utf-8" if form == "csv" else None
    name = "pending" if selection.pending else "pairs"
    response.headers["Content-Disposition"] = f"attachment; filename={name}.{form}"
    response.headers.update({key.title(): text for key, text in coverage(daemon, model).items()})
    async with _at_once:
        with refusing():
            piece = await asyncio.to_thread(next, pieces, None)
        try:
            await response.prepare(request)
            while piece is not None and request.method != "HEAD":
                await asyncio.wait_for(response.write(piece), STALL_SECONDS)
                piece = await asyncio.to_thread(next, pieces, None)
        except (StoreError, ConnectionError, TimeoutError) as error:
            log.warning("model %s: an export was cut short: %s", model.plan.name, str(error) or "the caller stalled")
            if request.transport:
                request.transport.abort()  # without the last chunk, no client takes the file for whole
    return response


def _selection(request: web.Request, model: Model) -> Selection:
    query = request.query
    since, until = time_range(request, model)
    limit = query.get("limit")
    if limit is not None and not (limit.isdecimal() and len(limit) < 19 and int(limit)):
        raise UserError(f"limit: {limit[:100]!r} is not a whole number above 0")
    pending = query.get("pending", "false").lower()
    if pending not in ("true", "false"):
        raise UserError(f"pending: expected true or false, not {pending[:100]!r}")
    where = read_conditions(query.getall("where", ()), model.plan.config)
    return Selection(since, until, where, int(limit) if limit else math.inf, pending == "true")


def _read(request: web.Request, daemon: Daemon, model: Model, selection: Selection) -> Iterator[RowsWithTexts]:
    """For a thread that can wait. The worker reads each slice, and does its own work between them."""

    def slices() -> Generator[RowsWithTexts, None, None]:
        yield from read_rows(model, selection, daemon.pipeline.clock())

    with closing(slices()) as reading:
        while request.transport and (found := daemon.worker.call(model, lambda: next(reading, None))):
            yield found

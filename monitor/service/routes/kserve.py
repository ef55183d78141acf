"""Takes predictions from KServe's inference logger, which sends each event once, whatever the answer."""

import asyncio

from aiohttp import web

from monitor.decode.kserve import ID_SOURCES, RESPONSE, LoggedResponse
from monitor.service.answers import Refusal, json_response
from monitor.service.bodies import is_gzipped
from monitor.service.daemon import DAEMON
from monitor.service.intake import Answer

routes = web.RouteTableDef()

# While the daemon is too busy, events wait here instead of being refused, within these limits.
HOLD_SECONDS = 30.0
HOLD_BYTES = 32 << 20
_REQUEST_BYTES = 16 << 10  # what a waiting request costs beside its body
_PAUSE = 0.1

_held_bytes = 0


@routes.post("/v1/models/{model}/kserve")
async def post_logged(request: web.Request) -> web.Response:
    global _held_bytes
    daemon = request.app[DAEMON]
    headers = request.headers
    model = daemon.model(request.match_info["model"])
    if "Ce-Type" not in headers:
        raise Refusal(400, "expected a CloudEvent in binary mode, with a Ce-Type header, as KServe's logger sends")
    if headers["Ce-Type"] != RESPONSE or headers.get("Ce-Component") == "explainer":
        return _reply(request, {"accepted": 0, "rejected": 0, "errors": []})
    logged = LoggedResponse(
        model.plan.decoder, headers, request.query.get("output"), _column(request), _id_source(request)
    )
    gzipped = is_gzipped(request)
    body = await daemon.bodies.read(request)

    size = len(body) + _REQUEST_BYTES
    pauses = HOLD_SECONDS / _PAUSE
    while True:
        try:
            answer = await daemon.intake.submit(daemon.model(model.plan.name), logged.parse, body, gzipped)
            return _reply(request, answer)
        except Refusal as refusal:
            if refusal.status != 429 or pauses <= 0 or _held_bytes + size > HOLD_BYTES:
                raise
        _held_bytes += size
        pauses -= 1
        try:
            await asyncio.sleep(_PAUSE)
        finally:
            _held_bytes -= size


def _reply(request: web.Request, answer: Answer) -> web.Response:
    if answer["rejected"]:
        return json_response(answer, 422)
    # Knative asks so. It takes any body but a CloudEvent for a failure, and would send the event again.
    if "reply" in request.headers.get("Prefer", ""):
        return web.Response()
    return json_response(answer)


def _id_source(request: web.Request) -> str | None:
    source = request.query.get("id")
    if source is not None and source.lower() not in ID_SOURCES:
        raise Refusal(400, f"?id= takes {' or '.join(ID_SOURCES)}")
    return source and source.lower()


def _column(request: web.Request) -> int | None:
    column = request.query.get("column")
    if column is not None and not (column.isdecimal() and len(column) < 10):
        raise Refusal(400, "?column= takes a position in the row, counted from 0")
    return None if column is None else int(column)

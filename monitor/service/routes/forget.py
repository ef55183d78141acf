import logging
from typing import Annotated, Any

import msgspec
from aiohttp import web

from monitor.pipeline.forget import forget, read_ids
from monitor.service.answers import Refusal, json_response
from monitor.service.daemon import DAEMON
from monitor.service.queries import coverage, refusing

log = logging.getLogger(__name__)

routes = web.RouteTableDef()

MOST_IDS = 100_000


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    ids: Annotated[list[Any], msgspec.Meta(min_length=1, max_length=MOST_IDS)]


@routes.post("/v1/models/{model}/forget")
async def post_forget(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    daemon.access.check_rows(request)
    name = request.match_info["model"]
    model = daemon.model(name)
    if daemon.merger and not model.stream.accepted:
        raise Refusal(409, "this daemon only merges its peers; ask each of them to forget")
    try:
        given = msgspec.json.decode(await daemon.bodies.read(request), type=_Request).ids
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refusal(400, f'expected JSON such as {{"ids": ["a", "b"]}}, with up to {MOST_IDS:,}: {error}') from None
    with refusing():
        ids = read_ids(given, model.plan.config)
        found = await daemon.worker.run(model, lambda: forget(model, ids, daemon.pipeline.clock()))
    await daemon.slow_parts.clear()  # an incident's page may name a forgotten row's category
    await daemon.notifier.forget_causes(name)
    log.info("model %s: forgot %d of %d ids", name, found, len(ids))
    return json_response({"forgotten": found, **coverage(daemon, model)})

from collections.abc import Callable
from functools import partial

from aiohttp import web

from monitor.decode.events import Decoder
from monitor.decode.files.body import parse_csv
from monitor.decode.records import JsonReader, Parsed
from monitor.decode.retries import with_ids
from monitor.decode.standard import parse_standard
from monitor.service.answers import Refusal, json_response
from monitor.service.bodies import is_gzipped
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()

MAX_KEY = 200


@routes.post("/v1/models/{model}/events")
async def post_events(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    parse = _parser(request, model.plan.decoder)
    key = request.headers.get("Idempotency-Key")
    if key:
        if len(key) > MAX_KEY or not key.isascii():
            raise Refusal(400, f"an Idempotency-Key has up to {MAX_KEY} ASCII characters")
        parse = partial(with_ids, parse, model.plan.decoder, key)
    dry_run = request.query.get("dry_run", "false")
    if dry_run not in ("true", "false"):
        raise Refusal(400, "dry_run is true or false")
    gzipped = is_gzipped(request)
    answer = await daemon.intake.submit(model, parse, await daemon.bodies.read(request), gzipped, dry_run == "true")
    return json_response(answer, 422 if answer["rejected"] else 200)


def _parser(request: web.Request, decoder: Decoder) -> Callable[[JsonReader, bytes], Parsed]:
    match request.headers.get("Content-Type", "").partition(";")[0].strip().lower():
        case "application/x-ndjson" if request.query.get("names") == "standard":
            return partial(parse_standard, decoder)  # from the client, which cannot know the config
        case "application/x-ndjson":
            return JsonReader.ndjson
        case "application/json":
            return JsonReader.json
        case "text/csv":
            return partial(parse_csv, decoder)
    raise Refusal(415, "set Content-Type to one of: application/json, application/x-ndjson, text/csv")

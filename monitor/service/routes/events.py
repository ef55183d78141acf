from aiohttp import web

from monitor.decode.records import JsonReader
from monitor.service.answers import Refusal, json_response
from monitor.service.bodies import is_gzipped
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()

_PARSERS = {"application/json": JsonReader.json, "application/x-ndjson": JsonReader.ndjson}


@routes.post("/v1/models/{model}/events")
async def post_events(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.match_info["model"])
    parse = _PARSERS.get(request.headers.get("Content-Type", "").partition(";")[0].strip().lower())
    if not parse:
        raise Refusal(415, f"set Content-Type to one of: {', '.join(_PARSERS)}")
    gzipped = is_gzipped(request)
    answer = await daemon.intake.submit(model, parse, await daemon.bodies.read(request), gzipped)
    return json_response(answer, 422 if answer["rejected"] else 200)

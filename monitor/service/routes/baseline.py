import logging

from aiohttp import web

from monitor.errors import SettingError, StoreError
from monitor.pipeline.reset import reset_baseline
from monitor.service.answers import Refusal, json_response
from monitor.service.daemon import DAEMON

log = logging.getLogger(__name__)

routes = web.RouteTableDef()


@routes.post("/v1/models/{model}/baseline/reset")
async def reset(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    name = request.match_info["model"]
    if daemon.merger:
        raise Refusal(409, "this daemon only merges its peers; reset the baseline on each of them")
    model = daemon.model(name)
    try:
        await daemon.worker.run(model, lambda: reset_baseline(model, daemon.pipeline.clock()))
    except SettingError as error:
        raise Refusal(422, str(error)) from None
    except StoreError as error:
        raise Refusal(503, str(error)) from None
    log.info("model %s: the baseline was reset", name)
    return json_response({"reset": name})

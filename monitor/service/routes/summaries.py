import asyncio

from aiohttp import web

from monitor.fleet.wire import NOTIFIES, PATH, encode
from monitor.service.answers import Refusal
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()


@routes.get(PATH)
async def get_summaries(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    if daemon.merger:
        raise Refusal(404, "this is a merger, not a replica")
    if NOTIFIES in request.headers and daemon.config.notify:
        daemon.notifier.dispatcher.yield_to_merger(daemon.pipeline.clock())
    await daemon.worker.refresh()
    return web.Response(body=await asyncio.to_thread(encode, daemon.pipeline), content_type="application/msgpack")

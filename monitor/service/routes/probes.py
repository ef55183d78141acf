from aiohttp import web

routes = web.RouteTableDef()


@routes.get("/-/healthy")
@routes.get("/-/ready")
async def probe(_: web.Request) -> web.Response:
    """The port opens only once the stores have, so to answer is to be ready."""
    return web.Response(text="ok\n")

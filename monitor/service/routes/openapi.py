"""Serves openapi.yaml. A test holds it against the routes and their real answers."""

import asyncio
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import msgspec
from aiohttp import web

from monitor.service.answers import json_response
from monitor.service.daemon import DAEMON

routes = web.RouteTableDef()


@routes.get("/openapi.json")
async def get_description(request: web.Request) -> web.Response:
    """Fitted to this daemon: its version, its models, and whether it asks for a token."""
    daemon = request.app[DAEMON]
    description = msgspec.json.decode(await asyncio.to_thread(_written))
    description["info"]["version"] = version("model-monitor-daemon")
    description["components"]["parameters"]["model"]["schema"]["enum"] = list(daemon.pipeline.models)
    if not daemon.config.token:
        description["security"] = []
    return json_response(description)


@cache
def _written() -> bytes:
    return msgspec.json.encode(msgspec.yaml.decode(files(__package__).joinpath("openapi.yaml").read_bytes()))

"""The HTTP interface. Each module here has a `routes` table."""

import importlib
import pkgutil

from aiohttp import web


def all_routes() -> list[web.AbstractRouteDef]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [route for module in modules for route in module.routes]

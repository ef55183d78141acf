"""The HTTP interface. Each module here has a `routes` table."""

import importlib
import pkgutil

from aiohttp import web


def all_routes() -> list[web.AbstractRouteDef]:
    """The router tries them in turn, so those for events come first."""
    names = sorted((module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: name != "events")
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return [route for module in modules for route in module.routes]

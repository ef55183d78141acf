"""What the routes that read a model's store have in common."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from aiohttp import web

from monitor.decode.times import read_moment
from monitor.errors import StoreError, UserError, suggest
from monitor.pipeline.model import Model
from monitor.service.answers import Refusal
from monitor.service.daemon import DAEMON, Daemon


@contextmanager
def refusing() -> Iterator[None]:
    """Turns an error that is meant for the user into an answer."""
    try:
        yield
    except UserError as error:
        raise Refusal(503 if isinstance(error, StoreError) else 400, str(error)) from None


def check_parameters(request: web.Request, known: Collection[str]) -> None:
    for name in request.query.keys() - known:
        raise Refusal(400, f"there is no parameter {name[:100]!r}; {suggest(name[:100], known)}")


def time_range(request: web.Request, model: Model) -> tuple[float, float]:
    """The parameters `since` and `until`."""
    now = request.app[DAEMON].pipeline.clock()
    query = request.query
    since = read_moment("since", query["since"], model.plan.zone, now) if "since" in query else -math.inf
    until = read_moment("until", query["until"], model.plan.zone, now) if "until" in query else math.inf
    if until <= since:
        raise UserError("until: must be later than `since`")
    return since, until


def coverage(daemon: Daemon, model: Model) -> dict[str, str]:
    """A `notice` for an answer, if other daemons may hold some of the model's events."""
    if daemon.merger:
        return {"notice": "This daemon merges its peers, and holds none of their events. Ask each of them."}
    if model.plan.config.kafka:
        held = f"the {len(model.partitions)} Kafka partitions that this daemon holds"
        return {"notice": f"This covers {held}, and events posted to it. Other replicas may hold more."}
    return {}

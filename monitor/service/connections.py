"""Keeps connections from using up the file descriptors, which would shut out the probes and the stores."""

import itertools
import logging
import resource
from contextlib import suppress

from aiohttp import web

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 10_000  # whatever the limit, since each takes memory
CHECKS = 16  # of the number of connections, while as many arrive as are allowed


def raise_file_limit() -> int:
    """Takes what the system allows, and returns it. The usual soft limit of 1,024 is there only for `select`."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in 65_536, hard, 10_240:  # macOS refuses what its hard limit promises
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            break
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class Connections:
    """They may take half of the descriptors. Past that, a new one closes those that have been unused the longest."""

    def __init__(self, file_limit: int) -> None:
        self._most = min(file_limit // 2, MOST_CONNECTIONS)
        self._counter = itertools.count()
        self._used: dict[web.RequestHandler, int] = {}  # when each was accepted, or last began a request
        self._next_check = 0
        self._has_warned = False

    def accept(self, server: web.Server) -> web.RequestHandler:
        """The protocol of a new connection."""
        if len(self._used) >= self._next_check:
            self._make_room(server)
        handler = server()
        self.note_use(handler)
        return handler

    def note_use(self, handler: web.RequestHandler) -> None:
        self._used[handler] = next(self._counter)

    def _make_room(self, server: web.Server) -> None:
        still_open = sorted(
            (one for one in server.connections if one.transport), key=lambda one: self._used.get(one, 0)
        )
        surplus = still_open[: -self._most]
        if surplus and not self._has_warned:
            log.warning("over %d connections are open, so the least used are closed. Raise `ulimit -n`", self._most)
            self._has_warned = True
        for handler in surplus:
            if handler.transport:
                handler.transport.abort()
        self._used = {one: self._used.get(one, 0) for one in still_open[-self._most :]}
        self._next_check = len(self._used) + max(self._most // CHECKS, 1)

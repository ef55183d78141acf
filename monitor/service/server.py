"""Starts the daemon, listens, and stops it cleanly."""

import asyncio
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from aiohttp.typedefs import Handler

from monitor.config.server import Address, check_exposure
from monitor.errors import UserError
from monitor.fleet.peers import Peers
from monitor.notify.sending import check_receivers
from monitor.pipeline.pipeline import Clock, Pipeline
from monitor.pipeline.plan import load
from monitor.service.access import posts_events
from monitor.service.answers import Refusal
from monitor.service.connections import Connections, raise_file_limit
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.pages import refusal_response
from monitor.service.routes import all_routes
from monitor.service.tls import Certificate
from monitor.service.tuning import tune_process
from monitor.sources.running import check_sources

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 5.0  # until it is over, a connection cannot be closed to make room
STOP_SECONDS = 20.0  # within the 30 that Kubernetes allows

_CONNECTIONS = web.AppKey("connections", Connections)


@asynccontextmanager
async def running(
    path: Path,
    listen: Address | None = None,
    data_dir: Path | None = None,
    clock: Clock = time.time,
    peers: Peers | None = None,
) -> AsyncIterator[Daemon]:
    """`listen` and `data_dir` override the config's. Port 0 takes any free port; `daemon.listen` says which."""
    config, plans = load(path)
    listen = listen or config.listen
    check_exposure(config, listen)
    check_receivers(config)
    if not peers:
        check_sources(plans)
    data_dir = data_dir or (config.data_dir / "fleet" if peers else config.data_dir)
    certificate = Certificate(config.tls) if config.tls else None
    tls = certificate.context if certificate else None
    connections = Connections(raise_file_limit())
    async with AsyncExitStack() as stack:
        daemon = Daemon(path, config, listen, Pipeline(data_dir, [], clock), peers)
        daemon.certificate = certificate
        stack.push_async_callback(daemon.close)
        await daemon.start(plans)
        app = web.Application(middlewares=[_guard])
        app[DAEMON] = daemon
        app[_CONNECTIONS] = connections
        app.add_routes(all_routes())
        server_logger.addFilter(_is_our_fault)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=3, keepalive_timeout=300)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        accept = partial(connections.accept, runner.server)
        try:
            listener = await asyncio.get_running_loop().create_server(
                accept,
                listen.host,
                listen.port,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None,
                backlog=1024,
            )
        except OSError as error:
            raise UserError(f"cannot listen on {listen}: {error.strerror}") from None
        stack.callback(listener.close)
        daemon.listen = Address(listen.host, listener.sockets[0].getsockname()[1])
        daemon.notifier.start()
        yield daemon


async def serve(path: Path, listen: Address | None, data_dir: Path | None, peers: Peers | None = None) -> None:
    loop = asyncio.get_running_loop()
    signals: asyncio.Queue[int] = asyncio.Queue()
    deadline = threading.Timer(STOP_SECONDS, _stop_at_once)
    deadline.daemon = True

    # Not a handler of the loop, which does not run while a user's module is imported at the start.
    def on_signal(number: int, _: object) -> None:
        if number != signal.SIGHUP and not deadline.ident:
            deadline.start()
        if not loop.is_closed():
            loop.call_soon_threadsafe(signals.put_nowait, number)

    for number in signal.SIGHUP, signal.SIGTERM, signal.SIGINT:
        signal.signal(number, on_signal)
    tune_process()
    async with running(path, listen, data_dir, peers=peers) as daemon:
        gc.freeze()
        scheme = "https" if daemon.config.tls else "http"
        models = ", ".join(daemon.pipeline.models)
        log.info("watching %s on %s://%s, with data in %s", models, scheme, daemon.listen, daemon.pipeline.folder.path)
        while await signals.get() == signal.SIGHUP:
            await daemon.reload()
    log.info("stopped")


def _stop_at_once() -> None:
    log.error("some work has not ended after %.0f s, and is left to the next start. No event is lost", STOP_SECONDS)
    os._exit(1)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Malformed HTTP gets its 400. Logging it would let anyone fill the log, and may quote a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    daemon = request.app[DAEMON]
    request.app[_CONNECTIONS].note_use(request.protocol)
    try:
        daemon.access.check(request)
        return await handler(request)
    except Refusal as refusal:
        daemon.refused[refusal.status] += 1
        _note_lost_events(request, refusal)
        return refusal_response(request, refusal)


def _note_lost_events(request: web.Request, refusal: Refusal) -> None:
    """The sender may never look at its answer, so the model's page lists the refusal too."""
    pipeline = request.app[DAEMON].pipeline
    model = pipeline.models.get(request.match_info.get("model", ""))
    if model and posts_events(request):
        model.rejections.add_request(refusal.status, refusal.error, pipeline.clock())

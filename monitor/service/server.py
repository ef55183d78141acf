"""Starts the daemon, listens, and stops it cleanly."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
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
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.pages import refusal_response
from monitor.service.routes import all_routes
from monitor.service.tls import Certificate
from monitor.service.tuning import tune_process
from monitor.sources.running import check_sources

log = logging.getLogger(__name__)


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
    async with AsyncExitStack() as stack:
        daemon = Daemon(path, config, listen, Pipeline(data_dir, [], clock), peers)
        daemon.certificate = certificate
        stack.push_async_callback(daemon.close)
        await daemon.start(plans)
        app = web.Application(middlewares=[_guard])
        app[DAEMON] = daemon
        app.add_routes(all_routes())
        server_logger.addFilter(_is_our_fault)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=3, keepalive_timeout=300)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, listen.host, listen.port, ssl_context=tls, backlog=1024).start()
        except OSError as error:
            raise UserError(f"cannot listen on {listen}: {error.strerror}") from None
        daemon.listen = Address(listen.host, runner.addresses[0][1])
        daemon.notifier.start()
        yield daemon


async def serve(path: Path, listen: Address | None, data_dir: Path | None, peers: Peers | None = None) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in signal.SIGHUP, signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    tune_process()
    async with running(path, listen, data_dir, peers=peers) as daemon:
        gc.freeze()
        scheme = "https" if daemon.config.tls else "http"
        models = ", ".join(daemon.pipeline.models)
        log.info("watching %s on %s://%s, with data in %s", models, scheme, daemon.listen, daemon.pipeline.folder.path)
        while await signals.get() == signal.SIGHUP:
            await daemon.reload()
    log.info("stopped")


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Malformed HTTP gets its 400. Logging it would let anyone fill the log, and may quote a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    daemon = request.app[DAEMON]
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

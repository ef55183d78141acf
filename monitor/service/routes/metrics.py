"""The route that Prometheus scrapes."""

import asyncio
import shutil
from importlib.metadata import version

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor import series
from monitor.decode.batch import REASONS
from monitor.export.families import Families
from monitor.export.health import add_disk, add_health
from monitor.export.series import add_report
from monitor.pipeline.model import Model
from monitor.service.daemon import DAEMON, Daemon
from monitor.service.observe import observe

routes = web.RouteTableDef()

_VERSION = version("model-monitor-daemon")

# Each has a series from the start, so that Prometheus sees its first refusal as an increase.
_REFUSAL_CODES = (400, 401, 403, 404, 408, 413, 415, 429, 503)


@routes.get("/metrics")
async def scrape(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    await daemon.worker.refresh()
    body = await asyncio.to_thread(_render, daemon)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _render(daemon: Daemon) -> bytes:
    families = Families()
    for model in daemon.pipeline.models.values():
        _add_model(families, daemon, model)
    _add_daemon(families, daemon)
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return families.render(prefix=generate_latest(registry))


def _add_model(families: Families, daemon: Daemon, model: Model) -> None:
    is_opening = model.is_opening
    seen = observe(daemon, model)
    if not is_opening:  # a blank report would pass for a reset of the counters, and the end of every breach
        add_report(families, seen.report)
    add_health(families, seen)
    for reason in REASONS:
        families.add(series.REJECTED, model.rejections.by_reason[reason], {"model": model.plan.name, "reason": reason})


def _add_daemon(families: Families, daemon: Daemon) -> None:
    disk = shutil.disk_usage(daemon.pipeline.folder.path)
    add_disk(families, disk.free, disk.total, {})
    if daemon.merger:
        for address, replica in daemon.merger.replicas.items():
            add_disk(families, replica.disk_free, replica.disk_size, {"replica": address})
    for name, channel in daemon.notifier.dispatcher.channels.items():
        for result, counter in series.DELIVERIES.items():
            families.add(counter, channel.counts[result], {"receiver": name})
        families.add(series.NOTIFICATIONS_WAITING, len(channel.mailbox.waiting), {"receiver": name})
    families.add(series.BUILD_INFO, 1, {"version": _VERSION})
    families.add(series.RELOAD_OK, daemon.reload_ok)
    families.add(series.RELOADED, daemon.reloaded_at)
    for code in _REFUSAL_CODES:
        families.add(series.REFUSED_REQUESTS, daemon.refused[code], {"code": str(code)})

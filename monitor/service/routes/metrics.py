import asyncio
import shutil

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor.decode.batch import REASONS
from monitor.export.families import Families
from monitor.export.health import add_disk, add_intake
from monitor.export.series import add_report
from monitor.fleet.wire import VERSION
from monitor.pipeline.model import Model
from monitor.service.daemon import DAEMON, Daemon
from monitor.store.folder import RESERVE_BYTES

routes = web.RouteTableDef()

_STATUSES = (400, 401, 403, 404, 408, 413, 415, 429, 503)


@routes.get("/metrics")
async def scrape(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    await daemon.worker.refresh()
    body = await asyncio.to_thread(_render, daemon)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _render(daemon: Daemon) -> bytes:
    families, disk = Families(), shutil.disk_usage(daemon.pipeline.folder.path)
    for model in daemon.pipeline.models.values():
        _add_model(families, model, daemon, has_room=disk.free >= RESERVE_BYTES)
    if daemon.merger:
        daemon.merger.add_series(families)
    add = families.add
    add("model_monitor_build_info", "The version that runs.", 1, {"version": VERSION})
    add_disk(families, disk.free, disk.total, {})
    add("model_monitor_config_last_reload_successful", "0 if the last reload failed.", daemon.reload_ok)
    add("model_monitor_config_last_reload_success_timestamp_seconds", "When the config was loaded.", daemon.reloaded_at)
    for status in _STATUSES:
        labels = {"code": str(status)}
        add("model_monitor_refused_requests_total", "Requests refused as a whole.", daemon.refused[status], labels)
    registry = CollectorRegistry()
    registry.register(families)
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _add_model(families: Families, model: Model, daemon: Daemon, has_room: bool) -> None:
    add, labels = families.add, {"model": model.plan.name}
    # Read before the report, which may be replaced meanwhile: better to overstate what a scrape lacks.
    add_intake(families, model.unreported, has_room and model.stores, model.source_status(), labels)
    add_report(families, model.report)
    for reason in REASONS:
        add("model_rejected_events_total", "Rows rejected.", model.rejected[reason], labels | {"reason": reason})
    add("model_monitor_start_timestamp_seconds", "When the daemon started.", daemon.started_at, labels)

import asyncio
import shutil
from importlib.metadata import version

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor.decode.batch import REASONS
from monitor.export.families import Families
from monitor.export.series import add_report
from monitor.pipeline.model import Model
from monitor.service.daemon import DAEMON, Daemon
from monitor.store.folder import RESERVE_BYTES

routes = web.RouteTableDef()

_VERSION = version("model-monitor")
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
    add = families.add
    add("model_monitor_build_info", "The version that runs.", 1, {"version": _VERSION})
    add("model_monitor_disk_free_bytes", "Free space on the data folder's disk.", disk.free)
    add("model_monitor_disk_size_bytes", "Size of the data folder's disk.", disk.total)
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
    add("model_monitor_unprocessed_events", "Accepted events that this scrape lacks.", model.unreported, labels)
    add_report(families, model.report)
    for reason in REASONS:
        add("model_rejected_events_total", "Rows rejected.", model.rejected[reason], labels | {"reason": reason})
    stores = has_room and not model.write_failure and not model.work_failure
    add("model_monitor_storage_ok", "0 while events cannot be stored or joined.", stores, labels)
    add("model_monitor_start_timestamp_seconds", "When the daemon started.", daemon.started_at, labels)

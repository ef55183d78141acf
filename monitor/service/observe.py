"""Gathers what a running daemon knows about a model, so that the scrape and the status page judge the same facts."""

from collections import Counter
from typing import TYPE_CHECKING

from monitor.health.observation import RECENT, IntakeStatus, Observation
from monitor.pipeline.model import Model
from monitor.store.folder import RESERVE_BYTES

if TYPE_CHECKING:
    from monitor.service.daemon import Daemon


def observe(daemon: "Daemon", model: Model) -> Observation:
    # Read before the report, which may be replaced meanwhile: better to overstate what it lacks.
    intake = IntakeStatus(model.unreported, _storage_failure(daemon, model), model.source_status())
    report = model.report
    now = daemon.pipeline.clock()
    notices = list(model.notices)
    if model.is_opening:
        notices.append("Its store is still being opened.")
    if not daemon.reload_ok:
        notices.append("The config was not reloaded, and the old one still runs. The log says why.")
    notices += daemon.notifier.dispatcher.notices(model.plan.name)
    fleet = daemon.merger.status_of(model.plan.name) if daemon.merger else None
    recent = _recent(daemon, model, now)
    return Observation(report, now, daemon.started_at, recent, intake, fleet, notices, _least_disk_free(daemon))


def _least_disk_free(daemon: "Daemon") -> int:
    replicas = daemon.merger.replicas.values() if daemon.merger else ()
    return min([daemon.pipeline.folder.free_bytes(), *(replica.disk_free for replica in replicas)])


def _storage_failure(daemon: "Daemon", model: Model) -> str | None:
    if daemon.pipeline.folder.free_bytes() < RESERVE_BYTES:
        return "The disk is full, so events are refused."
    if model.write_failure:
        return f"Events cannot be stored: {model.write_failure}"
    if model.work_failure:
        return f"Events cannot be processed: {model.work_failure}"
    return None


def _recent(daemon: "Daemon", model: Model, now: float) -> Counter[str]:
    history = daemon.worker.histories.by_model.get(model.plan.name)
    # A merger's counts leap from 0 to the replicas' totals when it starts, which would pass for recent events.
    is_new_merger = daemon.merger is not None and now - daemon.started_at < RECENT
    return history.growth(RECENT) if history and not is_new_merger else Counter()

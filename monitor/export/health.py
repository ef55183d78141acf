"""The samples that say how well a daemon sees a model. A merger repeats each replica's, with a `replica` label."""

from monitor import series
from monitor.export.families import Families, Labels
from monitor.health.observation import FleetStatus, IntakeStatus, Observation
from monitor.health.state import State, assess_health
from monitor.pipeline.source_status import FAULTS


def add_disk(families: Families, free: int, size: int, labels: Labels) -> None:
    families.add(series.DISK_FREE, free, labels)
    families.add(series.DISK_SIZE, size, labels)


def add_health(families: Families, seen: Observation) -> None:
    model = {"model": seen.report.plan.name}
    health = assess_health(seen)
    for state in State:
        families.add(series.STATE, state == health.state, model | {"state": state.value})
    for condition, finding in health.findings:
        labels = {**model, "alert": condition.alert, **finding.labels}
        families.add(series.BLIND, finding.holds, labels)
        families.add(series.BLIND_VALUE, finding.value, labels)
    families.add(series.STARTED, seen.started_at, model)
    _add_intake(families, seen.intake, model)
    if seen.fleet:
        _add_fleet(families, seen.fleet, model)


def _add_fleet(families: Families, fleet: FleetStatus, model: Labels) -> None:
    for address in fleet.missing_replicas:
        families.add(series.REPLICA_UP, 0, model | {"replica": address})
    for address, intake in fleet.replicas.items():
        families.add(series.REPLICA_UP, 1, model | {"replica": address})
        _add_intake(families, intake, model | {"replica": address})
    families.add(series.MISSING_PARTITIONS, fleet.missing_partitions, model)


def _add_intake(families: Families, intake: IntakeStatus, labels: Labels) -> None:
    source = intake.source
    families.add(series.UNPROCESSED, intake.unreported, labels)
    families.add(series.STORAGE_OK, not intake.storage_failure, labels)
    if source.kind:
        families.add(series.REBUILDING, source.rebuilding, labels)
    if source.kind in ("kafka", "file", "sql"):
        families.add(series.SOURCE_UP, not source.error, labels)
        families.add(series.SOURCE_LAG, source.behind, labels)
    if source.kind == "file":
        families.add(series.FOLLOWED_FILES, source.held, labels)
        families.add(series.FILE_LAG, source.lag, labels)
        families.add(series.FILE_GAPS, source.gaps, labels)
        families.add(series.LOST_LINES, source.lost_lines, labels)
    if source.kind == "kafka":
        families.add(series.KAFKA_PARTITIONS, source.held, labels)
        families.add(series.KAFKA_LAG, source.lag, labels)
        for fault in FAULTS:
            families.add(series.KAFKA_MISCONFIGURED, fault in source.faults, labels | {"cause": fault})

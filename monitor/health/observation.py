"""What a daemon knows about one model at one moment, from which its health is decided."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from monitor.config.values import MINUTE
from monitor.pipeline.report import Report
from monitor.pipeline.source_status import SourceStatus

# Shares of events are taken over this span: long enough to smooth a burst, short enough to clear soon after a fix.
RECENT = 15 * MINUTE
FAILURES_OF = "failures of "  # with the name of a user's own metric, a key in `Observation.recent`


@dataclass(frozen=True)
class IntakeStatus:
    """How well one daemon takes in the model's events."""

    unreported: int = 0  # accepted events that its last report lacks
    storage_failure: str | None = None  # a sentence on why it cannot store or join events
    source: SourceStatus = field(default_factory=SourceStatus)


@dataclass(frozen=True)
class FleetStatus:
    """What a merger knows about the replicas of the model. Its keys are their addresses."""

    replicas: Mapping[str, IntakeStatus]  # those whose aggregates count
    missing_replicas: Mapping[str, str]  # why each of the others does not
    missing_partitions: int


@dataclass(frozen=True)
class Observation:
    report: Report
    now: float  # later than the report's moment, if the worker is behind
    started_at: float  # of the daemon
    recent: Counter[str]  # how much `rejected` and each of the report's counts have grown in the last `RECENT` seconds
    intake: IntakeStatus = field(default_factory=IntakeStatus)
    fleet: FleetStatus | None = None
    notices: Sequence[str] = ()  # sentences on trouble, whether or not it has an alert
    disk_free: float = math.inf  # in bytes. In a merger, the least of its own and its replicas'

    @property
    def intakes(self) -> list[IntakeStatus]:
        """The daemon's own intake, and in a merger those of its replicas."""
        replicas = self.fleet.replicas.values() if self.fleet else ()
        return [self.intake, *replicas]

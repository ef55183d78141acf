"""Chooses, from all that the replicas tell about one model, the parts that count each event once."""

from collections import Counter
from collections.abc import Mapping

from monitor.detect.comparison.across import AcrossReplicas
from monitor.detect.findings import Findings, pool_findings
from monitor.fleet.records import ModelRecord, ReplicaRecord
from monitor.fleet.schema import AggregateSchema
from monitor.fleet.wire import PartReader
from monitor.health.observation import FleetStatus, IntakeStatus
from monitor.join.losses import LATEST
from monitor.pipeline.parts import Part
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import SourceStatus
from monitor.series import GAUGES

Answers = Mapping[str, ReplicaRecord | str]  # by address: a replica's answer, or the reason that there is none


class _MonotonicCounts:
    """A part's counters, kept from falling when it is rebuilt from nothing. Prometheus would take that for a reset."""

    def __init__(self) -> None:
        self.totals: dict[str, int] = {}
        self._last: Mapping[str, int] = {}

    def follow(self, counts: Mapping[str, int]) -> None:
        for name, count in counts.items():
            if _is_gauge(name):
                self.totals[name] = count
            else:
                growth = max(0, count - self._last.get(name, 0))
                self.totals[name] = self.totals.get(name, 0) + growth
        self._last = counts


class Merged:
    """One model across the fleet. `update` replaces its attributes, and never changes them, so any thread may read."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.findings = Findings()
        self.status = FleetStatus({}, {}, 0)
        self.source_status = SourceStatus("fleet", rebuilding=True)
        self.rejected: Counter[str] = Counter()
        self._reader = PartReader()
        self._across = AcrossReplicas()
        self._partitions: list[str] = []  # the names of the parts that the replicas should hold together
        self._counts: dict[str, _MonotonicCounts] = {}  # by part
        self._rejected: dict[str, Counter[str]] = {}  # by process, with those that have ended

    def update(self, plan: Plan, answers: Answers) -> None:
        replicas, missing = self._sort_out(plan, answers)
        self.rejected = sum(self._rejected.values(), Counter())

        # During a rebalance, or while one is cut off from the brokers, two replicas hold one partition.
        # The one that has read further counts.
        offered = sorted((part for one in replicas.values() for part in one.parts), key=lambda part: part.watermark)
        chosen = {part.name: part for part in offered}
        windows = [window.label for window in plan.layout.windows]
        present = [self._with_monotonic_counts(part) for part in self._reader.read(chosen.values(), windows)]

        partitions = {name for one in replicas.values() for name in one.source.expected}
        if partitions:
            self._partitions = sorted(partitions)
        self.parts = present + [self._remains_of(part) for part in self.parts if part.name not in chosen]
        # A replica whose partitions have all moved gets no pair that could end its breaches.
        found = {address: one.findings for address, one in replicas.items() if one.source.held or not plan.config.kafka}
        self.findings = self._across.complete(plan.task, pool_findings(list(found.values())), found)
        intakes = {address: _intake(replica) for address, replica in replicas.items()}
        self.status = FleetStatus(intakes, missing, len(set(self._partitions) - chosen.keys()))

        partitions_unknown = plan.config.kafka is not None and not self._partitions
        is_incomplete = self.status.missing_partitions > 0 or not replicas or partitions_unknown
        rebuilding = is_incomplete or any(part.rebuilding for part in present)
        self.source_status = SourceStatus("fleet", rebuilding=rebuilding, others=self._notices())

    def _sort_out(self, plan: Plan, answers: Answers) -> tuple[dict[str, ModelRecord], dict[str, str]]:
        """By address: the records of the replicas that count, and why each of the others does not."""
        schema = AggregateSchema.of(plan)
        replicas: dict[str, ModelRecord] = {}
        missing: dict[str, str] = {}
        processes: set[str] = set()
        for address, answer in answers.items():
            if isinstance(answer, str):
                missing[address] = answer
                continue
            model = answer.models.get(plan.name)
            if not model:
                missing[address] = "it has no such model"
                continue
            mismatch = schema.mismatch(model.schema)
            if mismatch:
                missing[address] = mismatch
            elif answer.process not in processes:
                processes.add(answer.process)
                replicas[address] = model
                self._rejected[answer.process] = Counter(model.rejected)
        return replicas, missing

    def _with_monotonic_counts(self, part: Part) -> Part:
        """While a part is rebuilt it counts old events again, so its counts wait until that is done."""
        if part.name not in self._counts or not part.rebuilding:
            self._counts.setdefault(part.name, _MonotonicCounts()).follow(part.counts)
        return part._replace(counts=dict(self._counts[part.name].totals))

    def _remains_of(self, part: Part) -> Part:
        """What is kept of a part that has gone: its counters, and for a partition, which will be back, its gauges.

        Its windows go, since they would no longer age.
        """
        is_partition = part.name in self._partitions
        counts = {name: count for name, count in part.counts.items() if is_partition or not _is_gauge(name)}
        return part._replace(aggregates=None, counts=counts)

    def _notices(self) -> list[str]:
        status = self.status
        notices = [f"The replica {address} is missing: {why}." for address, why in status.missing_replicas.items()]
        if status.missing_partitions:
            notices.append(f"No replica holds {status.missing_partitions} of the {len(self._partitions)} partitions.")
        faults: dict[str, str] = {}
        for address, replica in status.replicas.items():
            if replica.source.error:
                notices.append(f"{address}: {replica.source.error}")
            faults |= replica.source.faults
        return [*notices, *faults.values()]


def _is_gauge(name: str) -> bool:
    return name in GAUGES or name.startswith(LATEST)


def _intake(replica: ModelRecord) -> IntakeStatus:
    failure = None if replica.stores else "It cannot store events."
    return IntakeStatus(replica.unreported, failure, replica.source)

"""Chooses, from all that the replicas tell about one model, the parts that count each event once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.export.counters import GAUGES
from monitor.fleet.wire import ModelState, Replica, meaning
from monitor.pipeline.parts import Part
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import SourceStatus


@dataclass
class _Tally:
    """Counters that never fall, though a part may vanish, or be rebuilt from nothing. Prometheus would see a reset."""

    totals: Counter[str] = field(default_factory=Counter)
    last: Mapping[str, int] = field(default_factory=dict)

    def follow(self, counts: Mapping[str, int]) -> None:
        for name, count in counts.items():
            self.totals[name] = count if name in GAUGES else self.totals[name] + max(0, count - self.last.get(name, 0))
        self.last = counts


class Merged:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.source_status = SourceStatus("fleet", rebuilding=True)
        self.states: dict[str, ModelState] = {}  # of the replicas that count, by address
        self.missing: dict[str, str] = {}  # why each of the others does not
        self.missing_partitions = 0
        self._expected: list[str] = []
        self._tallies: dict[str, _Tally] = {}
        self._rejected: dict[str, Counter[str]] = {}  # by process

    @property
    def rejected(self) -> Counter[str]:
        return sum(self._rejected.values(), Counter())

    def update(self, plan: Plan, answers: Mapping[str, Replica | str]) -> None:
        self._sort_out(plan, answers)
        states = self.states.values()
        # During a rebalance, or while one is cut off from the brokers, two replicas hold one partition.
        offered = (part for state in states for part in state.read_parts())
        chosen = {part.name: part for part in sorted(offered, key=lambda part: part.watermark)}
        self._expected = sorted({name for state in states for name in state.source_status.expected}) or self._expected
        self.missing_partitions = len(set(self._expected) - chosen.keys())

        gone = [self._remains(part) for part in self.parts if part.name not in chosen]
        self.parts = [*map(self._tallied, chosen.values()), *gone]
        incomplete = self.missing_partitions or not states or (plan.config.kafka and not self._expected)
        self.source_status = SourceStatus(
            "fleet",
            rebuilding=bool(incomplete) or any(part.rebuilding for part in chosen.values()),
            others=self._notices(),
        )

    def _sort_out(self, plan: Plan, answers: Mapping[str, Replica | str]) -> None:
        states, missing, processes = {}, {}, set()
        for address, answer in answers.items():
            if isinstance(answer, str):
                missing[address] = answer
            elif not (state := answer.models.get(plan.name)):
                missing[address] = "it has no such model"
            elif state.meaning != meaning(plan):
                missing[address] = "it runs another version, or has other windows, segments or metrics"
            elif answer.process not in processes:
                states[address], self._rejected[answer.process] = state, Counter(state.rejected)
                processes.add(answer.process)
        self.states, self.missing = states, missing

    def _tallied(self, part: Part) -> Part:
        if part.name not in self._tallies or not part.rebuilding:
            self._tallies.setdefault(part.name, _Tally()).follow(part.counts)
        return part._replace(counts=dict(self._tallies[part.name].totals))

    def _remains(self, part: Part) -> Part:
        """Its windows go, since they would no longer age. What waited in a partition will be back."""
        counts = {name: n for name, n in part.counts.items() if name not in GAUGES or part.name in self._expected}
        return part._replace(aggregates=None, counts=counts)

    def _notices(self) -> list[str]:
        notices = [f"The replica {address} is missing: {why}." for address, why in self.missing.items()]
        if self.missing_partitions:
            notices.append(f"No replica holds {self.missing_partitions} of the {len(self._expected)} partitions.")
        for address, state in self.states.items():
            notices += [f"{address}: {state.source_status.error}"] if state.source_status.error else []
            notices += [] if state.stores else [f"{address} cannot store events."]
        faults = {fault: cause for state in self.states.values() for fault, cause in state.source_status.faults.items()}
        return [*notices, *faults.values()]

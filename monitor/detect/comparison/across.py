"""Compares sides that meet in no daemon, as when each version's pods have sidecars of their own.

A daemon whose latest pairs are all of one side tells its merger the last of them, and the merger matches those.
"""

from collections.abc import Mapping
from copy import copy

import numpy as np
from msgspec.structs import replace

from monitor.columns import concat, length, take
from monitor.detect.comparison.detector import ComparisonDetector
from monitor.detect.findings import Findings
from monitor.store.detection import ComparisonState
from monitor.tasks import Task


class AcrossReplicas:
    """It keeps nothing on disk, so it starts again with its merger."""

    def __init__(self) -> None:
        self._state = ComparisonState()
        self._task: Task | None = None
        self._detector: ComparisonDetector | None = None
        self._read: dict[str, int] = {}  # by replica: how many of its pairs are known
        self._time = -np.inf

    def complete(self, task: Task, pooled: Findings, by_replica: Mapping[str, Findings]) -> Findings:
        """The pooled findings, with what the replicas' runs show together."""
        if not self._detector or task is not self._task:
            self._task = task
            self._detector = ComparisonDetector(task, self._state)
        detector = self._detector
        runs = {address: findings.run for address, findings in by_replica.items() if findings.run}
        if any(run.end < self._read.get(address, 0) for address, run in runs.items()):  # its baseline was reset
            detector.accept_present(self._time)
            self._read.clear()

        parts = []
        for address, run in runs.items():
            unread = run.end - self._read.get(address, 0)
            parts.append(take(run.pairs, slice(max(length(run.pairs) - unread, 0), None)))
            self._read[address] = run.end
        pairs = concat(parts)
        if length(pairs):
            pairs = take(pairs, np.argsort(pairs["time"], kind="stable"))
            pairs["time"] = np.maximum(pairs["time"], self._time)
            self._time = float(pairs["time"][-1])
            names = {code: name for run in runs.values() for code, name in run.names.items()}
            detector.add(pairs, lambda _: names)
        return _joined(pooled, detector)


def _joined(pooled: Findings, detector: ComparisonDetector) -> Findings:
    """A pair may have been matched both in its daemon and here, so each side goes by whichever has more matches."""
    found = detector.read()
    kept = []
    for one in found:
        rivals = (other for other in pooled.estimates if other.key == one.key)
        if one.samples >= sum(other.samples for other in rivals):
            kept.append(one)
    replaced = {one.key for one in kept}
    breaches = [copy(breach) for breach in detector.breaches.entries]  # other threads read these
    return replace(
        pooled,
        estimates=[one for one in pooled.estimates if one.key not in replaced] + kept,
        breaches=pooled.breaches + breaches,
        current=pooled.current + [breach for breach in breaches if breach.closed_at is None],
    )

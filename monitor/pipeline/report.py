"""What a model looks like at one moment. Every output reads this, so they all agree."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts import sampling
from monitor.alerts.compare import distribution, matching
from monitor.alerts.incidents import Incident, gather_incidents
from monitor.alerts.judge import NOTHING, judge
from monitor.alerts.resolve import find_segment
from monitor.alerts.verdict import BreachKey, Verdict
from monitor.baseline.baseline import BASELINE, progress_of
from monitor.baseline.bins import bins_of, missing_ratio, watched
from monitor.baseline.changes import Change, latest_change
from monitor.columns import Floats
from monitor.detect.comparison.verdicts import Comparison, comparisons
from monitor.detect.findings import Findings
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import Measured, samples
from monitor.metrics.registry import Breakdown
from monitor.pipeline.plan import Plan
from monitor.store.causes import Explained
from monitor.store.detection import BreachHistory
from monitor.windows.aggregates import Aggregates, merge_aggregates
from monitor.windows.segments import Segment


class Drift(NamedTuple):
    feature: str  # empty for the predictions themselves
    window: str
    psi: float
    missing: float
    samples: float


class OfPredictions(NamedTuple):
    """A metric that needs no outcome, over all the predictions of a window."""

    configured: ConfiguredMetric
    window: str
    value: float
    baseline: float


@dataclass(frozen=True)
class Report:
    """What alerts do not need is worked out when it is first asked for. An undefined value is NaN."""

    plan: Plan
    at: float
    aggregates: Aggregates
    samples: dict[str, Floats]  # by window, then group
    measured: list[Measured]
    verdicts: list[Verdict]
    counts: dict[str, int]
    times: dict[str, float]
    findings: Findings
    history: BreachHistory = field(default_factory=BreachHistory)
    explained: dict[str, Explained] = field(default_factory=dict)  # by incident
    memo: dict[object, Any] = field(default_factory=dict, init=False, compare=False)  # what outputs have made of it

    def still_true_at(self, now: float) -> "Report":
        """The same report at a later moment. It keeps all that has been worked out from it."""
        later = copy(self)
        object.__setattr__(later, "at", now)
        return later

    @cached_property
    def incidents(self) -> list[Incident]:
        """The newest first."""
        return gather_incidents([*self.findings.breaches, *self.history.of_windows], self.explained)

    @property
    def open_incident(self) -> Incident | None:
        return next((incident for incident in self.incidents[:1] if incident.closed_at is None), None)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return comparisons(self.plan.task, self.findings.estimates)

    @property
    def is_in_incident(self) -> bool:
        return any(verdict.breached and verdict.alert.pages for verdict in self.verdicts)

    @property
    def segments(self) -> list[Segment]:
        return self.aggregates.segments

    def work_out_intervals(self) -> None:
        """They are the costliest part of an output, and stay in the aggregates' memo."""
        for measured in self.measured:
            if not isinstance(measured.value, Breakdown):
                self.interval(measured)
        sampling.drop_tables(self.aggregates)

    def interval(self, measured: Measured) -> tuple[float, float]:
        """95%, for all pairs."""
        if not self.plan.has_interval(measured.configured):
            return np.nan, np.nan
        return sampling.interval(measured.configured, self.aggregates, measured.window)

    def baseline(self, measured: Measured) -> Floats:
        """By group."""
        aggregates = self.aggregates
        baseline = self.aggregates.baseline or NOTHING
        config = self.plan.config
        if not self.plan.has_baseline(measured.configured):
            return np.full(len(self.segments), np.nan)
        other = find_segment(config, config.baseline.segment)
        if other:
            values = sampling.values(measured.configured, aggregates, measured.window).value
            return np.full(len(values), values[aggregates.groups[other]] if other in aggregates.groups else np.nan)
        return matching(aggregates, baseline, sampling.values(measured.configured, baseline, BASELINE).value)

    def estimate(self, measured: Measured) -> float:
        """From the same window of predictions, without their outcomes."""
        if measured.configured not in self.plan.estimated:
            return np.nan
        return float(
            sampling.values(measured.configured, self.aggregates.predictions or NOTHING, measured.window).value[0]
        )

    @property
    def baseline_ready(self) -> bool:
        return bool(samples(self.aggregates.baseline or NOTHING, BASELINE)[0])

    @property
    def baseline_samples(self) -> int:
        return int(progress_of(self.aggregates.baseline or NOTHING).total("taken")[0])

    @property
    def change(self) -> Change | None:
        return latest_change(self.aggregates.changes)

    @cached_property
    def of_predictions(self) -> list[OfPredictions]:
        aggregates = self.aggregates.predictions or NOTHING
        return [
            OfPredictions(
                configured,
                window,
                float(sampling.values(configured, aggregates, window).value[0]),
                float(sampling.values(configured, aggregates.baseline or NOTHING, BASELINE).value[0]),
            )
            for configured in self.plan.of_predictions
            for window in self.samples
        ]

    @cached_property
    def drift(self) -> list[Drift]:
        aggregates = self.aggregates.predictions or NOTHING
        with np.errstate(all="ignore"):
            return [
                Drift(
                    feature,
                    window,
                    float(distribution(feature, aggregates, window, aggregates.baseline or NOTHING).value[0]),
                    float(missing_ratio(bins_of(aggregates, window, feature))[0]),
                    float(samples(aggregates, window)[0]),
                )
                for feature in watched(self.plan.config)
                for window in self.samples
            ]


def assess(
    plan: Plan,
    by_stream: Sequence[Aggregates],
    counts: dict[str, int],
    times: dict[str, float],
    findings: Findings,
    breaches: set[BreachKey],
    now: float,
) -> Report:
    """`by_stream` has one from each stream; `breaches` are those of the last report."""
    aggregates = merge_aggregates(plan.layout.accumulators, by_stream)
    sizes = {window: samples(aggregates, window) for window in aggregates.windows}
    measured = [
        sampling.measured(configured, aggregates, window)
        for configured in plan.metrics
        for window in aggregates.windows
    ]
    verdicts = judge(plan.alerts, aggregates, findings, breaches)
    return Report(plan, now, aggregates, sizes, measured, verdicts, counts, times, findings)

"""Measures any metric of a model's task, whether or not its config lists it."""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Rows, length, take
from monitor.config.tasks import MetricSpec
from monitor.config.windows import CountWindow, TimeWindow
from monitor.errors import SettingError
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import measure
from monitor.metrics.registry import Breakdown
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.windows.accumulators import Accumulator, accumulate
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL


def as_configured(plan: Plan, name: str) -> ConfiguredMetric | None:
    """The metric as the config has it, or else with its defaults. None if it does not suit the model."""
    if not plan.task.can_know(name):
        return None
    try:
        default = plan.task.configure(MetricSpec(name=name))
    except SettingError:
        return None
    alike = (one for one in plan.metrics if (one.metric.name, one.metric.labels) == (name, default.metric.labels))
    return next(alike, default)


def of_each_pair(configured: ConfiguredMetric, pairs: Rows) -> Floats:
    """The metric's value for each pair alone."""
    tables = accumulate([SAMPLES, *configured.accumulators], pairs, [np.arange(length(pairs))])
    values = measure(configured, Aggregates([ALL] * length(pairs), {"": tables}), "").value
    assert not isinstance(values, Breakdown)
    return values


@dataclass(frozen=True)
class Scope:
    """One window of a report, with those of the sampled pairs that are in it."""

    report: Report
    window: str
    pairs: Rows

    @classmethod
    def of(cls, report: Report, label: str, pairs: Rows) -> "Scope":
        layout = report.plan.layout
        window = next((one for one in layout.windows if one.label == label), None)
        if pairs and isinstance(window, CountWindow):
            pairs = take(pairs, slice(-window.size, None))
        elif pairs and isinstance(window, TimeWindow):
            age = report.at - pairs[layout.clock] - window.lag
            youngest = 0 if window.lag else -np.inf  # without a lag, pairs stamped a little ahead count too
            pairs = take(pairs, (youngest <= age) & (age <= window.length))
        return cls(report, label, pairs)

    def aggregates(self, *accumulators: Accumulator) -> tuple[Aggregates, int]:
        """The window's own aggregates if it keeps these, or else those of the sample; and the pairs that they hold."""
        if {one.name for one in accumulators} <= {one.name for one in self.report.plan.layout.accumulators}:
            return self.report.aggregates, int(self.report.samples[self.window][0])
        tables = accumulate([SAMPLES, *accumulators], self.pairs, [np.zeros(length(self.pairs), np.int64)])
        return Aggregates([ALL], {self.window: tables}), length(self.pairs)

    def breakdown(self, name: str) -> tuple[dict[tuple[str, ...], float], int]:
        """A metric's series over all segments, by their labels; and the pairs that they rest on."""
        configured = as_configured(self.report.plan, name)
        if not configured:
            return {}, 0
        aggregates, size = self.aggregates(*configured.accumulators)
        found = measure(configured, aggregates, self.window).value
        assert isinstance(found, Breakdown)
        rows = np.flatnonzero((found.group == 0) & np.isfinite(found.value)).tolist()
        return {tuple(names[row] for names in found.labels.values()): float(found.value[row]) for row in rows}, size

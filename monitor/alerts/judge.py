"""Gives each alert its verdicts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from monitor.alerts.resolve import Alert
from monitor.metrics.measure import measure
from monitor.metrics.registry import Breakdown
from monitor.windows.reading import Reading
from monitor.windows.segments import ALL, Segment

Breach = tuple[str, str, str]  # the alert's name, the segment's field and its value


@dataclass(frozen=True)
class Verdict:
    alert: Alert
    segment: Segment
    breached: bool
    evaluable: bool
    value: float
    support: float

    @property
    def breach(self) -> Breach:
        return self.alert.name, *self.segment


def judge(alerts: Iterable[Alert], reading: Reading, before: set[Breach]) -> list[Verdict]:
    """With too little data an alert keeps its verdict from `before`: an outage must not resolve a page."""
    verdicts = []
    groups = {segment: group for group, segment in enumerate(reading.segments)}
    for alert in alerts:
        measured, spec = measure(alert.choice, reading, alert.window.label), alert.spec
        assert not isinstance(measured.value, Breakdown)
        low, high = spec.outside or (spec.below, spec.above)
        for segment in reading.segments[1:] if spec.per_segment else [alert.only or ALL]:
            group = groups.get(segment)
            value, support = (np.nan, 0.0) if group is None else (measured.value[group], measured.support[group])
            evaluable = bool(support >= spec.min_samples and not np.isnan(value))
            beyond = (low is not None and value < low) or (high is not None and value > high)
            breached = bool(beyond) if evaluable else (alert.name, *segment) in before
            verdicts.append(Verdict(alert, segment, breached, evaluable, float(value), float(support)))
    return verdicts

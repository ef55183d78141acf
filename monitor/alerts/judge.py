"""Gives each alert its verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.alerts import compare
from monitor.alerts.compare import Comparison
from monitor.alerts.resolve import Alert
from monitor.alerts.sampling import values
from monitor.baseline.baseline import BASELINE
from monitor.baseline.changes import latest_change
from monitor.columns import Floats, Ints, Mask
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL, Segment

Breach = tuple[str, str, str]  # the alert's name, the segment's field and its value

# A breach ends only when the worsening is within this share of its allowance, so that one incident is one page.
RELEASE = 1 / 3

NOTHING = Aggregates([ALL], {BASELINE: {}})


@dataclass(frozen=True)
class Verdict:
    alert: Alert
    segment: Segment
    breached: bool
    evaluable: bool
    value: float = np.nan
    support: float = 0.0
    baseline: float = np.nan
    window: str = ""
    remark: str = ""  # said instead of the value

    @property
    def breach(self) -> Breach:
        return self.alert.name, *self.segment

    @property
    def metric(self) -> str:
        """The key of the model's metric that it judges, if it judges one."""
        return self.alert.subject.key if self.alert.subject.kind == "metric" else ""

    @property
    def text(self) -> str:
        if self.remark:
            return self.remark
        where = "" if self.segment == ALL else " for {} {}".format(*self.segment)
        subject = f"{self.alert.subject.key}{where}"
        if np.isnan(self.value):
            return f"{subject} has no value yet" + (f" in {self.window}" if self.window else "")
        text = f"{subject} is {self.value:.4g} in {self.window} ({self.support:,.0f} samples)"
        if not self.alert.spec.worse_by:
            return f"{text}; the alert is for {self.alert.limit}"
        if self.alert.subject.kind == "psi":
            return text
        return f"{text}, with no baseline yet" if np.isnan(self.baseline) else f"{text}; baseline {self.baseline:.4g}"


class _Finding(NamedTuple):
    """Of one window, by group."""

    window: str
    value: Floats
    support: Floats
    baseline: Floats
    evaluable: Mask
    breached: Mask


def judge(alerts: Iterable[Alert], aggregates: Aggregates, before: set[Breach]) -> list[Verdict]:
    """With too little data an alert keeps its verdict from `before`: an outage must not resolve a page.

    A reading without even an unfinished baseline comes from no stream at all, so under it every verdict stands.
    """
    verdicts: list[Verdict] = []
    for alert in alerts:
        breached = {Segment(field, value) for name, field, value in before if name == alert.name}
        with np.errstate(all="ignore"):
            verdicts += (_of_change if alert.subject.kind == "drift" else _of_windows)(alert, aggregates, breached)
    return verdicts


def _of_change(alert: Alert, aggregates: Aggregates, before: set[Segment]) -> Iterator[Verdict]:
    if not (change := latest_change(aggregates.changes)):
        # A stream that has seen no pair has been reset.
        yield Verdict(alert, ALL, bool(before) and not aggregates.baseline, False, remark="no pairs yet")
        return
    evaluable = change.evaluable and change.samples >= alert.spec.min_samples
    breached = (change.still_worse if before else change.worse) if evaluable else bool(before) and change.evaluable
    yield Verdict(alert, ALL, breached, evaluable, change.level, change.samples, change.usual, remark=change.text)


def _of_windows(alert: Alert, whole: Aggregates, before: set[Segment]) -> Iterator[Verdict]:
    aggregates = whole if alert.subject.kind == "metric" else whole.predictions or NOTHING
    baseline = (whole if alert.subject.kind == "estimate" else aggregates).baseline
    segments = _scope(alert, aggregates) + ([] if whole.baseline else sorted(before))
    judged = np.array([aggregates.groups[one] for one in segments if one in aggregates.groups], int)
    was = np.array([segment in before for segment in aggregates.segments])
    findings = [_find(alert, aggregates, window.label, baseline or NOTHING, judged, was) for window in alert.windows]
    for segment in dict.fromkeys(segments):
        if (group := aggregates.groups.get(segment)) is None:
            yield Verdict(alert, segment, segment in before, False)
            continue
        found = max(findings, key=lambda one: (one.breached[group], one.evaluable[group], one.support[group] > 0))
        value, support, usual = (float(one[group]) for one in (found.value, found.support, found.baseline))
        # What was worse than a baseline is no longer so once that has been reset.
        is_reset = baseline and alert.spec.worse_by and not alert.against and np.isnan(usual)
        evaluable = bool(found.evaluable[group])
        breached = bool(found.breached[group]) if evaluable else segment in before and not is_reset
        yield Verdict(alert, segment, breached, evaluable, value, support, usual, found.window)


def _scope(alert: Alert, aggregates: Aggregates) -> list[Segment]:
    if not alert.spec.per_segment:
        return [alert.only or ALL]
    other = alert.against
    return [one for one in aggregates.segments[1:] if not other or (one.field == other.field and one != other)]


def _find(alert: Alert, aggregates: Aggregates, window: str, baseline: Aggregates, judged: Ints, was: Mask) -> _Finding:
    spec, found = alert.spec, _compare(alert, aggregates, window, baseline)
    evaluable = (found.support >= spec.min_samples) & ~np.isnan(found.value)
    if not spec.worse_by:
        low, high = spec.outside or (spec.below, spec.above)
        beyond = (found.value < (-np.inf if low is None else low)) | (found.value > (np.inf if high is None else high))
        return _Finding(window, found.value, found.support, found.baseline, evaluable, evaluable & beyond)

    evaluable &= ~np.isnan(found.baseline) & (found.baseline_support >= min(spec.min_samples, 30))
    if alert.subject.kind == "metric" and not alert.against:
        evaluable &= compare.follows_baseline(aggregates, window, baseline)
    excess = found.worsening - spec.worse_by.amount * (np.abs(found.baseline) if spec.worse_by.relative else 1)
    judged, breached = judged[evaluable[judged]], np.zeros(len(evaluable), bool)
    if len(suspects := judged[excess[judged] > 1e-12 * np.abs(found.value[judged])]):
        allowance = found.allowance(compare.strictness(len(judged) * len(alert.windows)), suspects)
        breached[suspects] = excess[suspects] > allowance * np.where(was[suspects], RELEASE, 1)
        evaluable[suspects] = ~np.isnan(allowance)
    return _Finding(window, found.value, found.support, found.baseline, evaluable, breached)


def _compare(alert: Alert, aggregates: Aggregates, window: str, baseline: Aggregates) -> Comparison:
    if not (configured := alert.subject.configured):
        return compare.distribution(alert.subject.feature, aggregates, window, baseline)
    if alert.against:
        return compare.with_segment(configured, aggregates, window, alert.against)
    if alert.spec.worse_by:
        return compare.with_baseline(configured, aggregates, window, baseline)
    value, support = values(configured, aggregates, window)
    usual, usual_support = (
        compare.matching(aggregates, baseline, one) for one in values(configured, baseline, BASELINE)
    )
    return Comparison(value, support, usual, usual_support, value, lambda _, groups: np.zeros(len(groups)))

"""Gives each alert its verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.alerts import compare
from monitor.alerts.alert import Alert
from monitor.alerts.compare import WindowComparison
from monitor.alerts.detected import verdicts_of_detector
from monitor.alerts.sampling import values
from monitor.alerts.verdict import BreachKey, Verdict
from monitor.baseline.baseline import BASELINE
from monitor.baseline.changes import latest_change
from monitor.columns import Floats, Ints, Mask
from monitor.detect.findings import Findings
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL, Segment

# A breach ends only when the worsening is within this share of its allowance, so that one incident is one page.
RELEASE = 1 / 3

NOTHING = Aggregates([ALL], {BASELINE: {}})


class _Finding(NamedTuple):
    """Of one window, by group."""

    window: str
    value: Floats
    support: Floats
    baseline: Floats
    evaluable: Mask
    breached: Mask


def judge(alerts: Iterable[Alert], aggregates: Aggregates, findings: Findings, before: set[BreachKey]) -> list[Verdict]:
    """With too little data an alert keeps its verdict from `before`: an outage must not resolve a page.

    Aggregates without even an unfinished baseline come from no stream at all, so under them every verdict stands.
    """
    verdicts: list[Verdict] = []
    for alert in alerts:
        breached = {Segment(field, value) for name, field, value in before if name == alert.name}
        if alert.is_detected:
            verdicts += verdicts_of_detector(alert, findings, breached)
            continue
        if alert.subject.kind == "drift":
            found = [_of_change(alert, aggregates, breached)]
        else:
            with np.errstate(all="ignore"):
                found = list(_of_windows(alert, aggregates, breached))
        if alert.describes_incident and aggregates.baseline and not findings.current:
            # A breach from before there was a detector stands until that has had one of its own.
            standing = set() if findings.breaches else breached
            found = [replace(one, breached=one.breached and one.segment in standing) for one in found]
        verdicts += found
    return verdicts


def _of_change(alert: Alert, aggregates: Aggregates, before: set[Segment]) -> Verdict:
    change = latest_change(aggregates.changes)
    if not change:
        # A stream that has seen no pair has been reset.
        return Verdict(alert, ALL, bool(before) and not aggregates.baseline, False, remark="no samples yet")
    evaluable = change.evaluable and change.samples >= alert.spec.min_samples
    is_worse = change.still_worse if before else change.worse
    breached = is_worse if evaluable else bool(before) and change.evaluable
    return Verdict(alert, ALL, breached, evaluable, change.level, change.samples, change.usual, remark=change.text)


def _of_windows(alert: Alert, whole: Aggregates, before: set[Segment]) -> Iterator[Verdict]:
    aggregates = whole if alert.subject.kind == "metric" else whole.predictions or NOTHING
    baseline = (whole if alert.subject.kind == "estimate" else aggregates).baseline
    segments = _scope(alert, aggregates) + ([] if whole.baseline else sorted(before))
    judged = np.array([aggregates.groups[one] for one in segments if one in aggregates.groups], int)
    was = np.array([segment in before for segment in aggregates.segments])
    findings = [_find(alert, aggregates, window.label, baseline or NOTHING, judged, was) for window in alert.windows]
    for segment in dict.fromkeys(segments):
        group = aggregates.groups.get(segment)
        if group is None:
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
    field = alert.against.field if alert.against else alert.slicing
    return [one for one in aggregates.segments[1:] if field in ("", one.field) and one != alert.against]


def _find(alert: Alert, aggregates: Aggregates, window: str, baseline: Aggregates, judged: Ints, was: Mask) -> _Finding:
    """`judged` are the groups in the alert's scope, and `was` says which groups were breached."""
    spec = alert.spec
    found = _compare(alert, aggregates, window, baseline)
    evaluable = (found.support >= spec.min_samples) & ~np.isnan(found.value)
    if not spec.worse_by:
        low, high = spec.outside or (spec.below, spec.above)
        beyond = (found.value < (-np.inf if low is None else low)) | (found.value > (np.inf if high is None else high))
        return _Finding(window, found.value, found.support, found.baseline, evaluable, evaluable & beyond)

    evaluable &= ~np.isnan(found.baseline) & (found.baseline_support >= min(spec.min_samples, 30))
    if alert.subject.kind == "metric" and not alert.against:
        evaluable &= compare.follows_baseline(aggregates, window, baseline)
    excess = found.worsening - spec.worse_by.amount * (np.abs(found.baseline) if spec.worse_by.relative else 1)
    judged = judged[evaluable[judged]]
    suspects = judged[excess[judged] > 1e-12 * np.abs(found.value[judged])]
    breached = np.zeros(len(evaluable), bool)
    if len(suspects):
        allowance = found.allowance(compare.strictness(len(judged) * len(alert.windows)), suspects)
        breached[suspects] = excess[suspects] > allowance * np.where(was[suspects], RELEASE, 1)
        evaluable[suspects] = ~np.isnan(allowance)
    return _Finding(window, found.value, found.support, found.baseline, evaluable, breached)


def _compare(alert: Alert, aggregates: Aggregates, window: str, baseline: Aggregates) -> WindowComparison:
    configured = alert.subject.configured
    if not configured:
        return compare.distribution(alert.subject.feature, aggregates, window, baseline)
    if alert.against:
        return compare.with_segment(configured, aggregates, window, alert.against)
    if alert.spec.worse_by:
        return compare.with_baseline(configured, aggregates, window, baseline)
    value, support = values(configured, aggregates, window)
    usual, usual_support = compare.baseline_values(configured, aggregates, baseline)
    return WindowComparison(value, support, usual, usual_support, value, lambda _, groups: np.zeros(len(groups)))

"""One window of a report: its metrics over time, its segments, and its pictures."""

from typing import Any

import numpy as np

from monitor.columns import Floats, Rows
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.status.history import LINES, Key
from monitor.status.numbers import defined, short
from monitor.status.pictures import pictures
from monitor.status.scope import Scope
from monitor.status.verdicts import subject
from monitor.windows.segments import ALL

MOST_SEGMENTS = 200
THIN = 30  # a segment with fewer pairs is too noisy to be called the worst


def describe_window(report: Report, label: str, lines: dict[Key, Floats], pairs: Rows) -> dict[str, Any]:
    plain = [one for one in report.measured if one.window == label and not isinstance(one.value, Breakdown)]
    lead = _lead(report, plain)
    return {
        "window": label,
        "samples": int(report.samples[label][0]),
        "lead_metric": lead.choice.key if lead else None,
        "metrics": [_metric(report, one, lines[one.choice.key, label]) for one in plain],
        "segments_total": int(np.count_nonzero(report.samples[label][1:])),
        "segments": _segments(report, plain, lead) if lead else [],
        "pictures": pictures(Scope.of(report, label, pairs)),
    }


def _lead(report: Report, plain: list[Measured]) -> Measured | None:
    """The metric that says most: one that is breached, or else watched, or else the first with a direction."""
    watched = {subject(one)[0] for one in report.verdicts}
    breached = {subject(one)[0] for one in report.verdicts if one.breached}
    in_segment = {subject(one)[0] for one in report.verdicts if one.breached and one.segment != ALL}

    def rank(one: Measured) -> tuple[bool, ...]:
        key, undirected = one.choice.key, one.choice.metric.better == "none"
        return (
            bool(np.isnan(_values(one)[0])),
            key not in in_segment,
            key not in breached,
            undirected,
            key not in watched,
        )

    return min(plain, key=rank, default=None)


def _metric(report: Report, measured: Measured, lines: Floats) -> dict[str, Any]:
    choice = measured.choice
    verdicts = [one for one in report.verdicts if one.segment == ALL and subject(one) == (choice.key, measured.window)]
    specs = [one.alert.spec for one in verdicts]
    limits = {limit for spec in specs for limit in spec.outside or (spec.above, spec.below) if limit is not None}
    return {
        "metric": choice.key,
        "help": choice.metric.help,
        "unit": choice.metric.unit,
        "better": choice.metric.better,
        **{name: defined(line[-1]) for name, line in zip(LINES, lines, strict=True)},
        "excluded": int(measured.excluded[0]),
        "breached": any(one.breached for one in verdicts),
        "limits": sorted(limits),
        "history": {name: short(line) for name, line in zip(LINES, lines, strict=True) if np.isfinite(line).any()},
    }


def _segments(report: Report, plain: list[Measured], lead: Measured) -> list[dict[str, Any]]:
    """Those in breach, then the others from the worst, and last those with too few pairs to tell."""
    samples, values = report.samples[lead.window], _values(lead)
    in_breach = {one.segment for one in report.verdicts if one.breached}
    breached = np.array([segment in in_breach for segment in report.segments])
    merit = {"lower": -values, "zero": -np.abs(values)}.get(lead.choice.metric.better, values)
    thin = (lead.support < THIN) | np.isnan(values)
    order = np.lexsort((merit, thin, ~breached))
    return [
        {
            "field": report.segments[group].field,
            "segment": report.segments[group].value,
            "samples": int(samples[group]),
            "breached": bool(breached[group]),
            "thin": bool(thin[group]),
            "values": {one.choice.key: defined(_values(one)[group]) for one in plain},
        }
        for group in order[(order > 0) & (samples[order] > 0)][:MOST_SEGMENTS].tolist()
    ]


def _values(measured: Measured) -> Floats:
    assert not isinstance(measured.value, Breakdown)
    return measured.value

"""One window of a report: its metrics over time, its segments, and its pictures."""

from typing import Any

import numpy as np

from monitor.columns import Floats, Rows
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.status.history import LINES, PSI, Key
from monitor.status.numbers import defined, short
from monitor.status.pictures import pictures
from monitor.status.scope import Scope
from monitor.status.verdicts import subject
from monitor.windows.segments import ALL

MOST_SEGMENTS = 200
THIN = 30  # pairs, as in an alert's default `min_samples`. A segment with fewer is too noisy to be called the worst

_ABOUT_PSI = {
    "help": "How far the predictions' distribution is from the baseline's. It needs no outcomes.",
    "unit": "number",
    "better": "lower",
    "excluded": 0,
}


def describe_window(report: Report, label: str, lines: dict[Key, Floats], pairs: Rows) -> dict[str, Any]:
    plain = [one for one in report.measured if one.window == label and not isinstance(one.value, Breakdown)]
    lead = _lead(report, plain)
    metrics = [_metric(report, one, lines) for one in plain]
    if (PSI, label) in lines:
        metrics.append(_charted(report, (PSI, label), lines) | _ABOUT_PSI)
    return {
        "window": label,
        "samples": int(report.samples[label][0]),
        "lead_metric": lead.configured.key if lead else None,
        "metrics": metrics,
        "drift": [
            {"feature": one.feature, "psi": defined(one.psi), "missing": defined(one.missing)}
            for one in sorted(report.drift, key=lambda one: -np.nan_to_num(one.psi))
            if one.feature and one.window == label and one.samples
        ],
        "segments_total": int(np.count_nonzero(report.samples[label][1:])),
        "segments": _segments(report, plain, lead) if lead else [],
        "pictures": pictures(Scope.of(report, label, pairs)),
    }


def _lead(report: Report, plain: list[Measured]) -> Measured | None:
    """The metric that says most: one that is breached, or else watched, or else the first with a direction."""
    verdicts = sorted(report.verdicts, key=lambda one: (not one.breached, one.breached and one.segment == ALL))
    places = {key: place for place, key in enumerate(dict.fromkeys(subject(one)[0] for one in verdicts))}

    def rank(one: Measured) -> tuple[int, ...]:
        is_undefined = bool(np.isnan(_values(one)[0]))
        return is_undefined, one.configured.metric.better == "none", places.get(one.configured.key, len(places))

    return min(plain, key=rank, default=None)


def _metric(report: Report, measured: Measured, lines: dict[Key, Floats]) -> dict[str, Any]:
    metric = measured.configured.metric
    about = {"help": metric.help, "unit": metric.unit, "better": metric.better, "excluded": int(measured.excluded[0])}
    return _charted(report, (measured.configured.key, measured.window), lines) | about


def _charted(report: Report, key: Key, lines: dict[Key, Floats]) -> dict[str, Any]:
    in_breach = {one.segment for one in report.verdicts if one.breached and subject(one) == key}
    verdicts = [one for one in report.verdicts if one.segment == ALL and subject(one) == key]
    specs = [one.alert.spec for one in verdicts]
    named = dict(zip(LINES, lines[key], strict=True))
    limits = {limit for spec in specs for limit in spec.outside or (spec.above, spec.below) if limit is not None}
    return {
        "metric": key[0],
        **{name: defined(line[-1]) for name, line in named.items()},
        "breached": ALL in in_breach,
        "breached_segments": len(in_breach - {ALL}),
        "limits": sorted(limits),
        "history": {name: short(line) for name, line in named.items() if np.isfinite(line).any()},
    }


def _segments(report: Report, plain: list[Measured], lead: Measured) -> list[dict[str, Any]]:
    """The segments: those in breach, then the others from the worst, and last those with too few pairs to tell."""
    samples = report.samples[lead.window]
    values = _values(lead)
    baselines = report.baseline(lead)
    in_breach = {one.segment for one in report.verdicts if one.breached}
    breached = np.array([segment in in_breach for segment in report.segments])
    metric = lead.configured.metric
    merit = values if metric.better == "none" else -metric.badness(values)
    thin = (lead.support < THIN) | np.isnan(values)
    order = np.lexsort((merit, thin, ~breached))
    return [
        {
            "field": report.segments[group].field,
            "segment": report.segments[group].value,
            "samples": int(samples[group]),
            "breached": bool(breached[group]),
            "thin": bool(thin[group]),
            "baseline": defined(baselines[group]),
            "values": {one.configured.key: defined(_values(one)[group]) for one in plain},
        }
        for group in order[(order > 0) & (samples[order] > 0)][:MOST_SEGMENTS].tolist()
    ]


def _values(measured: Measured) -> Floats:
    assert not isinstance(measured.value, Breakdown)
    return measured.value

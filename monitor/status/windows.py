"""One window of a report: its metrics over time, its segments, and its pictures."""

from typing import Any

import numpy as np

from monitor.columns import Floats, Rows, length
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.status.caveats import about_days, predicted_between
from monitor.status.history import LINES, PSI, Key
from monitor.status.numbers import defined, short
from monitor.status.pictures import pictures
from monitor.status.scope import Scope
from monitor.status.segments import segment_table, values_of
from monitor.status.verdicts import subject
from monitor.status.view import View
from monitor.windows.segments import ALL, Segment

_ABOUT_PSI = {
    "help": "How far the predictions' distribution is from the baseline's. It needs no outcomes.",
    "unit": "number",
    "better": "lower",
    "excluded": 0,
}
_NO_SEGMENTS = {"segments": [], "segments_total": 0, "segments_found": 0, "page": 1, "pages": 1}


def describe_window(
    report: Report, label: str, lines: dict[Key, Floats], pairs: Rows, breached_since: dict[Segment, float], view: View
) -> dict[str, Any]:
    plain = [one for one in report.measured if one.window == label and not isinstance(one.value, Breakdown)]
    lead = _lead(report, plain)
    metrics = [_metric(report, one, lines) for one in plain]
    for one in report.plan.of_predictions if report.plan.config.fields.censored else ():
        metrics.append(_charted(report, (one.key, label), lines) | _about(one) | {"excluded": 0})
    if (PSI, label) in lines:
        metrics.append(_charted(report, (PSI, label), lines) | _ABOUT_PSI)
    scope = Scope.of(report, label, pairs)
    return {
        "window": label,
        "predicted": _predicted(scope),
        "samples": int(report.samples[label][0]),
        "lead_metric": lead.configured.key if lead else None,
        "metrics": metrics,
        "only_classes": length(pairs) > 0 and report.plan.task.has_only_classes(pairs),
        "drift": [
            {"feature": one.feature, "psi": defined(one.psi), "missing": defined(one.missing)}
            for one in sorted(report.drift, key=lambda one: -np.nan_to_num(one.psi))
            if one.feature and one.window == label and one.samples
        ],
        **(segment_table(report, plain, lead, breached_since, view) if lead else _NO_SEGMENTS),
        "segment": _segment(report, label, plain, view.chosen_segment, breached_since) if view.segment else None,
        "pictures": pictures(scope),
    }


def about_metrics(plan: Plan) -> list[dict[str, Any]]:
    """The metrics that have one value each: the task's main ones first, then the others that have a direction."""
    main = plan.task.main_metrics

    def rank(one: ConfiguredMetric) -> tuple[int, bool]:
        return main.index(one.metric.name) if one.metric.name in main else len(main), one.metric.better == "none"

    return [_about(one) for one in sorted(plan.metrics, key=rank) if not one.metric.labels]


def _predicted(scope: Scope) -> dict[str, Any] | None:
    span = predicted_between(scope)
    return {"from": span[0], "to": span[1], "text": about_days(scope.report.plan, *span)} if span else None


def _lead(report: Report, plain: list[Measured]) -> Measured | None:
    """The metric that says most: one that is breached, or else watched, or else the first with a direction."""
    verdicts = sorted(report.verdicts, key=lambda one: (not one.breached, one.breached and one.segment == ALL))
    places = {key: place for place, key in enumerate(dict.fromkeys(subject(one)[0] for one in verdicts))}

    def rank(one: Measured) -> tuple[int, ...]:
        is_undefined = bool(np.isnan(values_of(one)[0]))
        return is_undefined, one.configured.metric.better == "none", places.get(one.configured.key, len(places))

    return min(plain, key=rank, default=None)


def _metric(report: Report, measured: Measured, lines: dict[Key, Floats]) -> dict[str, Any]:
    charted = _charted(report, (measured.configured.key, measured.window), lines)
    return charted | _about(measured.configured) | {"excluded": int(measured.excluded[0])}


def _about(configured: ConfiguredMetric) -> dict[str, Any]:
    metric = configured.metric
    return {"metric": configured.key, "help": metric.help, "unit": metric.unit, "better": metric.better}


def _charted(report: Report, key: Key, lines: dict[Key, Floats]) -> dict[str, Any]:
    in_breach = {one.segment for one in report.verdicts if one.breached and subject(one) == key}
    named = dict(zip(LINES, lines[key], strict=True))
    return {
        "metric": key[0],
        **{name: defined(line[-1]) for name, line in named.items()},
        **_judged(report, key, ALL),
        "breached_segments": len(in_breach - {ALL}),
        "history": {name: short(line) for name, line in named.items() if np.isfinite(line).any()},
    }


def _judged(report: Report, key: Key, segment: Segment) -> dict[str, Any]:
    verdicts = [one for one in report.verdicts if one.segment == segment and subject(one) == key]
    specs = [one.alert.spec for one in verdicts]
    limits = {limit for spec in specs for limit in spec.outside or (spec.above, spec.below) if limit is not None}
    return {"breached": any(one.breached for one in verdicts), "limits": sorted(limits)}


def _segment(
    report: Report, label: str, plain: list[Measured], segment: Segment, breached_since: dict[Segment, float]
) -> dict[str, Any]:
    """The chosen segment's own metrics. It may have left the windows, and still have a history."""
    group = report.aggregates.groups.get(segment)

    def own(values: Floats) -> float | None:
        return None if group is None else defined(values[group])

    metrics = [
        {
            **_about(one.configured),
            "value": own(values_of(one)),
            "baseline": own(report.baseline(one)),
            **_judged(report, (one.configured.key, label), segment),
            "excluded": int(own(one.excluded) or 0),
        }
        for one in plain
    ]
    return {"samples": int(own(report.samples[label]) or 0), "since": breached_since.get(segment), "metrics": metrics}

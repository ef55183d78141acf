"""A replay's result as plain values: what `--json` prints, and what the tables are made from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.metrics.measure import values_of
from monitor.pipeline.report import Report
from monitor.replay.firings import Firing
from monitor.replay.run import Result
from monitor.replay.whole import WHOLE
from monitor.series import COUNTERS, GAUGES
from monitor.windows.segments import natural_order


def summarise(result: Result) -> dict[str, Any]:
    report = result.report
    whole = result.whole
    metrics = {
        window: values_of([one for one in report.measured if one.window == window], sizes, 0)
        for window, sizes in report.samples.items()
    }
    for figure in report.of_predictions:
        if np.isfinite(figure.value):
            metrics[figure.window][figure.configured.key] = figure.value
    estimated: dict[str, dict[str, float]] = {}
    for one in report.measured:
        estimate = report.estimate(one)
        if np.isfinite(estimate):
            estimated.setdefault(one.window, {})[one.configured.key] = estimate
    segments: dict[str, dict[str, Any]] = {}
    for group, segment in enumerate(whole.segments[1:], 1):
        segments.setdefault(segment.field, {})[segment.value] = values_of(whole.measured, whole.samples, group)
    for field, values in segments.items():
        segments[field] = {name: values[name] for name in sorted(values, key=natural_order)}
    periods = {} if result.periods is None else {"periods": [one.describe(iso_time) for one in result.periods]}
    return {
        "accepted": result.accepted,
        "rejected": result.contents.rejected,
        "errors": [
            {"file": str(row.path), "line": row.line, "field": row.problem.field, "error": row.problem.error}
            for row in result.contents.first_rejected
        ],
        "warnings": result.warnings,
        "period": [iso_time(moment) for moment in result.period] if result.period else None,
        "counts": {name: count for name, count in sorted(report.counts.items()) if count and name in COUNTERS | GAUGES},
        "metrics": metrics | {WHOLE: values_of(whole.measured, whole.samples, 0)},
        "unknowable": list(report.plan.unknowable),
        "estimated": estimated,
        "segments": segments,
        "comparisons": [one.describe(iso_time) for one in report.comparisons],
        "incidents": [incident.describe(iso_time) for incident in report.incidents],
        "alerts": [describe_firing(firing, report, iso_time) for firing in result.fired],
        "pending_alerts": [describe_firing(firing, report, iso_time) for firing in result.pending],
        **periods,
    }


def describe_firing(firing: Firing, report: Report, write_time: Callable[[float | None], Any]) -> dict[str, Any]:
    """The alert that opened an incident leads with its cause."""
    verdict = firing.verdict
    opened = [one for one in report.incidents if one.opened_at == firing.breached_at] if verdict.alert.pages else []
    return {
        "name": verdict.alert.name,
        "severity": verdict.alert.spec.severity,
        "metric": verdict.metric or None,
        "window": verdict.window or None,
        "field": verdict.segment.field or None,
        "segment": verdict.segment.value or None,
        "value": verdict.value if np.isfinite(verdict.value) else None,
        "text": opened[0].with_cause(verdict.text) if opened else verdict.text,
        "breached_at": write_time(firing.breached_at),
        "fired_at": write_time(firing.fired_at),
        "resolved_at": write_time(firing.resolved_at),
    }


def iso_time(moment: float | None) -> str | None:
    return None if moment is None else f"{np.datetime64(int(moment), 's')}Z"

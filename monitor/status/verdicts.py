"""A model's alerts and their verdicts, as the status page lists them."""

from typing import Any

import numpy as np

from monitor.alerts.alert import Alert
from monitor.alerts.verdict import BreachKey, Verdict
from monitor.pipeline.report import Report
from monitor.status.history import History
from monitor.status.numbers import defined
from monitor.windows.segments import Segment

MOST_SEGMENTS = 5  # named for each alert

_SEVERITIES = ("critical", "warning", "info")


def alerts(report: Report, history: History) -> list[dict[str, Any]]:
    """An entry for each alert, the breached first. The gravest one's text leads with the incident's cause."""
    by_alert: dict[str, list[Verdict]] = {alert.name: [] for alert in report.plan.alerts}
    for verdict in report.verdicts:
        by_alert[verdict.alert.name].append(verdict)
    starts = _starts(report, history)
    entries = [_entry(alert, by_alert[alert.name], starts, history) for alert in report.plan.alerts]
    entries.sort(key=lambda one: (one["state"] != "breached", _SEVERITIES.index(one["severity"])))
    if report.is_in_incident and report.open_incident:
        for verdict in entries[0]["verdicts"][:1]:
            verdict["text"] = report.open_incident.with_cause(verdict["text"])
    return entries


def breached_since(report: Report, history: History) -> dict[Segment, float]:
    """For each segment in breach, when the first of its present breaches began."""
    latest_first = sorted(_starts(report, history).items(), key=lambda item: -item[1])
    return {Segment(field, value): start for (_, field, value), start in latest_first}


def subject(verdict: Verdict) -> tuple[str, str]:
    """The chart that a verdict belongs to. An estimate is drawn with its metric."""
    watched = verdict.alert.subject
    return watched.configured.key if watched.configured else watched.key, verdict.window


def _starts(report: Report, history: History) -> dict[BreachKey, float]:
    """When each present breach began. Those above `info` are on record; the page's history has seen the others."""
    breaches = [*report.findings.breaches, *report.history.of_windows]
    still_open = sorted((one for one in breaches if one.closed_at is None), key=lambda one: -one.opened_at)
    recorded = {(one.alert, one.field, one.segment): one.opened_at for one in still_open}

    def start(verdict: Verdict) -> float:
        seen = history.segments_since.get(verdict.key) or history.breached_since.get(verdict.alert.name, report.at)
        return recorded.get(verdict.key, seen)

    return {verdict.key: start(verdict) for verdict in report.verdicts if verdict.breached}


def _excess(verdict: Verdict) -> float:
    """How far a breached value is from its baseline or its limit, in the terms of its alert."""
    spec = verdict.alert.spec
    if spec.worse_by:
        change = abs(verdict.value - verdict.baseline)
        return change / (abs(verdict.baseline) or 1) if spec.worse_by.relative else change
    limits = [limit for limit in spec.outside or (spec.above, spec.below) if limit is not None]
    return min((abs(verdict.value - limit) for limit in limits), default=0.0)


def _entry(alert: Alert, verdicts: list[Verdict], starts: dict[BreachKey, float], history: History) -> dict[str, Any]:
    breached = [one for one in verdicts if one.breached]
    if not alert.is_detected:  # the detector's come worst first
        breached.sort(key=lambda one: (not one.evaluable, -np.nan_to_num(_excess(one))))
    judged = [one for one in verdicts if one.evaluable]
    shown = breached if alert.spec.per_segment else verdicts
    if alert.is_detected:
        shown = breached or verdicts[:1]
    since = [starts[one.key] for one in breached]
    if breached and not alert.is_detected:  # its first segment may have recovered since
        since.append(history.breached_since.get(alert.name, since[0]))
    return {
        "name": alert.name,
        "severity": alert.spec.severity,
        "condition": alert.condition,
        "state": "breached" if breached else "ok" if judged else "unjudged",
        "since": min(since, default=None),
        "earlier": [{"from": one.start, "to": one.end} for one in history.ended if one.alert == alert.name],
        "breached": len(breached),
        "judged": len(judged),
        "verdicts": [_verdict(one, starts) for one in shown[:MOST_SEGMENTS]],
    }


def _verdict(verdict: Verdict, starts: dict[BreachKey, float]) -> dict[str, Any]:
    return {
        "field": verdict.segment.field or None,
        "segment": verdict.segment.value or None,
        "value": defined(verdict.value),
        "evaluable": verdict.evaluable,
        "since": starts[verdict.key] if verdict.breached else None,
        "text": verdict.text,
    }

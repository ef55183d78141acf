"""A model's alerts and their verdicts, as the status page lists them."""

from typing import Any

from monitor.alerts.alert import Alert
from monitor.alerts.verdict import Verdict
from monitor.pipeline.report import Report
from monitor.status.history import History
from monitor.status.numbers import defined

MOST_SEGMENTS = 5  # named for each alert

_SEVERITIES = ("critical", "warning", "info")


def alerts(report: Report, history: History) -> list[dict[str, Any]]:
    """An entry for each alert, the breached first."""
    by_alert: dict[str, list[Verdict]] = {alert.name: [] for alert in report.plan.alerts}
    for verdict in report.verdicts:
        by_alert[verdict.alert.name].append(verdict)
    entries = [_entry(alert, by_alert[alert.name], report, history) for alert in report.plan.alerts]
    return sorted(entries, key=lambda one: (one["state"] != "breached", _SEVERITIES.index(one["severity"])))


def subject(verdict: Verdict) -> tuple[str, str]:
    """The chart that a verdict belongs to. An estimate is drawn with its metric."""
    watched = verdict.alert.subject
    return watched.configured.key if watched.configured else watched.key, verdict.window


def _entry(alert: Alert, verdicts: list[Verdict], report: Report, history: History) -> dict[str, Any]:
    breached = [one for one in verdicts if one.breached]
    judged = [one for one in verdicts if one.evaluable]
    shown = breached if alert.spec.per_segment else verdicts
    if alert.is_detected:
        shown = breached or verdicts[:1]
    since = [breach.opened_at for breach in report.findings.current if breach.alert == alert.name]
    return {
        "name": alert.name,
        "severity": alert.spec.severity,
        "condition": alert.condition,
        "state": "breached" if breached else "ok" if judged else "unjudged",
        "since": min(since, default=history.breached_since.get(alert.name)) if breached else None,
        "earlier": [{"from": one.start, "to": one.end} for one in history.ended if one.alert == alert.name],
        "breached": len(breached),
        "judged": len(judged),
        "verdicts": [_verdict(one) for one in shown[:MOST_SEGMENTS]],
    }


def _verdict(verdict: Verdict) -> dict[str, Any]:
    return {
        "field": verdict.segment.field or None,
        "segment": verdict.segment.value or None,
        "value": defined(verdict.value),
        "evaluable": verdict.evaluable,
        "text": verdict.text,
    }

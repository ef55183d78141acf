"""A model as the status page and its JSON endpoint give it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from monitor.health.observation import RECENT, Observation
from monitor.health.state import State, assess_health
from monitor.pipeline.model import Rejection
from monitor.pipeline.report import Report
from monitor.series import COUNTERS, GAUGES
from monitor.status import sentences, verdicts
from monitor.status.advisor import Advisor
from monitor.status.examples import Examples
from monitor.status.history import History
from monitor.status.numbers import defined
from monitor.status.windows import describe_window

Status = dict[str, Any]

MOST_INCIDENTS = 5

# The page's name for each state, the most urgent first.
_STATES = {
    State.DEGRADED: "alerting",
    State.BLIND: "warning",
    State.NOTICE: "healthy",
    State.HEALTHY: "healthy",
    State.UNJUDGED: "unjudged",
    State.NO_ALERTS: "unjudged",
    State.WAITING: "waiting",
}


def describe(
    report: Report,
    history: History | None = None,
    examples: Examples | None = None,
    rejections: Iterable[Rejection] = (),
    seen: Observation | None = None,
    advisor: Advisor | None = None,
) -> Status:
    """A model's status. `seen` comes from a running daemon; without it, the report and its history decide health."""
    history = history or History()
    times, lines = history.read(report)
    alerts = verdicts.alerts(report, history)
    seen = seen or Observation(report, now=report.at, started_at=report.at, recent=history.growth(RECENT))
    health = assess_health(seen)
    warnings = sentences.warnings(seen, health)
    pairs = examples.sample.pairs if examples else {}
    windows = [describe_window(report, label, lines, pairs) for label in report.samples]
    return {
        "model": report.plan.name,
        "task": report.plan.config.task,
        "at": report.at,
        "state": _STATES[health.state],
        "summary": sentences.summary(report, health.state, alerts, warnings),
        "warnings": warnings,
        "alerts": alerts,
        "incidents": [incident.describe() for incident in report.incidents[:MOST_INCIDENTS]],
        "incident_count": len(report.incidents),
        "comparisons": [one.describe() for one in report.comparisons],
        "baseline": {"ready": report.baseline_ready, "samples": report.baseline_samples},
        "change": _change(report),
        "counts": {key: report.counts.get(key, 0) for key in COUNTERS | GAUGES},
        "last_prediction": report.times.get("last_prediction"),
        "last_outcome": report.times.get("last_outcome"),
        "times": [round(time, 1) for time in times],
        "windows": windows,
        "lead_window": _lead_window(report),
        "advice": (advisor or Advisor()).advice(report, examples.sample) if examples else None,
        "largest_errors": examples.largest_errors if examples else None,
        "rejections": _causes(list(rejections)),
    }


def urgency(status: Status) -> int:
    """A key that sorts the models most in need of attention first."""
    return list(_STATES.values()).index(status["state"])


def _change(report: Report) -> Status | None:
    change = report.change
    return {"at": defined(change.at), "text": change.text} if change and change.count else None


def _causes(rejections: list[Rejection]) -> list[Status]:
    """Each cause of rejection once, the newest first."""
    rows = Counter(one.problem for one in reversed(rejections))
    latest = {one.problem: one.at for one in rejections}
    return [
        {"field": one.field, "reason": one.reason, "error": one.error, "rows": count, "at": latest[one]}
        for one, count in rows.items()
    ]


def _lead_window(report: Report) -> str:
    """The window that the page opens on: the first with a breach, or else the first with pairs."""
    breached = {verdict.window for verdict in report.verdicts if verdict.breached}
    return max(report.samples, key=lambda label: (label in breached, report.samples[label][0] > 0))

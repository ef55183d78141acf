"""A model as the status page and its JSON endpoint give it."""

from typing import Any

from monitor.health.observation import RECENT, Observation
from monitor.health.state import State, assess_health
from monitor.health.unpaired import compare_ids, unpaired_warning
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.report import Report
from monitor.series import COUNTERS, GAUGES
from monitor.status import sentences, verdicts
from monitor.status.advisor import Advisor
from monitor.status.caveats import caveats
from monitor.status.examples import Examples
from monitor.status.history import History
from monitor.status.numbers import defined
from monitor.status.rejections import refused_requests, rejected_rows
from monitor.status.view import View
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
    rejections: Rejections | None = None,
    seen: Observation | None = None,
    advisor: Advisor | None = None,
    view: View | None = None,
) -> Status:
    """A model's status. `seen` comes from a running daemon; without it, the report and its history decide health."""
    history = history or History()
    rejections = rejections or Rejections()
    view = view or View()
    times, lines = history.read(report)
    alerts = verdicts.alerts(report, history)
    seen = seen or Observation(report, now=report.at, started_at=report.at, recent=history.growth(RECENT))
    health = assess_health(seen)
    warnings = sentences.warnings(seen, health)
    if examples and examples.wrong_columns:
        warnings.append(examples.wrong_columns)
    unmatched = any(one.alert == "ModelOutcomesUnmatched" and finding.holds for one, finding in health.findings)
    about_ids = compare_ids(rejections) if unmatched else unpaired_warning(report, rejections)
    if about_ids:
        warnings.append(about_ids)
    pairs = examples.sample.pairs if examples else {}
    since = verdicts.breached_since(report, history)
    labels = [view.window] if view.window else list(report.samples)
    windows = [describe_window(report, label, lines, pairs, since, view) for label in labels]
    lead = view.window or lead_window(report)
    return {
        "model": report.plan.name,
        "task": report.plan.config.task,
        "at": report.at,
        "state": _STATES[health.state],
        "summary": sentences.summary(report, health.state, alerts, warnings),
        "warnings": warnings,
        "caveats": caveats(report.plan),
        "unknowable": list(report.plan.unknowable),
        "alerts": alerts,
        "incidents": [incident.describe() for incident in report.incidents[:MOST_INCIDENTS]],
        "incident_count": len(report.incidents),
        "comparisons": [one.describe() for one in report.comparisons],
        "baseline": {"ready": report.baseline_ready, "samples": report.baseline_samples},
        "is_young": sentences.is_young(report),
        "change": _change(report),
        "counts": {key: report.counts.get(key, 0) for key in COUNTERS | GAUGES},
        "last_prediction": report.times.get("last_prediction"),
        "last_outcome": report.times.get("last_outcome"),
        "times": [round(time, 1) for time in times],
        "windows": windows,
        "lead_window": lead,
        "advice": (advisor or Advisor()).advice(report, examples.sample, lead) if examples else None,
        "largest_errors": examples.largest_errors if examples else None,
        "rejections": rejected_rows(rejections),
        "refusals": refused_requests(rejections),
    }


def urgency(status: Status) -> int:
    """A key that sorts the models most in need of attention first."""
    return list(_STATES.values()).index(status["state"])


def lead_window(report: Report) -> str:
    """The window that the page opens on: the first with a breach, or else the first with pairs."""
    breached = {verdict.window for verdict in report.verdicts if verdict.breached}
    return max(report.samples, key=lambda label: (label in breached, report.samples[label][0] > 0))


def _change(report: Report) -> Status | None:
    change = report.change
    return {"at": defined(change.at), "text": change.text} if change and change.count else None

"""A model's health in words."""

from typing import Any

from monitor.health.condition import Condition, Finding
from monitor.health.observation import Observation
from monitor.health.state import Health, State
from monitor.pipeline.report import Report
from monitor.status.numbers import duration
from monitor.tasks.base import Nouns


def warnings(seen: Observation, health: Health) -> list[str]:
    """A sentence on each reason why the monitor may be blind."""
    nouns = seen.report.plan.task.nouns
    found = [warning(condition, finding, nouns) for condition, finding in health.findings if finding.holds]
    # A source's notices repeat the causes of its conditions, in a merger after the replica's address.
    return [*seen.notices, *(one for one in found if not any(one in notice for notice in seen.notices))]


def is_young(report: Report) -> bool:
    """Whether the default alerts have yet to see the week that it takes to judge more than gross faults."""
    return report.plan.detects and not report.findings.is_mature


def summary(report: Report, state: State, alerts: list[dict[str, Any]], warnings: list[str]) -> str:
    """One sentence on why the model is in this state. `alerts` are the page's entries."""
    paging = [alert for alert in alerts if alert["severity"] != "info"]
    breached = ", ".join(_breach(one) for one in (paging if state is State.DEGRADED else alerts) if one["breached"])
    unjudged = sum(alert["state"] == "unjudged" for alert in paging or alerts)
    nouns = report.plan.task.nouns
    learning = ""
    if is_young(report):
        learning = " Until the model has a week of history, only a gross fault pages."
    elif not report.baseline_ready:
        learning = f" The baseline is being learned: {report.baseline_samples:,} {nouns.pair}s so far."
    match state:
        case State.DEGRADED:
            return f"Breached: {breached}"
        case State.BLIND:
            return warnings[0]
        case State.NOTICE:
            return f"Breached, with severity info only: {breached}"
        case State.HEALTHY if is_young(report):
            return f"No alert is breached.{learning}"
        case State.HEALTHY if unjudged:
            return f"No alert is breached; {unjudged} cannot be judged yet.{learning}"
        case State.HEALTHY:
            return "No alert is breached."
        case State.UNJUDGED:
            return f"No alert has enough data yet.{learning}"
        case State.NO_ALERTS:
            return "No alert is configured."
        case State.WAITING if report.counts.get("predictions"):
            waits = "to settle" if report.plan.config.settle else f"for their {nouns.outcome}s"
            return f"{nouns.prediction.capitalize()}s are arriving, and wait {waits}."
        case State.WAITING:
            return f"No {nouns.prediction} has arrived yet."


def warning(condition: Condition, finding: Finding, nouns: Nouns) -> str:
    """The sentence on a condition that holds."""
    value = duration(finding.value) if condition.unit == "seconds" else f"{finding.value:.0%}"
    return finding.cause or nouns.put_into(condition.text).format(value=value, **finding.labels)


def _breach(alert: dict[str, Any]) -> str:
    """A breached alert's name, with the segments that breach it."""
    name: str = alert["name"]
    if alert["breached"] > 1:
        return f"{name} in {alert['breached']} {'segments' if alert['verdicts'][0]['segment'] else 'places'}"
    verdict = alert["verdicts"][0]
    return f"{name} in {verdict['field']} {verdict['segment']}" if verdict["segment"] else name

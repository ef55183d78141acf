"""Whether a model is well, and if the monitor cannot tell, why not."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from monitor.alerts.judge import Verdict
from monitor.export.blind import FEWEST_FOR_LOST, FEWEST_REJECTED, LEAKED_SHARE, LOST_SHARE, REJECTED_SHARE, patience
from monitor.pipeline.report import Report
from monitor.status.history import History
from monitor.status.numbers import defined, duration

MOST_SEGMENTS = 5  # named for each alert

_SEVERITIES = ("critical", "warning", "info")


def alerts(report: Report, history: History) -> list[dict[str, Any]]:
    """An entry for each alert, the breached first."""
    by_alert: dict[str, list[Verdict]] = {alert.name: [] for alert in report.plan.alerts}
    for verdict in report.verdicts:
        by_alert[verdict.alert.name].append(verdict)
    entries = []
    for alert in report.plan.alerts:
        verdicts = by_alert[alert.name]
        breached, judged = [one for one in verdicts if one.breached], [one for one in verdicts if one.evaluable]
        shown = breached or ([] if alert.spec.per_segment else verdicts)
        entries.append(
            {
                "name": alert.name,
                "severity": alert.spec.severity,
                "condition": alert.condition,
                "state": "breached" if breached else "ok" if judged else "unjudged",
                "since": history.breached_since.get(alert.name) if breached else None,
                "earlier": [{"from": one.start, "to": one.end} for one in history.ended if one.alert == alert.name],
                "breached": len(breached),
                "judged": len(judged),
                "verdicts": [_verdict(one) for one in shown[:MOST_SEGMENTS]],
            }
        )
    return sorted(entries, key=lambda one: (one["state"] != "breached", _SEVERITIES.index(one["severity"])))


def subject(verdict: Verdict) -> tuple[str, str]:
    """The chart that a verdict belongs to. An estimate is drawn with its metric."""
    watched = verdict.alert.subject
    return watched.configured.key if watched.configured else watched.key, verdict.window


def _verdict(verdict: Verdict) -> dict[str, Any]:
    return {
        "field": verdict.segment.field or None,
        "segment": verdict.segment.value or None,
        "value": defined(verdict.value),
        "evaluable": verdict.evaluable,
        "text": verdict.text,
    }


def blind_spots(report: Report, recent: Counter[str]) -> Iterator[str]:
    """What the generated rules for a blind monitor would find. `recent` has the counts' latest growth."""
    limits = patience(report.plan.config)
    for half, limit in ("prediction", limits.prediction), ("outcome", limits.outcome):
        if (quiet := report.at - report.times.get(f"last_{half}", report.at)) > limit:
            yield f"No {half} has arrived for {duration(quiet)}."
    waited = report.at - report.times.get("first_prediction", report.at)
    if "last_outcome" not in report.times and waited > limits.first_outcome:
        yield f"No outcome has arrived in the {duration(waited)} since the first prediction."
    rejected, outcomes, pairs = recent["rejected"], recent["outcomes"], recent["pairs"]
    events = rejected + recent["predictions"] + outcomes
    orphans = recent["pending_outcomes"] + recent["expired_outcomes"]
    if rejected >= FEWEST_REJECTED and (share := rejected / events) > REJECTED_SHARE:
        yield f"{share:.0%} of the latest events were rejected."
    if outcomes >= FEWEST_FOR_LOST and (share := orphans / outcomes) > LOST_SHARE:
        yield f"{min(share, 1):.0%} of the latest outcomes found no prediction. Do both halves carry the same id?"
    if pairs >= FEWEST_FOR_LOST and (share := recent["late_pairs"] / pairs) > LOST_SHARE:
        yield f"{share:.0%} of the latest pairs were too old for every time window."
    if (leaks := recent["leaks"]) > LEAKED_SHARE * pairs:
        yield f"{leaks:,} of the latest outcomes are stamped earlier than their prediction, which may be leakage."


def state(report: Report, alerts: list[dict[str, Any]], warnings: list[str]) -> tuple[str, str]:
    """The state, and a sentence on it."""
    states = Counter(alert["state"] for alert in alerts)
    if states["breached"]:
        return "alerting", "Breached: " + ", ".join(_named(one) for one in alerts if one["breached"])
    if warnings:
        return "warning", warnings[0]
    if not report.counts.get("pairs"):
        if not report.counts.get("predictions"):
            return "waiting", "No prediction has arrived yet."
        waits_for = "to settle" if report.plan.config.settle else "for their outcomes"
        return "waiting", f"Predictions are arriving, and wait {waits_for}."
    learning = (
        "" if report.baseline_ready else f" The baseline is being learnt: {report.baseline_samples:,} pairs so far."
    )
    if not states["ok"]:
        return "unjudged", f"No alert has enough data yet.{learning}" if alerts else "No alert is configured."
    unjudged = f"; {states['unjudged']} cannot be judged yet" if states["unjudged"] else ""
    return "healthy", f"No alert is breached{unjudged}.{learning if unjudged else ''}"


def _named(alert: dict[str, Any]) -> str:
    if alert["breached"] > 1:
        return f"{alert['name']} in {alert['breached']} segments"
    name, (verdict,) = str(alert["name"]), alert["verdicts"]
    return f"{name} in {verdict['field']} {verdict['segment']}" if verdict["segment"] else name

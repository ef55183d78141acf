"""Applies `for` and `keep_firing_for` to a model's verdicts and health, and groups the alerts that fire."""

import json
from dataclasses import replace
from typing import NamedTuple

from monitor.config.values import HOUR
from monitor.health.observation import Observation
from monitor.health.state import assess_health
from monitor.pipeline.report import Report
from monitor.status.sentences import warning
from monitor.store.notifications import INCIDENT, AlertGroup, FiredAlert, ModelAlerts, News

# One fault breaches several alerts in turn, which is no news. A warning that comes later than this may be another
# fault, which the open incident must not hide.
SAME_FAULT = HOUR


class Holding(NamedTuple):
    """An alert whose condition holds now."""

    alert: FiredAlert
    pending_for: float


def follow_incident(state: ModelAlerts, report: Report, extra_wait: float = 0.0) -> list[AlertGroup]:
    """Takes in a report's verdicts, and returns the group that has ended, if any.

    It reads verdicts rather than incidents, so that those in a backfill's past raise nothing.
    """
    holding = []
    for verdict in report.verdicts:
        if verdict.breached and verdict.alert.pages:
            spec = verdict.alert.spec
            place = {"field": verdict.segment.field, "segment": verdict.segment.value, "feature": verdict.feature}
            alert = FiredAlert(
                labels=_labels(verdict.alert.name, report.plan.name, spec.severity, place),
                summary=f"The model's {verdict.alert.condition}.",
                text=verdict.text,
                keep_firing_for=spec.keep_firing_for,
            )
            holding.append(Holding(alert, max(spec.pending_for, extra_wait)))
    ended = _follow(state, report.plan.name, INCIDENT, holding, report.at)
    if INCIDENT in state.groups and holding and report.open_incident:
        state.groups[INCIDENT].incident = report.open_incident.id
    return ended


def follow_health(state: ModelAlerts, seen: Observation) -> list[AlertGroup]:
    """Takes in the conditions for a blind monitor, and returns the groups that have ended."""
    model = seen.report.plan.name
    by_topic: dict[str, list[Holding]] = {topic: [] for topic in [*state.groups, *state.pending] if topic != INCIDENT}
    # A restart must not end the alert on a model that has never had a prediction.
    for condition, finding in assess_health(replace(seen, started_at=state.watched_since)).findings:
        if finding.holds:
            alert = FiredAlert(
                labels=_labels(condition.alert, model, condition.severity, dict(finding.labels)),
                summary=condition.summary,
                text=warning(condition, finding, seen.report.plan.task.nouns),
                keep_firing_for=condition.keep_firing_for,
            )
            by_topic.setdefault(condition.alert, []).append(Holding(alert, condition.pending_for))
    return [group for topic, holding in by_topic.items() for group in _follow(state, model, topic, holding, seen.now)]


def end_all(state: ModelAlerts, now: float) -> list[AlertGroup]:
    """For a model that has left the config, so that no receiver keeps its alerts open."""
    for group in state.groups.values():
        for alert in group.alerts.values():
            alert.ended_at = alert.ended_at or now
        _announce(group, "ended", now)
    return list(state.groups.values())


def is_timing(state: ModelAlerts) -> bool:
    """Whether one of the model's own alerts is about to fire or to end, which takes a new report."""
    alerts = state.groups[INCIDENT].alerts.values() if INCIDENT in state.groups else ()
    return INCIDENT in state.pending or any(alert.cleared_at and not alert.ended_at for alert in alerts)


def _labels(name: str, model: str, severity: str, further: dict[str, str]) -> dict[str, str]:
    labels = {"alertname": name, "model": model, "severity": severity} | further
    return {label: value for label, value in labels.items() if value}


def _follow(state: ModelAlerts, model: str, topic: str, holding: list[Holding], now: float) -> list[AlertGroup]:
    by_key = {json.dumps(one.alert.labels): one for one in holding}
    group = state.groups.get(topic) or AlertGroup(model=model, topic=topic, opened_at=now)
    firing = {key: alert for key, alert in group.alerts.items() if not alert.ended_at}
    for key, alert in firing.items():
        alert.cleared_at = None if key in by_key else min(alert.cleared_at or now, now)
        if alert.cleared_at and now - alert.cleared_at >= alert.keep_firing_for:
            alert.ended_at = now

    held_since = state.pending.pop(topic, {})
    fired = {}
    for key, (alert, pending_for) in by_key.items():
        if key in firing:
            continue
        since = min(held_since.get(key, now), now)  # the clock may have been set back
        if now - since >= pending_for:
            alert.fired_at = now
            fired[key] = alert
        else:
            state.pending.setdefault(topic, {})[key] = since
    if fired:
        _add(group, fired, now)
        state.groups[topic] = group

    if group.alerts and all(alert.ended_at for alert in group.alerts.values()):
        _announce(state.groups.pop(topic), "ended", now)
        return [group]
    return []


def _add(group: AlertGroup, fired: dict[str, FiredAlert], now: float) -> None:
    critical_before = _critical_names(group)
    reach_before = _reach(group)
    group.alerts |= fired
    if _critical_names(group):
        group.severity = "critical"
    if not reach_before:
        _announce(group, "opened", now)
    elif _critical_names(group) != critical_before:
        _announce(group, "much worse", now)
    elif _reach(group) != reach_before and now - group.news_at >= SAME_FAULT:
        _announce(group, "spread", now)


def _critical_names(group: AlertGroup) -> set[str]:
    return {alert.labels["alertname"] for alert in group.alerts.values() if alert.labels["severity"] == "critical"}


def _reach(group: AlertGroup) -> dict[str, bool]:
    """By the name of each alert that has fired, whether it has for all pairs."""
    every = [alert.labels for alert in group.alerts.values()]
    overall = {labels["alertname"] for labels in every if "segment" not in labels}
    return {labels["alertname"]: labels["alertname"] in overall for labels in every}


def _announce(group: AlertGroup, news: News, now: float) -> None:
    group.news = news
    group.news_at = now
    group.revision += 1

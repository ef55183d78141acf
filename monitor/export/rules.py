"""The Prometheus rule file. The daemon gives the verdicts; a rule adds `for`, severity and wording."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

from monitor import series
from monitor.alerts.alert import Alert
from monitor.detect.breaches import FEATURE_BROKEN
from monitor.export.blind_rules import blind_rules
from monitor.export.rule import Rule, latest, literal, rule, selector
from monitor.pipeline.plan import Plan
from monitor.series import Series
from monitor.tasks.abilities import Drifting


def rule_groups(plans: Sequence[Plan], external_url: str | None = None) -> dict[str, Any]:
    groups = []
    for plan in plans:
        rules = [_of_alert(plan, alert) for alert in plan.alerts] + blind_rules(plan)
        for one in rules if external_url else ():
            one["annotations"] |= _links(f"{external_url}/", plan, one["alert"])
        groups.append({"name": f"model-monitor.{plan.name}", "rules": rules})
    return {"groups": groups}


def _links(root: str, plan: Plan, name: str) -> dict[str, str]:
    """An alert that is no part of an incident links to its model's status page.

    A rule cannot know an incident's id, so it looks up when the latest one opened. That stays the same while the alert
    fires, and a link in an old message still leads to the old incident.
    """
    page = f"{root}?{urlencode({'model': plan.name})}"
    if any(alert.name == name and (alert.pages or alert.describes_incident) for alert in plan.alerts):
        lookup = json.dumps(f"max({latest(series.INCIDENT_OPENED, selector(model=plan.name))})", ensure_ascii=False)
        opened = f'{{{{ with query {lookup} }}}}&opened={{{{ . | first | value | printf "%.0f" }}}}{{{{ end }}}}'
        page = f"{root}incident?{urlencode({'model': plan.name, 'alert': name})}{opened}"
    return {"incident_url": page, "runbook_url": f"{root}runbook#{quote(name)}"}


def _of_alert(plan: Plan, alert: Alert) -> Rule:
    breached = latest(series.ALERT_BREACHED, selector(model=plan.name, alert=alert.name))
    return rule(
        plan,
        alert.name,
        f"max without (instance, pod) ({breached}) == 1",  # so that a new pod starts no new incident
        f"The model's {literal(alert.condition)}.",
        f"{_cause(plan, alert)}In {plan.name}, {literal(alert.condition)}{_scope(alert)}.{_facts(plan, alert)}",
        severity=alert.spec.severity,
        pending_for=alert.spec.pending_for,
        keep_firing_for=alert.spec.keep_firing_for,
    )


def _cause(plan: Plan, alert: Alert) -> str:
    """The template that leads with the incident's cause. As a label, a new sentence would start a new alert."""
    if not (alert.pages and (plan.config.slicings or plan.config.features)):
        return ""
    query = json.dumps(series.INCIDENT_CAUSE.name + selector(model=plan.name))
    return f'{{{{ with query {query} }}}}{{{{ . | sortByLabel "text" | first | label "text" }}}}. {{{{ end }}}}'


def _scope(alert: Alert) -> str:
    """The words that name the alert's segment and window, where it has one of each."""
    words = ""
    if alert.is_detected:
        words = "{{ with $labels.feature }}: {{ . }}{{ end }}" if alert.name == FEATURE_BROKEN else ""
        words += "{{ with $labels.field }} for {{ . }} {{ $labels.segment }}{{ end }}"
    elif alert.spec.per_segment:
        words = " for {{ $labels.field }} {{ $labels.segment }}"
    elif alert.only:
        words = literal(f" for {alert.only.field} {alert.only.value}")
    if len(alert.windows) == 1:
        words += f" in the window {alert.windows[0].label}"
    return words


def _facts(plan: Plan, alert: Alert) -> str:
    """The templates that give the numbers behind a verdict."""
    baseline = literal(f"Baseline ({alert.against.field} {alert.against.value})") if alert.against else "Baseline"
    facts = [
        _fact(alert, series.ALERT_VALUE, "Value", "%.4g"),
        _fact(alert, series.ALERT_BASELINE, baseline, "%.4g"),
        _fact(alert, series.ALERT_SAMPLES, "Samples", "%.0f"),
    ]
    if alert.subject.kind == "drift" and isinstance(plan.task, Drifting) and plan.task.drift_is_bias:
        direction = json.dumps(series.DRIFT_DIRECTION.name + selector(model=plan.name))
        side = "{{ if gt (. | first | value) 0.0 }}lower{{ else }}higher{{ end }}"
        facts.append(f"{{{{ with query {direction} }}}} The model now predicts {side} than it did.{{{{ end }}}}")
    return "".join(facts)


def _fact(alert: Alert, source: Series, title: str, number_format: str) -> str:
    """A template that looks up one number of the verdict, and says nothing if that is absent."""
    labels = ["model", "alert"]
    if alert.spec.per_segment or alert.is_detected:
        labels += ["field", "segment"]
    if alert.name == FEATURE_BROKEN:
        labels.append("feature")
    matchers = ", ".join(f"{label}=%q" for label in labels)
    values = " ".join(f"$labels.{label}" for label in labels)
    lookup = f'printf "{source.name}{{{matchers}}}" {values} | query'
    number = f'{{{{ . | first | value | printf "{number_format}" }}}}'
    return f"{{{{ with {lookup} }}}} {title}: {number}.{{{{ end }}}}"

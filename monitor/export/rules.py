"""The Prometheus rule file. The daemon gives the verdicts; a rule adds `for`, severity and wording."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from monitor import series
from monitor.alerts.alert import Alert
from monitor.config.values import format_duration
from monitor.detect.breaches import FEATURE_BROKEN
from monitor.export.blind_rules import blind_rules, monitor_down
from monitor.export.rule import BRIDGE, DAEMON, MODEL, OWN, SCOPE, Rule, Targets, latest, literal, lookup
from monitor.pipeline.plan import Plan
from monitor.series import Series
from monitor.tasks.abilities import Drifting

GROUP = "model-monitor"

# Follows `OWN`. A label that the alert lacks is matched as empty, so that all pairs never get a segment's numbers.
_VERDICT = (
    '{{ $verdict := printf "%salert=%q,field=%q,segment=%q,feature=%q" '
    "$own $labels.alert $labels.field $labels.segment $labels.feature }}"
)


def rule_groups(
    plans: Sequence[Plan], external_url: str | None = None, targets: Targets | None = None
) -> dict[str, Any]:
    targets = targets or Targets()
    everyone = [plan.name for plan in plans]
    models_of = {monitor_down(everyone, targets): everyone}
    for plan in plans:
        for rule in [_of_alert(plan, alert) for alert in plan.alerts] + blind_rules(plan):
            models_of.setdefault(rule, []).append(plan.name)
    written = [_written(rule, targets.matchers(models), external_url) for rule, models in models_of.items()]
    _tell_apart(written)
    return {"groups": [{"name": GROUP, "rules": written}]}


def _written(rule: Rule, matchers: list[str], external_url: str | None) -> dict[str, Any]:
    links = _links(external_url, rule) if external_url else {}
    return {
        "alert": rule.name,
        "expr": rule.expr.replace(SCOPE, ", ".join(matchers)),
        "for": format_duration(rule.pending_for),
        "keep_firing_for": format_duration(rule.keep_firing_for),
        "labels": {"severity": rule.severity, **dict(rule.labels)},
        "annotations": {"summary": rule.summary, "description": rule.description, **links},
    }


def _tell_apart(written: list[dict[str, Any]]) -> None:
    """promtool takes rules with the same name and labels for duplicates. A comment in a label changes no alert."""
    seen: Counter[tuple[str, ...]] = Counter()
    for rule in written:
        key = rule["alert"], *rule["labels"].values()
        seen[key] += 1
        if seen[key] > 1:
            rule["labels"]["model"] = f"{MODEL}{{{{/* {seen[key]} */}}}}"


def _links(root: str, rule: Rule) -> dict[str, str]:
    """An alert that is no part of an incident links to its model's status page. A model's name needs no escape.

    A rule cannot know an incident's id, so it looks up when the latest one opened. That stays the same while the alert
    fires, and a link in an old message still leads to the old incident.
    """
    model = dict(rule.labels).get("model", MODEL)
    page = f"{root}/?model={model}"
    if rule.is_of_incident:
        query = f"max(last_over_time({series.INCIDENT_OPENED.name}{{%s}}[{BRIDGE}]))"
        opened = lookup(query, "$own", '&opened={{ . | first | value | printf "%.0f" }}')
        page = f"{root}/incident?model={model}&alert={quote(rule.name)}{OWN}{opened}"
    return {"incident_url": page, "runbook_url": f"{root}/runbook#{quote(rule.name)}"}


def _of_alert(plan: Plan, alert: Alert) -> Rule:
    condition = literal(alert.condition)
    return Rule(
        alert.name,
        f"max without ({DAEMON}) ({latest(series.ALERT_BREACHED, alert.name)}) == 1",
        f"The model's {condition}.",
        f"{OWN}{_VERDICT}{_cause(alert)}In {MODEL}, {condition}{_scope(alert)}.{_facts(plan, alert)}",
        severity=alert.spec.severity,
        pending_for=alert.spec.pending_for,
        keep_firing_for=alert.spec.keep_firing_for,
        is_of_incident=alert.pages or alert.describes_incident,
    )


def _cause(alert: Alert) -> str:
    """The template that leads with the incident's cause. As a label, a new sentence would start a new alert."""
    sentence = '{{ . | sortByLabel "text" | first | label "text" }}. '
    return lookup(series.INCIDENT_CAUSE.name + "{%s}", "$own", sentence) if alert.pages else ""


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
        _fact(series.ALERT_VALUE, "Value", "%.4g"),
        _fact(series.ALERT_BASELINE, baseline, "%.4g"),
        _fact(series.ALERT_SAMPLES, "Samples", "%.0f"),
    ]
    if alert.subject.kind == "drift" and isinstance(plan.task, Drifting) and plan.task.drift_is_bias:
        side = "{{ if gt (. | first | value) 0.0 }}lower{{ else }}higher{{ end }}"
        sentence = f" The model now predicts {side} than it did."
        facts.append(lookup(series.DRIFT_DIRECTION.name + "{%s}", "$own", sentence))
    return "".join(facts)


def _fact(source: Series, title: str, number_format: str) -> str:
    """A template that looks up one number of the verdict, and says nothing if that is absent."""
    number = f'{{{{ . | first | value | printf "{number_format}" }}}}'
    return lookup(source.name + "{%s}", "$verdict", f" {title}: {number}.")

"""The Prometheus rule file. The daemon gives the verdicts; a rule adds `for`, severity and wording."""

import json
from collections.abc import Sequence
from typing import Any

from monitor.alerts.resolve import Alert
from monitor.export.blind import blind_rules
from monitor.export.rule import Rule, literal, rule, selector
from monitor.export.source_rules import source_rules
from monitor.pipeline.plan import Plan

BRIDGE = "5m"  # how long a verdict stands without a scrape


def rule_groups(plans: Sequence[Plan]) -> dict[str, Any]:
    groups = [
        {
            "name": f"model-monitor.{plan.name}",
            "rules": [*(_of_alert(plan, one) for one in plan.alerts), *blind_rules(plan), *source_rules(plan)],
        }
        for plan in plans
    ]
    return {"groups": groups}


def _of_alert(plan: Plan, alert: Alert) -> Rule:
    spec, kind = alert.spec, alert.subject.kind
    labels = selector(model=plan.name, alert=alert.name)
    if spec.per_segment:
        where = " for {{ $labels.field }} {{ $labels.segment }}"
    else:
        where = literal(" for {} {}".format(*alert.only)) if alert.only else ""
    usual = "Baseline" if not alert.against else literal("Baseline ({} {})".format(*alert.against))
    facts = _fact(alert, "value", " Value: %.4g.") + _fact(alert, "baseline", " %.4g.", f" {usual}:")
    facts += _fact(alert, "samples", " Samples: %.0f.")
    if len(alert.windows) == 1:
        where += f" in the window {alert.windows[0].label}"
    if kind == "drift" and alert.subject.key == "mpe":
        direction = json.dumps(f"model_drift_direction{selector(model=plan.name)}")
        side = "{{ if gt (. | first | value) 0.0 }}lower{{ else }}higher{{ end }}"
        facts += f"{{{{ with query {direction} }}}} The model now predicts {side} than it did.{{{{ end }}}}"
    return rule(
        plan,
        alert.name,
        # Neither a failed scrape nor a new pod starts a new incident.
        f"max without (instance, pod) (last_over_time(model_alert_breached{labels}[{BRIDGE}])) == 1",
        f"The model's {literal(alert.condition)}.",
        f"In {plan.name}, {literal(alert.condition)}{where}.{facts}",
        spec.severity,
        spec.pending_for,
        spec.keep_firing_for,
    )


def _fact(alert: Alert, series: str, form: str, lead: str = "") -> str:
    """A template that looks up one number of the verdict, and says nothing if that is absent."""
    names = ["model", "alert", *(["field", "segment"] if alert.spec.per_segment else [])]
    query = f"model_alert_{series}{{{', '.join(f'{name}=%q' for name in names)}}}"
    values = " ".join(f"$labels.{name}" for name in names)
    number = f'{{{{ . | first | value | printf "{form}" }}}}'
    return f'{{{{ with printf "{query}" {values} | query }}}}{lead}{number}{{{{ end }}}}'

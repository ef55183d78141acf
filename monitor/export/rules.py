"""The Prometheus rule file. The daemon gives the verdicts; a rule adds `for`, severity and wording."""

from collections.abc import Sequence
from typing import Any

from monitor.alerts.resolve import Alert
from monitor.export.blind import blind_rules
from monitor.export.rule import Rule, rule, selector
from monitor.pipeline.plan import Plan


def rule_groups(plans: Sequence[Plan]) -> dict[str, Any]:
    groups = [
        {
            "name": f"model-monitor.{plan.name}",
            "rules": [*(_of_alert(plan, one) for one in plan.alerts), *blind_rules(plan)],
        }
        for plan in plans
    ]
    return {"groups": groups}


def _of_alert(plan: Plan, alert: Alert) -> Rule:
    spec = alert.spec
    if spec.outside:
        limit = "outside {:g} to {:g}".format(*spec.outside)
    else:
        limit = f"above {spec.above:g}" if spec.above is not None else f"below {spec.below:g}"
    where = " for {{ $labels.field }} {{ $labels.segment }}" if spec.per_segment else ""
    return rule(
        plan,
        alert.name,
        f"model_alert_breached{selector(model=plan.name, alert=alert.name)} == 1",
        f"The model's {alert.choice.metric.name} is {limit}.",
        f"The {alert.choice.metric.name} of {plan.name}{where} is {limit} in the window {alert.window.label}.",
        spec.severity,
        spec.pending_for,
        spec.keep_firing_for,
    )

"""The Prometheus rules that say the monitor cannot see."""

from monitor import series
from monitor.config.values import DAY, MINUTE, format_duration
from monitor.export.rule import Rule, latest, rule, selector
from monitor.health.blind import Condition, conditions_of
from monitor.health.observation import RECENT
from monitor.pipeline.plan import Plan
from monitor.store.folder import RESERVE_BYTES

_HUMANIZED = {"seconds": "{{ $value | humanizeDuration }}", "share": "{{ $value | humanizePercentage }}", None: ""}


def blind_rules(plan: Plan) -> list[Rule]:
    """A rule for each condition that the daemon judges, and those that need what only Prometheus sees or remembers."""
    rules = [_monitor_down(plan), _disk_filling(plan)]
    if plan.config.custom_metrics:
        rules.append(_metric_failing(plan))
    return rules + [_of_condition(plan, condition) for condition in conditions_of(plan.config)]


def _of_condition(plan: Plan, condition: Condition) -> Rule:
    kept = ", ".join(["model", *condition.labels])
    aggregations = {"any": f"max by ({kept})", "all": f"min by ({kept})", "each": "max without (alert)"}
    over_daemons = aggregations[condition.among]
    labels = selector(model=plan.name, alert=condition.alert)
    expr = f"{over_daemons} ({latest(series.BLIND, labels)}) == 1"
    if condition.unit:
        expr = f"{over_daemons} ({latest(series.BLIND_VALUE, labels)}) and {expr}"  # which makes it the `$value`
    own_labels = {name: f"{{{{ $labels.{name} }}}}" for name in condition.labels}
    text = condition.text.format(value=_HUMANIZED[condition.unit], **own_labels)
    return rule(
        plan,
        condition.alert,
        expr,
        condition.summary,
        f"{plan.name}: {text}",
        severity=condition.severity,
        pending_for=condition.pending_for,
        keep_firing_for=condition.keep_firing_for,
    )


def _monitor_down(plan: Plan) -> Rule:
    return rule(
        plan,
        "ModelMonitorDown",
        f"absent({_any_series_of(plan)})",
        "A model's monitor is down.",
        f"Prometheus gets no series for {plan.name}, so none of its alerts can fire.",
        severity="critical",
        keep_firing_for=5 * MINUTE,
    )


def _disk_filling(plan: Plan) -> Rule:
    """Events are refused below `RESERVE_BYTES`. Only a disk that is mostly full is forecast: a new store grows fast."""
    free = series.DISK_FREE.name
    size = series.DISK_SIZE.name
    nearly_full = f"{free} < {4 * RESERVE_BYTES}"
    full_within_a_day = f"{free} < {size} / 4 and predict_linear({free}[6h], {DAY:.0f}) < {RESERVE_BYTES}"
    return rule(
        plan,
        "ModelMonitorDiskFilling",
        f"({nearly_full} or {full_within_a_day}) and on (instance) {_any_series_of(plan)}",
        "A model's monitor is running out of disk.",
        f"The disk that holds {plan.name} has {{{{ $value | humanize1024 }}}}B left, and will soon be full.",
        pending_for=15 * MINUTE,
    )


def _metric_failing(plan: Plan) -> Rule:
    failures = series.METRIC_FAILURES.name + selector(model=plan.name)
    return rule(
        plan,
        "ModelMetricFailing",
        f"sum by (model, metric) (increase({failures}[{format_duration(RECENT)}])) > 0",
        "A model's own metric is failing.",
        f"The metric {{{{ $labels.metric }}}} of {plan.name} raises, or returns nonsense. The monitor's log says how.",
    )


def _any_series_of(plan: Plan) -> str:
    """A series that every daemon of the model exports, once."""
    return series.COUNTERS["predictions"].name + selector(model=plan.name)

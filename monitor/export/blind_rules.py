"""The Prometheus rules that say the monitor cannot see."""

from collections.abc import Sequence

from monitor import series
from monitor.config.values import DAY, MINUTE
from monitor.export.rule import DAEMON, MODEL, SCOPE, Rule, Targets, latest, select
from monitor.health.blind import DISK_FILLING, LOW_DISK_BYTES, conditions_of
from monitor.health.condition import Condition
from monitor.pipeline.plan import Plan
from monitor.store.folder import RESERVE_BYTES

_HUMANIZED = {"seconds": "{{ $value | humanizeDuration }}", "share": "{{ $value | humanizePercentage }}", None: ""}
_HEARTBEAT = series.COUNTERS["predictions"].name  # every daemon exports it, once for each model

# The labels that tell where a model is missing. Others, such as a pod's revision, may change with any rollout.
_DEPLOYMENT = "cluster, namespace, kubernetes_namespace, job, env, environment, stage"
_REMEMBERED = "1d"  # how long a deployment that is gone, with its scrape target, counts as down


def blind_rules(plan: Plan) -> list[Rule]:
    """A rule for each condition that the daemon judges."""
    conditions = conditions_of(plan.config)
    return [_disk_filling(one, plan) if one.alert == DISK_FILLING else _of_condition(one) for one in conditions]


def monitor_down(models: Sequence[str], targets: Targets) -> Rule:
    """`absent` alone would let a live staging hide a dead production, and has no namespace to route by."""
    name = "ModelMonitorDown"
    by_model = f"max by (model, {_DEPLOYMENT})"
    heartbeat = select(_HEARTBEAT, SCOPE)
    firing = select("ALERTS", SCOPE, f'alertname="{name}"')
    own_targets = select("up", 'job=~".*model-monitor.*"', *targets.matchers())

    seen_lately = f"{by_model} (last_over_time({heartbeat}[{_REMEMBERED}]))"
    still_unreachable = f"{by_model} ({firing} and on ({_DEPLOYMENT}) up == 0)"
    lost = f"({seen_lately} or {still_unreachable}) unless {by_model} ({heartbeat})"
    never_reached = f"max by ({_DEPLOYMENT}) ({own_targets}) == 0"
    nowhere = " or ".join(f"absent({select(_HEARTBEAT, *targets.matchers([model]))})" for model in models)
    return Rule(
        name,
        f"{lost} or on ({_DEPLOYMENT}) {never_reached} or on (model) ({nowhere})",
        "A model's monitor is down.",
        'Prometheus gets no series for {{ or $labels.model "this monitor" }}, so none of its alerts can fire.',
        severity="critical",
        keep_firing_for=5 * MINUTE,
        labels=(("namespace", f'{{{{ or $labels.namespace "{targets.namespace}" }}}}'),) if targets.namespace else (),
    )


def _of_condition(condition: Condition) -> Rule:
    over_all = f"without (alert, {DAEMON})"
    aggregations = {"any": f"max {over_all}", "all": f"min {over_all}", "each": "max without (alert)"}
    over_daemons = aggregations[condition.among]
    expr = f"{over_daemons} ({latest(series.BLIND, condition.alert)}) == 1"
    if condition.unit:
        expr = f"{over_daemons} ({latest(series.BLIND_VALUE, condition.alert)}) and {expr}"  # which makes it `$value`
    own_labels = {name: f"{{{{ $labels.{name} }}}}" for name in condition.labels}
    text = condition.text.format(value=_HUMANIZED[condition.unit], **own_labels)
    return Rule(
        condition.alert,
        expr,
        condition.summary,
        f"{MODEL}: {text}",
        severity=condition.severity,
        pending_for=condition.pending_for,
        keep_firing_for=condition.keep_firing_for,
    )


def _disk_filling(condition: Condition, plan: Plan) -> Rule:
    """Prometheus remembers the free space, so this rule adds a forecast to the daemon's condition.

    Events are refused below `RESERVE_BYTES`. Only a disk that is mostly full is forecast: a new store grows fast.
    Each model has its own rule, since PromQL cannot pair a fleet's many disks with its many models.
    """
    free = series.DISK_FREE.name
    size = series.DISK_SIZE.name
    nearly_full = f"{free} < {LOW_DISK_BYTES}"
    full_within_a_day = f"{free} < {size} / 4 and predict_linear({free}[6h], {DAY:.0f}) < {RESERVE_BYTES}"
    return Rule(
        condition.alert,
        f"({nearly_full} or {full_within_a_day}) and ignoring (model, replica) {select(_HEARTBEAT, SCOPE)}",
        condition.summary,
        f"The disk that holds {plan.name} has {{{{ $value | humanize1024 }}}}B left, and will soon be full.",
        pending_for=condition.pending_for,
        labels=(("model", plan.name),),
    )

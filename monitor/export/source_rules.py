"""The rules that say a source or a fleet delivers only part of the events."""

from monitor.config.values import MINUTE
from monitor.export.rule import Rule, rule, selector
from monitor.pipeline.plan import Plan


def source_rules(plan: Plan) -> list[Rule]:
    name, model = plan.name, selector(model=plan.name)
    fleet = rule(
        plan,
        "ModelFleetIncomplete",
        f"min by (model) (model_monitor_replica_up{model}) == 0"
        f" or max by (model) (model_monitor_missing_partitions{model}) > 0",
        "A model's fleet-wide values lack a replica or a partition.",
        f"The merger of {name} lacks a replica or a partition. Its status page says which, and why.",
        pending=10 * MINUTE,
    )
    down = rule(
        plan,
        "ModelSourceDown",
        f"min by (model) (model_monitor_source_up{model}) == 0",
        "A model's monitor cannot read its source.",
        f"The monitor of {name} cannot read its topics or files. Its status page and its log say why.",
        "critical",
    )
    behind = rule(
        plan,
        "ModelSourceBehind",
        f"max by (model) (model_monitor_source_lag_seconds{model} and model_monitor_source_up{model} == 1) > 300",
        "A model's monitor is behind its source.",
        f"The monitor of {name} has not caught up with its source for {{{{ $value | humanizeDuration }}}}.",
        pending=10 * MINUTE,
    )
    misconfigured = rule(
        plan,
        "ModelSourceMisconfigured",
        f"max by (model, cause) (model_monitor_kafka_misconfigured{model}) == 1",
        "A model's Kafka set-up loses pairs.",
        f"The topics of {name} have the fault {{{{ $labels.cause }}}}. Its status page and its log say what to change.",
    )
    return [fleet, *([down, behind] if plan.config.sources else []), *([misconfigured] if plan.config.kafka else [])]

"""The rules that say the monitor cannot see, so that its silence is never taken for health."""

from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.config.values import DAY, HOUR, MINUTE, format_duration
from monitor.export.rule import Rule, rule, selector
from monitor.pipeline.plan import Plan
from monitor.store.folder import RESERVE_BYTES

# A model that runs once a day, give or take an hour, is not silent.
USUAL_SILENCE = DAY + HOUR

# The status page warns by these too. A share counts once it rests on enough events.
RECENT = 15 * MINUTE
LEAKED_SHARE = 0.01
REJECTED_SHARE, FEWEST_REJECTED = 0.01, 5
LOST_SHARE, FEWEST_FOR_LOST = 0.5, 10  # of outcomes that find no prediction, and of pairs that are too old


class Patience(NamedTuple):
    """How long each may stay away, in seconds."""

    prediction: float
    outcome: float
    first_outcome: float


def patience(model: ModelConfig) -> Patience:
    """The first outcomes may take all of `max_delay`."""
    silence = model.max_silence
    first_outcome = silence.outcomes or max(model.max_delay, USUAL_SILENCE)
    return Patience(silence.predictions or USUAL_SILENCE, silence.outcomes or USUAL_SILENCE, first_outcome)


def blind_rules(plan: Plan) -> list[Rule]:
    name, model, span = plan.name, selector(model=plan.name), format_duration(RECENT)

    def recent(counter: str) -> str:
        return f"sum by (model) (increase(model_{counter}_total{model}[{span}]))"

    def since(event: str, which: str = "max") -> str:
        return f"time() - {which} by (model) (model_{event}_timestamp_seconds{model})"

    def never(half: str) -> str:
        return f"unless on (model) model_last_{half}_timestamp_seconds{model}"

    no_predictions, no_outcomes, no_first_outcome = patience(plan.config)
    rejected = recent("rejected_events")
    free = "model_monitor_disk_free_bytes"
    started = f"time() - min by (model) (model_monitor_start_timestamp_seconds{model})"
    orphans = f"(sum by (model) (delta(model_pending_outcomes{model}[{span}])) + {recent('expired_outcomes')})"
    own_metrics = rule(
        plan,
        "ModelMetricFailing",
        f"sum by (model, metric) (increase(model_metric_failures_total{model}[{span}])) > 0",
        "A model's own metric is failing.",
        f"The metric {{{{ $labels.metric }}}} of {name} raises, or returns nonsense. The monitor's log says how.",
    )
    return [
        rule(
            plan,
            "ModelMonitorDown",
            f"absent(model_predictions_total{model})",
            "A model's monitor is down.",
            f"Prometheus gets no series for {name}, so none of its alerts can fire.",
            "critical",
            keep=5 * MINUTE,
        ),
        rule(
            plan,
            "ModelMonitorCannotStore",
            f"model_monitor_storage_ok{model} == 0",
            "A model's monitor cannot store events.",
            f"The monitor of {name} cannot write to its data folder. See its log, and whether the disk is full.",
            "critical",
            pending=2 * MINUTE,
        ),
        rule(
            plan,
            "ModelMonitorDiskFilling",
            f"({free} < {4 * RESERVE_BYTES} or {free} < model_monitor_disk_size_bytes / 4"
            f" and predict_linear({free}[6h], {DAY:.0f}) < {RESERVE_BYTES})"
            f" and on (instance) model_predictions_total{model}",
            "A model's monitor is running out of disk.",
            f"The disk that holds {name} has {{{{ $value | humanize1024 }}}}B left, and will soon be full.",
            pending=15 * MINUTE,
        ),
        rule(
            plan,
            "ModelPredictionsStopped",
            f"{since('last_prediction')} > {no_predictions:.0f}"
            f" or ({started} > {no_predictions:.0f} {never('prediction')})",
            "A model's predictions have stopped arriving.",
            f"No prediction of {name} has arrived for {{{{ $value | humanizeDuration }}}}.",
            pending=0,
            keep=5 * MINUTE,
        ),
        rule(
            plan,
            "ModelOutcomesStopped",
            f"{since('last_outcome')} > {no_outcomes:.0f}"
            f" or ({since('first_prediction', 'min')} > {no_first_outcome:.0f} {never('outcome')})",
            "A model's outcomes have stopped arriving.",
            f"No real outcome for {name} has arrived for {{{{ $value | humanizeDuration }}}}.",
            pending=0,
            keep=5 * MINUTE,
        ),
        rule(
            plan,
            "ModelEventsRejected",
            f"{rejected} / ({rejected} + {recent('predictions')} + {recent('outcomes')}) > {REJECTED_SHARE}"
            f" and {rejected} >= {FEWEST_REJECTED}",
            "A model's events are being rejected.",
            f"{{{{ $value | humanizePercentage }}}} of the events for {name} were rejected in the last 15 minutes.",
        ),
        rule(
            plan,
            "ModelOutcomesUnmatched",
            f"{orphans} / {recent('outcomes')} > {LOST_SHARE} and {recent('outcomes')} >= {FEWEST_FOR_LOST}",
            "A model's outcomes find no prediction.",
            f"{{{{ $value | humanizePercentage }}}} of the latest outcomes for {name} found no prediction.",
            pending=10 * MINUTE,
        ),
        rule(
            plan,
            "ModelPairsTooOld",
            f"{recent('late_pairs')} / {recent('pairs')} > {LOST_SHARE} and {recent('pairs')} >= {FEWEST_FOR_LOST}",
            "A model's pairs arrive too old for its time windows.",
            f"{{{{ $value | humanizePercentage }}}} of the latest pairs of {name} were too old for every time window.",
            pending=10 * MINUTE,
        ),
        rule(
            plan,
            "ModelOutcomeLeakage",
            f"{recent('leakage')} / {recent('pairs')} > {LEAKED_SHARE}",
            "A model's outcomes are stamped earlier than their predictions.",
            f"In {{{{ $value | humanizePercentage }}}} of the latest pairs of {name}, the outcome came first. "
            "The model may have seen it, or a clock is wrong.",
        ),
        *([own_metrics] if plan.config.custom_metrics else []),
    ]

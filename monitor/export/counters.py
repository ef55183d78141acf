"""The series that account for every event, by the name under which the join counts them."""

from typing import NamedTuple


class Series(NamedTuple):
    name: str
    help: str


COUNTERS = {
    "predictions": Series("model_predictions_total", "Predictions taken in, without duplicates and conflicts."),
    "outcomes": Series("model_outcomes_total", "Real outcomes taken in, corrections included."),
    "pairs": Series("model_pairs_total", "Pairs formed from a prediction and its outcome."),
    "duplicates": Series("model_duplicates_total", "Halves that had been received before, and changed nothing."),
    "corrections": Series("model_corrections_total", "Outcomes that replaced an earlier one, or a default."),
    "conflicts": Series("model_conflicts_total", "Different predictions for a known id, dropped for the first."),
    "stale": Series("model_stale_outcomes_total", "Outcomes dropped because one stamped later was already there."),
    "excess": Series("model_excess_halves_total", "Variants or outcomes dropped past the limit of 1,000 for one id."),
    "defaulted": Series("model_defaulted_outcomes_total", "Pairs that settled with default_outcome."),
    "expired_predictions": Series("model_expired_predictions_total", "Predictions with no outcome within max_delay."),
    "expired_outcomes": Series("model_expired_outcomes_total", "Outcomes with no prediction within max_delay."),
    "leaks": Series("model_leakage_total", "Pairs whose outcome is stamped earlier than their prediction."),
    "late_pairs": Series("model_late_pairs_total", "Pairs that were too old for every time window when they formed."),
}

GAUGES = {
    "pending_predictions": Series("model_pending_predictions", "Predictions that wait for an outcome, or to settle."),
    "pending_outcomes": Series("model_pending_outcomes", "Outcomes that wait for a prediction."),
}

TIMES = {
    "first_prediction": Series("model_first_prediction_timestamp_seconds", "When the first prediction arrived."),
    "last_prediction": Series("model_last_prediction_timestamp_seconds", "When the latest prediction arrived."),
    "last_outcome": Series("model_last_outcome_timestamp_seconds", "When the latest real outcome arrived."),
}

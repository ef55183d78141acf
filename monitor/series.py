"""The name and help of every Prometheus series. The exporter, the rules and the dashboard all take them from here."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple


class Series(NamedTuple):
    """A series' name and help. It is a counter if its name ends in `_total`."""

    name: str
    help: str


# Windows

SAMPLES = Series("model_samples", "Pairs in the window.")
EXCLUDED_SAMPLES = Series("model_excluded_samples", "Pairs in the window that a guard left out of the metric.")
METRIC_FAILURES = Series(
    "model_metric_failures_total", "Calls of a user's own metric that raised or returned nonsense."
)

# The lines that are drawn beside a metric's value, by the suffix of their series.
Companion = Literal["lower", "upper", "baseline", "estimated"]
_COMPANIONS: dict[Companion, str] = {
    "lower": "The lower end of the 95% interval of {}.",
    "upper": "The upper end of the 95% interval of {}.",
    "baseline": "What {} was in the baseline.",
    "estimated": "What {} should come to, from predictions without their outcomes.",
}


def of_metric(name: str, help: str) -> Series:
    """The series of a metric over all pairs."""
    return Series(f"model_{name}", help)


def companion(series: Series, which: Companion) -> Series:
    return Series(f"{series.name}_{which}", _COMPANIONS[which].format(series.name))


def by_segment(series: Series) -> Series:
    """The series' counterpart for each segment. It has a name of its own, so that no total hides among the slices."""
    return Series(series.name.replace("model_", "model_segment_", 1), series.help)


# Verdicts

ALERT_BREACHED = Series("model_alert_breached", "1 while the alert's condition holds.")
ALERT_EVALUABLE = Series("model_alert_evaluable", "0 while too little data keeps the last verdict in place.")
ALERT_VALUE = Series("model_alert_value", "The value that the verdict rests on.")
ALERT_BASELINE = Series("model_alert_baseline", "The baseline that the value was compared with.")
ALERT_SAMPLES = Series("model_alert_samples", "The samples that the value rests on.")
INCIDENT_OPEN = Series("model_incident_open", "1 while any alert above `info` is breached.")
INCIDENT_CAUSE = Series("model_incident_cause", "1, with the first cause of the open incident as its `text`.")
INCIDENT_OPENED = Series("model_incident_opened_timestamp_seconds", "When the latest incident opened.")

STATE = Series("model_monitor_state", "1 for the state that the model is in, and 0 for the others.")
BLIND = Series("model_monitor_blind", "1 while the condition of this alert for a blind monitor holds.")
BLIND_VALUE = Series("model_monitor_blind_value", "The seconds or the share that the condition is judged on.")

# Canaries and variants against their control

COMPARISON_DIFFERENCE = Series("model_comparison_difference", "The segment's metric minus that of its control.")
COMPARISON_LOWER = Series("model_comparison_lower", "The lower end of that difference's anytime-valid 95% interval.")
COMPARISON_UPPER = Series("model_comparison_upper", "The upper end of that difference's anytime-valid 95% interval.")
COMPARISON_SAMPLES = Series("model_comparison_samples", "The segment's pairs that were matched with the control's.")
COMPARISON_VERDICT = Series("model_comparison_verdict", "1 for the comparison's verdict, and 0 for the others.")

# The baseline, and drift from it

BASELINE_READY = Series("model_baseline_ready", "0 while the baseline is being learned.")
BASELINE_SAMPLES = Series("model_baseline_samples", "Pairs in the baseline so far.")
FEATURE_PSI = Series("model_feature_psi", "Population stability index of the feature.")
FEATURE_MISSING = Series("model_feature_missing_ratio", "Share of predictions that lack the feature.")
PREDICTION_PSI = Series("model_prediction_psi", "Population stability index of the predictions.")
PREDICTION_SAMPLES = Series("model_prediction_samples", "Predictions in the window.")
DRIFT_CHANGES = Series("model_drift_changes_total", "Changes detected in the signal.")
DRIFT_LAST_CHANGE = Series("model_drift_last_change_timestamp_seconds", "When the last change was detected.")
DRIFT_LEVEL = Series("model_drift_level", "The signal's mean since its last change.")
DRIFT_DIRECTION = Series(
    "model_drift_direction",
    "1 if the last change was a rise (for mpe, the model predicts lower), -1 if a fall, 0 if none.",
)

# The join. The keys are those of a report's `counts` and `times`.

COUNTERS = {
    "predictions": Series("model_predictions_total", "Predictions taken in, without duplicates and conflicts."),
    "outcomes": Series("model_outcomes_total", "Real outcomes taken in, corrections included."),
    "pairs": Series("model_pairs_total", "Pairs formed from a prediction and its outcome."),
    "withdrawn": Series("model_withdrawn_pairs_total", "Pairs undone, since their outcome was another prediction's."),
    "duplicates": Series("model_duplicates_total", "Predictions and outcomes that had been received before."),
    "corrections": Series("model_corrections_total", "Outcomes that replaced an earlier one, or a default."),
    "conflicts": Series("model_conflicts_total", "Predictions dropped for another with their id and their time."),
    "stale": Series("model_stale_outcomes_total", "Outcomes dropped because one stamped later was already there."),
    "excess": Series("model_excess_halves_total", "Predictions or outcomes dropped past the limit for one id."),
    "set_aside": Series("model_set_aside_events_total", "Accepted events that could not be processed."),
    "defaulted": Series("model_defaulted_outcomes_total", "Pairs that settled with default_outcome."),
    "censored": Series("model_censored_total", "Predictions whose own decision keeps their outcome from being seen."),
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
OUTCOME_DELAY = Series("model_outcome_delay_seconds", "Time from a prediction to its first real outcome.")
REJECTED = Series("model_rejected_events_total", "Rows rejected.")

# The daemon

BUILD_INFO = Series("model_monitor_build_info", "The version that runs.")
STARTED = Series("model_monitor_start_timestamp_seconds", "When the daemon started.")
RELOAD_OK = Series("model_monitor_config_last_reload_successful", "0 if the last reload failed.")
RELOADED = Series("model_monitor_config_last_reload_success_timestamp_seconds", "When the config was loaded.")
REFUSED_REQUESTS = Series("model_monitor_refused_requests_total", "Requests refused as a whole.")
DISK_FREE = Series("model_monitor_disk_free_bytes", "Free space on the data folder's disk.")
DISK_SIZE = Series("model_monitor_disk_size_bytes", "Size of the data folder's disk.")
UNPROCESSED = Series("model_monitor_unprocessed_events", "Accepted events that this scrape lacks.")
STORAGE_OK = Series("model_monitor_storage_ok", "0 while events cannot be stored or joined.")
DELIVERIES = {
    "sent": Series("model_monitor_notifications_total", "Messages that a receiver has taken."),
    "failed": Series("model_monitor_notifications_failed_total", "Attempts to send a message that failed."),
    "dropped": Series("model_monitor_notifications_dropped_total", "Messages given up after waiting too long."),
}
NOTIFICATIONS_WAITING = Series("model_monitor_notifications_waiting", "Messages that wait for a receiver.")

# Sources and fleets

REBUILDING = Series("model_monitor_rebuilding", "1 while the windows lack events that the source has yet to read.")
SOURCE_UP = Series("model_monitor_source_up", "0 while the model's source cannot be read.")
SOURCE_LAG = Series("model_monitor_source_lag_seconds", "How long ago the source was last known to be read in full.")
FOLLOWED_FILES = Series("model_monitor_followed_files", "Files that match the model's patterns.")
FILE_LAG = Series("model_monitor_file_lag_bytes", "Bytes in those files that have not been read.")
FILE_GAPS = Series("model_monitor_file_gaps_total", "Files that went out of reach before they were read to their end.")
LOST_LINES = Series("model_monitor_lost_lines_total", "Their unread lines, as far as those could be counted.")
KAFKA_PARTITIONS = Series("model_monitor_kafka_partitions", "Partitions that this replica holds.")
KAFKA_LAG = Series("model_monitor_kafka_lag_messages", "Messages in those partitions that have not been read.")
KAFKA_MISCONFIGURED = Series("model_monitor_kafka_misconfigured", "1 for a set-up that breaks the join.")
REPLICA_UP = Series("model_monitor_replica_up", "0 while a replica's aggregates are missing from the fleet's values.")
MISSING_PARTITIONS = Series("model_monitor_missing_partitions", "Kafka partitions that no replica holds.")

# Collected from this module, so that a new series is guarded from custom metrics as soon as it is defined above.
_FIXED = {
    one.name
    for one in (*globals().values(), *COUNTERS.values(), *GAUGES.values(), *TIMES.values(), *DELIVERIES.values())
    if isinstance(one, Series)
}

# Kept free for the series of later versions, and for the suffixes to which Prometheus gives a meaning.
_RESERVED_PREFIX = re.compile(r"(segment|monitor|alert|pending|excluded|outcome_delay|drift|change)_")
_RESERVED_SUFFIX = re.compile(rf"_({'|'.join(_COMPANIONS)}|total|samples|timestamp_seconds|bucket|sum|count|created)$")


def collision(custom_metric: str, built_in_metrics: Iterable[str]) -> str | None:
    """Why a custom metric cannot have this name, or None if its series can be those of no other."""
    taken = _FIXED.union(*map(_names_of, built_in_metrics))
    for name in _names_of(custom_metric):
        if name in taken:
            return f"{name} is a built-in series"
    reserved = _RESERVED_PREFIX.match(custom_metric) or _RESERVED_SUFFIX.search(custom_metric)
    if reserved:
        return f"`{reserved[0]}` is kept for built-in series"
    if custom_metric == "segment":  # its model_segment_lower would also be the segments of a metric called `lower`
        return "`segment` is kept for built-in series"
    return None


def _names_of(metric: str) -> list[str]:
    """Every series that a metric may export."""
    value = of_metric(metric, "")
    overall = [value, *(companion(value, which) for which in _COMPANIONS)]
    per_segment = [by_segment(value), by_segment(companion(value, "baseline"))]
    return [one.name for one in overall + per_segment]

"""The series about the baseline, and about what has moved away from it."""

from monitor.export.families import Families
from monitor.pipeline.report import Report


def add_drift(families: Families, report: Report) -> None:
    add, model = families.add, {"model": report.plan.name}
    add("model_baseline_ready", "0 while the baseline is being learned.", report.baseline_ready, model)
    add("model_baseline_samples", "Pairs in the baseline so far.", report.baseline_samples, model)
    for drift in report.drift:
        labels = model | {"window": drift.window}
        if drift.feature:
            labels["feature"] = drift.feature
            add("model_feature_psi", "Population stability index of the feature.", drift.psi, labels)
            add("model_feature_missing_ratio", "Share of predictions that lack the feature.", drift.missing, labels)
        else:
            add("model_prediction_psi", "Population stability index of the predictions.", drift.psi, labels)
            add("model_prediction_samples", "Predictions in the window.", drift.samples, labels)
    if change := report.change:
        labels = model | {"signal": change.signal}
        add("model_drift_changes_total", "Changes detected in the signal.", change.count, labels)
        add("model_drift_last_change_timestamp_seconds", "When the last change was detected.", change.at, labels)
        add("model_drift_level", "The signal's mean since its last change.", change.level, labels)
        help = "1 if the last change was a rise (for mpe, the model predicts lower), -1 if a fall, 0 if none."
        add("model_drift_direction", help, change.direction, labels)

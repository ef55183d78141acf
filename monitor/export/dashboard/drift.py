"""What has moved away from the baseline."""

from collections.abc import Sequence

from monitor.baseline import changes
from monitor.baseline.bins import PREDICTIONS, watched
from monitor.export.dashboard.panels import Json, Query, lines, timeline
from monitor.export.dashboard.queries import WINDOW, series
from monitor.pipeline.plan import Plan

_PSI = "Population stability index against the baseline. It needs no outcomes. Above 0.2 is a clear shift."
_DIRECTIONS = [("Fell", "blue"), ("No change", "green"), ("Rose", "orange")]


def drift_panels(plans: Sequence[Plan]) -> list[Json]:
    def each(name: str, label: str, *matchers: str) -> Query:
        return Query(f"max by (model, {label}) ({series(name, *matchers)})", f"{{{{model}}}} {{{{{label}}}}}")

    panels = []
    if any(plan.config.task in changes.TASKS for plan in plans):
        direction = each("model_drift_direction", "signal")
        about = "The last change that the detector found. A rise of mpe means that the model now predicts lower."
        panels.append(timeline("Changes", about, Query(f"1 + {direction.expr}", direction.legend), _DIRECTIONS))
    if any(PREDICTIONS in watched(plan.config) for plan in plans):
        query = Query(f"max by (model) ({series('model_prediction_psi', WINDOW)})", "{{model}}")
        panels.append(lines("Drift of predictions", _PSI, "none", [query]))
    if any(plan.config.features for plan in plans):
        panels.append(lines("Drift of features", _PSI, "none", [each("model_feature_psi", "feature", WINDOW)]))
        about, missing = "Share of predictions that lack the feature.", "model_feature_missing_ratio"
        panels.append(lines("Missing features", about, "percentunit", [each(missing, "feature", WINDOW)]))
    learning = Query(f"min by (model) ({series('model_baseline_ready')})", "{{model}}")
    about = "Until its baseline is ready, a model has no drift, no estimates and no verdict from `worse_by`."
    return [*panels, timeline("Baseline", about, learning, [("Learning", "yellow"), ("Ready", "green")])]

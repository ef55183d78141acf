"""The panels on what has moved away from the baseline."""

from collections.abc import Sequence

from monitor import series
from monitor.baseline.bins import PREDICTIONS, watched
from monitor.export.dashboard.panels import Json, Query, lines, timeline
from monitor.export.dashboard.queries import WINDOW, picked
from monitor.pipeline.plan import Plan
from monitor.series import Series
from monitor.tasks.abilities import Drifting

_PSI = "Population stability index against the baseline. It needs no outcomes. Above 0.2 is a clear shift."
_DIRECTIONS = [("Fell", "blue"), ("No change", "green"), ("Rose", "orange")]


def drift_panels(plans: Sequence[Plan]) -> list[Json]:
    panels = []
    if any(isinstance(plan.task, Drifting) for plan in plans):
        panels.append(_changes())
    if any(PREDICTIONS in watched(plan.config) for plan in plans):
        query = Query(f"max by (model) ({picked(series.PREDICTION_PSI, WINDOW)})", "{{model}}")
        panels.append(lines("Drift of predictions", _PSI, "none", [query]))
    for metric in {one.key: one.metric for plan in plans for one in plan.of_predictions}.values():
        source = series.of_metric(metric.name, metric.help)
        query = Query(f"avg by (model) ({picked(source, WINDOW)})", "{{model}}")
        panels.append(lines(metric.name.replace("_", " ").capitalize(), metric.help, "percentunit", [query]))
    if any(plan.config.features for plan in plans):
        missing = series.FEATURE_MISSING
        panels.append(lines("Drift of features", _PSI, "none", [_by_feature(series.FEATURE_PSI)]))
        panels.append(lines("Missing features", missing.help, "percentunit", [_by_feature(missing)]))
    return [*panels, _baseline()]


def _by_feature(source: Series) -> Query:
    return Query(f"max by (model, feature) ({picked(source, WINDOW)})", "{{model}} {{feature}}")


def _changes() -> Json:
    query = Query(f"1 + max by (model, signal) ({picked(series.DRIFT_DIRECTION)})", "{{model}} {{signal}}")
    about = "The last change that the detector found. A rise of mpe means that the model now predicts lower."
    return timeline("Changes", about, query, _DIRECTIONS)


def _baseline() -> Json:
    query = Query(f"min by (model) ({picked(series.BASELINE_READY)})", "{{model}}")
    about = "Until its baseline is ready, a model has no drift, no estimates and no verdict from `worse_by`."
    return timeline("Baseline", about, query, [("Learning", "yellow"), ("Ready", "green")])

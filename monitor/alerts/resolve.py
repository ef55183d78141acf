"""Checks a model's alerts against its metrics, windows and segments."""

from collections.abc import Collection
from dataclasses import replace

from monitor.alerts.alert import Alert, Subject
from monitor.alerts.defaults import camel_case, detector_alerts, window_alerts
from monitor.baseline.bins import PREDICTIONS, histogram, missing_ratio, watched
from monitor.baseline.estimates import can_estimate
from monitor.config import ModelConfig
from monitor.config.alerts import DEFAULT, AlertSpec
from monitor.config.tasks import MetricSpec
from monitor.config.windows import Window
from monitor.decode.spelling import spelling
from monitor.errors import SettingError, suggest
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.registry import SHARE, Metric
from monitor.tasks import Task
from monitor.tasks.abilities import Drifting
from monitor.windows.segments import Segment, segment_of

Place = tuple[str | int, ...]


def resolve_alerts(task: Task, listed: list[ConfiguredMetric]) -> list[Alert]:
    """The model's alerts. Default ones are chosen from its `listed` metrics."""
    model = task.model
    find_segment(model, model.baseline.segment, "baseline", "segment")  # even if no alert needs it
    alerts: dict[str, Alert] = {}
    spelled = {window: window for window in model.windows}  # `60m` and `1h` are equal, and the first spelling stands
    for position, entry in enumerate((DEFAULT,) if model.alerts is None else model.alerts):
        place = "alerts", position
        if isinstance(entry, AlertSpec):
            new = [_resolve(task, entry, spelled, place)]
        else:
            new = detector_alerts(task)
            for spec, describes_incident in window_alerts(task, listed):
                new.append(replace(_resolve(task, spec, spelled, place), describes_incident=describes_incident))
        for alert in new:
            if alert.name in alerts:
                raise SettingError(f"another alert is called {alert.name}; give each its own `name`", *place)
            alerts[alert.name] = alert
    return list(alerts.values())


def _resolve(task: Task, spec: AlertSpec, spelled: dict[Window, Window], place: Place) -> Alert:
    model = task.model
    subject = _subject(task, spec.metric, (*place, "metric"))
    _check(model, spec, subject, place)
    windows = tuple(spelled.setdefault(window, window) for window in _windows(model, spec, subject))
    only = find_segment(model, spec.where, *place, "where")
    control = find_segment(model, model.baseline.segment, "baseline", "segment")
    against = control if spec.worse_by and subject.kind in ("metric", "estimate") else None
    if only and only == against:
        raise SettingError("is the baseline itself, so it can never be worse", *place, "where")
    slicing = _slicing(model, spec, against, (*place, "per_segment"))
    return Alert(spec.name or _name(spec, subject, windows), spec, subject, windows, only, against, slicing)


def _slicing(model: ModelConfig, spec: AlertSpec, against: Segment | None, place: Place) -> str:
    if isinstance(spec.per_segment, bool):
        return ""
    found = ",".join(_find_slicing(model, spec.per_segment, place))
    if against and against.field != found:
        raise SettingError(f"the baseline is a segment of {against.field}, so `worse_by` compares only those", *place)
    return found


def find_segment(model: ModelConfig, values: dict[str, str], *place: str | int) -> Segment | None:
    if not values:
        return None
    fields = _find_slicing(model, values, place)
    return segment_of(fields, [spelling(values[name]) for name in fields])


def _find_slicing(model: ModelConfig, names: Collection[str], place: Place) -> tuple[str, ...]:
    for fields in model.slicings:
        if set(fields) == set(names):
            return fields
    raise SettingError(f"add [{', '.join(names)}] to the model's `segments` first", *place)


def _missing_share(model: ModelConfig, feature: str) -> ConfiguredMetric:
    accumulators = (histogram(model, feature),)
    metric = Metric(
        name="feature_missing_ratio",
        help="Share of predictions that lack the feature.",
        formula="missing / all",
        unit="ratio",
        better="lower",
        range=SHARE,
        needs=lambda _: accumulators,
        value=missing_ratio,
    )
    return ConfiguredMetric(f"{metric.name}{{feature={feature}}}", metric, {}, {"feature": feature}, accumulators)


def _windows(model: ModelConfig, spec: AlertSpec, subject: Subject) -> tuple[Window, ...]:
    if subject.kind == "drift":
        return ()
    if spec.window:
        return (spec.window,)
    return model.windows if spec.worse_by else model.windows[:1]


def _subject(task: Task, spec: MetricSpec, place: Place) -> Subject:
    model = task.model
    if spec.name == "drift" and isinstance(task, Drifting):
        return Subject("drift", task.drift_subject)
    if spec.name == "prediction_psi" and PREDICTIONS in watched(model):
        return Subject("psi", spec.name)
    if spec.name in ("feature_psi", "feature_missing_ratio"):
        if spec.parameters.keys() != {"feature"}:
            raise SettingError(f"name the feature, as in {{{spec.name}: {{feature: age}}}}", *place)
        feature = str(spec.parameters["feature"])
        if feature not in model.features:
            hint = suggest(feature, model.features) if model.features else "it has none"
            raise SettingError(f"{feature!r} is not in the model's `features`; {hint}", *place)
        key = f"{spec.name}{{feature={feature}}}"
        if spec.name == "feature_psi":
            return Subject("psi", key, feature=feature)
        return Subject("prediction", key, _missing_share(model, feature), feature)
    for configured in task.of_predictions():
        if spec.name == configured.key and not spec.parameters:
            return Subject("prediction", configured.key, configured)
    name = spec.name.removesuffix("_estimated")
    configured = task.configure(spec.model_copy(update={"name": name}), *place)
    if not task.can_know(name):
        known = ", ".join(task.censorable_metrics or ())
        raise SettingError(f"{name} cannot be known where `fields.censored` hides outcomes; these can: {known}", *place)
    if configured.metric.labels:
        picked = ", ".join(f"{label}: NAME" for label in configured.metric.labels)
        raise SettingError(f"has a series per class; pick one, as in {{{name}: {{{picked}}}}}", *place)
    if name == spec.name:
        return Subject("metric", configured.key, configured)
    if not can_estimate(task, configured):
        raise SettingError(f"{name} of a {model.task} model cannot be estimated without outcomes", *place)
    return Subject("estimate", configured.key.replace(name, spec.name, 1), configured)


def _check(model: ModelConfig, spec: AlertSpec, subject: Subject, place: Place) -> None:
    if spec.per_segment and not model.slicings:
        raise SettingError("the model has no `segments`", *place, "per_segment")
    better = subject.configured.metric.better if subject.configured else "zero"
    if spec.worse_by and better == "none":
        raise SettingError(f"{subject.key} has no bad direction; use `above` or `below`", *place, "worse_by")
    if spec.worse_by and spec.worse_by.relative and better == "zero":
        cause = f"{subject.key} is near 0 when all is well, so give an amount such as {spec.worse_by.amount:g}"
        raise SettingError(cause, *place, "worse_by")


def _name(spec: AlertSpec, subject: Subject, windows: tuple[Window, ...]) -> str:
    """The name of an alert that the config gives none, such as ModelRmseWorse."""
    if subject.kind == "drift":
        condition = "Drift"
    elif spec.worse_by:
        condition = "Worse"
    elif spec.outside:
        condition = "Outside"
    else:
        condition = "High" if spec.above is not None else "Low"
    window = windows[0].label if windows and (spec.window or not spec.worse_by) else ""
    scope = " ".join(spec.where.values())
    if spec.per_segment:
        scope = "per segment" if spec.per_segment is True else f"per {' '.join(spec.per_segment)}"
    return camel_case(f"model {subject.key} {condition} {window} {scope}")

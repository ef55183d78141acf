"""The alerts of a model whose config has no `alerts` key, or lists `default` under it."""

import re
import unicodedata
from typing import Any

from monitor.alerts.alert import Alert, Kind, Subject
from monitor.baseline.bins import PREDICTIONS, watched
from monitor.config import ModelConfig
from monitor.config.alerts import AlertSpec
from monitor.config.tasks import MetricSpec
from monitor.detect.breaches import CANARY_WORSE, COHORTS_WORSE, FEATURE_BROKEN, MUCH_WORSE, PREDICTIONS_BROKEN, WORSE
from monitor.detect.cohorts.detector import has_cohorts
from monitor.metrics.configured import ConfiguredMetric
from monitor.tasks import Task
from monitor.tasks.abilities import Drifting

PSI_MARGIN = 0.2  # the customary mark of a clear shift, from credit scoring


def camel_case(text: str) -> str:
    """The text as one word, with only what Prometheus allows in an alert's name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", plain))


def detector_alerts(task: Task) -> list[Alert]:
    """The alerts that page. The detector has weighed its evidence already, so they need no `for`."""
    model = task.model
    loss = task.loss_name
    worse = task.worsening
    grounds = "its history and its benchmark give" if model.fields.benchmark else "its history gives"
    alerts = [
        _detected(WORSE, "loss", f"{loss} is {worse.comparative} than {grounds} reason to expect"),
        _detected(MUCH_WORSE, "loss", f"{loss} has {worse.participle} much further during an incident", "critical"),
    ]
    if task.has_predictions:
        alerts.append(_detected(PREDICTIONS_BROKEN, "input", "predictions are stuck or far out of range"))
    if model.baseline.segment:
        alerts.append(_detected(CANARY_WORSE, "loss", f"{loss} is surely {worse.comparative} than that of the control"))
    if has_cohorts(task):
        wording = "latest predictions have turned out wrong more often than earlier ones had at the same age"
        alerts.append(_detected(COHORTS_WORSE, "cohorts", wording))
    if model.features:
        alerts.append(_detected(FEATURE_BROKEN, "input", "features include one that is suddenly constant or missing"))
    return alerts


def _detected(name: str, kind: Kind, wording: str, severity: str = "warning") -> Alert:
    settings: dict[str, Any] = {"metric": MetricSpec(name=kind), "severity": severity, "pending_for": 0.0}
    return Alert(name, AlertSpec.model_construct(**settings), Subject(kind, kind), (), None, None, wording=wording)


def window_alerts(task: Task, listed: list[ConfiguredMetric]) -> list[tuple[AlertSpec, bool]]:
    """Alerts on the main metrics and on drift, each with whether it only describes an incident.

    A window differs from a fixed baseline whenever the season does. So unless the config has chosen that baseline, the
    alerts on metrics do not page, and say only which metrics suffer in an incident.
    """
    model = task.model
    is_chosen = bool(model.baseline.model_fields_set & {"first", "file"}) and not model.baseline.segment
    severity = {"severity": "warning" if is_chosen else "info"}
    alerts: list[dict[str, Any]] = [
        {
            "metric": {one.metric.name: one.parameters},
            "worse_by": one.metric.default_margin,
            "per_segment": bool(model.baseline.segment),
        }
        for one in main_metrics(task, listed)
    ]
    if isinstance(task, Drifting):
        alerts.append({"metric": "drift"})
    of_errors = [(AlertSpec.model_validate(alert | severity), not is_chosen) for alert in alerts]
    return of_errors + [(AlertSpec.model_validate(alert), False) for alert in _drift_alerts(model)]


def main_metrics(task: Task, listed: list[ConfiguredMetric]) -> list[ConfiguredMetric]:
    """The task's main metrics among those listed, or else the first that suits."""
    directed = [one for one in listed if one.metric.better in ("lower", "higher") and not one.metric.labels]
    suitable = [one for one in directed if one.metric.default_margin]
    return [one for name in task.main_metrics for one in suitable if one.metric.name == name] or suitable[:1]


def _drift_alerts(model: ModelConfig) -> list[dict[str, Any]]:
    alerts: list[dict[str, Any]] = []
    # Seasons move predictions and inputs too, and often do no harm.
    moved = {"worse_by": PSI_MARGIN, "severity": "info"}
    if PREDICTIONS in watched(model):
        alerts.append({"name": "ModelPredictionDrift", "metric": "prediction_psi", **moved})
    names: set[str] = set()
    for position, feature in enumerate(model.features, 1):
        name = camel_case(feature)
        if name in names or not name:
            name = f"{name}_{position}"
        names.add(name)
        alerts.append({"name": f"ModelFeatureDrift{name}", "metric": {"feature_psi": {"feature": feature}}, **moved})
    return alerts

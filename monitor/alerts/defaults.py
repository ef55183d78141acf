"""The alerts of a model whose config has no `alerts` key."""

import re
import unicodedata
from typing import Any

from monitor.baseline.bins import PREDICTIONS, watched
from monitor.config.alerts import AlertSpec
from monitor.metrics.configured import ConfiguredMetric
from monitor.tasks import Task
from monitor.tasks.abilities import Drifting

PSI_MARGIN = 0.2  # the customary mark of a clear shift, from credit scoring


def camel_case(text: str) -> str:
    """The text as one word, with only what Prometheus allows in an alert's name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", plain))


def default_alerts(task: Task, listed: list[ConfiguredMetric]) -> list[AlertSpec]:
    """Alerts on the task's main metrics among those listed, or else on the first that suits; and on drift."""
    model = task.model
    directed = [one for one in listed if one.metric.better in ("lower", "higher") and not one.metric.labels]
    suitable = [one for one in directed if one.metric.default_margin]
    main = [one for name in task.main_metrics for one in suitable if one.metric.name == name]
    alerts: list[dict[str, Any]] = [
        {
            "metric": {one.metric.name: one.parameters},
            "worse_by": one.metric.default_margin,
            "per_segment": bool(model.baseline.segment),
        }
        for one in main or suitable[:1]
    ]
    if isinstance(task, Drifting):
        alerts.append({"metric": "drift"})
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
    return [AlertSpec.model_validate(alert) for alert in alerts]

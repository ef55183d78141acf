"""The alerts of a model whose config has no `alerts` key."""

import re
import unicodedata
from typing import Any

from monitor.baseline import changes
from monitor.baseline.bins import PREDICTIONS, watched
from monitor.config import ModelConfig
from monitor.config.alerts import AlertSpec
from monitor.metrics.configured import ConfiguredMetric

MAIN_METRICS = {
    "regression": ("rmse", "mae"),
    "binary": ("auc", "log_loss", "accuracy"),
    "multiclass": ("accuracy", "macro_f1", "log_loss"),
    "multilabel": ("mean_f1",),
    "ranking": ("ndcg_at_k", "hit_rate_at_k"),
    "detection": ("map",),
    "segmentation": ("mean_iou",),
}

# 5% of an AUC of 0.85 would be an eighth of all that the model knows.
_MARGINS = {"auc": "1%", "accuracy": "2%"}
PSI_MARGIN = 0.2


def camel_case(text: str) -> str:
    """With only what Prometheus allows in an alert's name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", plain))


def default_alerts(model: ModelConfig, listed: list[ConfiguredMetric]) -> list[AlertSpec]:
    """On the main metrics among those listed, or else on the first that has a direction."""
    directed = [one for one in listed if one.metric.better in ("lower", "higher") and not one.metric.labels]
    main = [one for name in MAIN_METRICS[model.task] for one in directed if one.metric.name == name]
    alerts: list[dict[str, Any]] = [
        {
            "metric": {one.metric.name: one.parameters},
            "worse_by": _MARGINS.get(one.metric.name, "5%"),
            "per_segment": bool(model.baseline.segment),
        }
        for one in main or [one for one in directed if one.metric.name != "max_error"][:1]
    ]
    if model.task in changes.TASKS:
        alerts.append({"metric": "drift"})
    # Seasons move predictions and inputs too, and often do no harm.
    moved = {"worse_by": PSI_MARGIN, "severity": "info"}
    if PREDICTIONS in watched(model):
        alerts.append({"name": "ModelPredictionDrift", "metric": "prediction_psi", **moved})
    names: set[str] = set()
    for position, feature in enumerate(model.features, 1):
        name = camel_case(feature)
        names.add(name := f"{name}_{position}" if name in names or not name else name)
        alerts.append({"name": f"ModelFeatureDrift{name}", "metric": {"feature_psi": {"feature": feature}}, **moved})
    return [AlertSpec.model_validate(alert) for alert in alerts]

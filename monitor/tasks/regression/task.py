"""The regression task's traits, and how its events are read."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from monitor.columns import Column, Floats, Rows, length, take
from monitor.config import ModelConfig
from monitor.config.tasks import MetricSpec
from monitor.decode.cells import Cells
from monitor.decode.nested import Nested, in_order, repeats, split
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.misfit import off_scale
from monitor.ragged import as_lists, unpack_lists
from monitor.tasks.abilities import Drifting
from monitor.tasks.base import Shown, Task
from monitor.tasks.regression import forecast_metrics, point_metrics, quantile_metrics
from monitor.tasks.regression.pairs import (
    QUANTILE,
    benchmark_error,
    error,
    if_point,
    percentage_error,
    pinball_loss,
    rounded,
)


class Regression(Task, CustomInputs, Drifting):
    keys = ("zero_guard", "custom_metrics")
    is_scalar = True
    metrics = point_metrics.METRICS | forecast_metrics.METRICS | quantile_metrics.METRICS
    main_metrics = ("rmse", "mae")
    loss_name = "absolute error"
    worst_loss = None
    signal_predicts_outcome = True
    distribution = "numbers"
    drift_is_bias = True
    drift_subject = "mpe"
    spellings = {"r2": "R²"} | {
        word: word.upper() for word in ("mae", "mase", "mse", "rmse", "rmsle", "mape", "smape", "wape", "mpe")
    }
    pictures = ("residuals",)
    pair_metrics = ("mae", "pinball")

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self.number_fields = [model.fields.prediction, model.fields.outcome]
        named = {"benchmark": model.fields.benchmark, "scale": model.fields.scale}
        self.carried_numbers |= {name: field for name, field in named.items() if field}
        if model.fields.benchmark:
            self.main_metrics = ("relative_rmse", "relative_mae")

    def default_metrics(self) -> list[MetricSpec]:
        """Demand is often 0, which `mpe` leaves out. So a model that is plainly a forecast gets `relative_bias` too."""
        is_forecast = self.model.fields.benchmark or self.model.fields.scale
        return super().default_metrics() + ([MetricSpec(name="relative_bias")] if is_forecast else [])

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        return _forecasts(given) if _may_hold_forecasts(given) else {"prediction": given.numbers()}

    def outcomes(self, cells: Cells) -> Column:
        return cells.numbers()

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        points = rows["prediction"].tolist()
        if "quantiles" not in rows:
            return {"prediction": points}
        items = unpack_lists(rows["quantiles"], QUANTILE)
        entries = list(zip(map(str, items["level"].tolist()), items["value"].tolist(), strict=True))
        forecasts = as_lists(rows["quantiles"], entries, items["row"])
        return {"prediction": [dict(one) if one else point for one, point in zip(forecasts, points, strict=True)]}

    def loss(self, pairs: Rows) -> Floats:
        """The absolute error. A forecast has twice its mean pinball loss, which is the same for a lone median."""
        return 2 * pinball_loss(pairs, None) if "quantiles" in pairs else np.abs(error(pairs))

    def mean_loss_name(self, pairs: Rows) -> str:
        return "quantile loss" if "quantiles" in pairs else "MAE"

    def benchmark_loss(self, pairs: Rows) -> Floats | None:
        return np.abs(benchmark_error(pairs)) if self.model.fields.benchmark else None

    def signal(self, rows: Rows) -> Floats:
        return rows["prediction"]

    def misfit(self, pairs: Rows) -> str | None:
        return off_scale(pairs["prediction"], pairs["outcome"])

    def example_events(self) -> list[dict[str, Any]]:
        return [self._event(10.5, 12), self._event(21, 19.5)]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        return float(pair["prediction"][0]), float(pair["outcome"][0])

    def drift_signal(self, pairs: Rows) -> str:
        return "mpe"

    def drift_values(self, signal: str, pairs: Rows) -> Floats:
        return percentage_error(pairs, self.model.zero_guard).clip(-1, 1)

    def function_inputs(self, pairs: Rows) -> Rows:
        inputs = {"pair": np.arange(length(pairs)), "outcome": pairs["outcome"], "prediction": pairs["prediction"]}
        return take(inputs, ~np.isnan(error(pairs)))

    def river_inputs(self, pairs: Rows) -> Iterable[tuple[object, object]]:
        points = if_point(pairs, pairs["prediction"]).tolist()
        return zip(pairs["outcome"].tolist(), [None if math.isnan(one) else one for one in points], strict=True)


def _may_hold_forecasts(cells: Cells) -> bool:
    if cells.plain_numbers() is not None:
        return False
    kinds = set(map(type, cells.values))
    return dict in kinds or (str in kinds and any("{" in value for value in cells.values if isinstance(value, str)))


def _forecasts(given: Cells) -> Rows:
    """Reads predictions of which some may be `{level: value}`."""
    nested = split(given)
    size = len(given.values)
    points = nested.plain.numbers() if nested.plain else np.full(size, np.nan)
    items = _quantiles(nested)
    if not length(items):
        return {"prediction": points}
    counts = np.bincount(items["row"], minlength=size)
    no_median = counts > 0
    points[no_median] = np.bincount(items["row"], items["value"], size)[no_median] / counts[no_median]
    medians = take(items, items["level"] == 0.5)
    points[medians["row"]] = medians["value"]
    no_median[medians["row"]] = False
    rows = {"prediction": points, "quantiles": nested.pack(items, QUANTILE)}
    if no_median.any():
        rows["no_median"] = no_median.view(np.uint8)
    return rows


def _quantiles(nested: Nested) -> Rows:
    forecasts = nested.mappings
    nested.lists.reject(nested.lists.rows, 'is not a number, or quantiles as in {"0.05": 8, "0.5": 10, "0.95": 13}')
    keys = forecasts.items()
    levels = rounded(keys.numbers())
    keys.reject_where(~((levels > 0) & (levels < 1)), "is not a quantile level between 0 and 1")
    items = {"row": forecasts.row, "level": levels, "value": forecasts.values().numbers()}
    items = in_order(take(items, ~np.isnan(items["value"])), "level")
    forecasts.reject(items["row"][repeats(items, "level")], "names a level twice")
    forecasts.reject(np.setdiff1d(forecasts.rows, items["row"]), "holds no quantile")
    return items

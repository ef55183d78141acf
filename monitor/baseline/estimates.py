"""Metrics without outcomes: a calibrated probability q counts as q of that class, in the usual accumulators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.baseline.calibration import Curve, calibration, isotonic
from monitor.columns import Ints, Rows, column, length, split_by, take
from monitor.config import ModelConfig
from monitor.decode.tasks.binary import SCORE
from monitor.decode.tasks.multiclass import probabilities
from monitor.metrics.binary import has_score
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.multiclass import CONFUSION
from monitor.metrics.multiclass_scores import AGAINST_REST, UNSCORED
from monitor.windows.accumulators import Accumulator, weights

MOST_CURVES = 20  # more classes than this share one curve


def can_estimate(model: ModelConfig, configured: ConfiguredMetric) -> bool:
    metric = configured.metric
    if metric.labels or metric.failures or metric.name == "ece":
        return False
    if model.task == "multiclass":
        return all(one in (CONFUSION, UNSCORED, AGAINST_REST) for one in configured.accumulators)
    return model.task == "binary"


def fit_curves(model: ModelConfig, pairs: Rows) -> list[Curve]:
    """None at all if the baseline has no scores."""
    if model.task == "binary":
        if not (column(pairs, "form", SCORE) == SCORE).any():
            return []
        pairs = take(pairs, has_score(pairs))
        fit = isotonic if model.scores == "raw" else calibration
        return [fit(pairs["prediction"], pairs["outcome"], weights(pairs))]
    if not length(chances := probabilities(pairs)):
        return []
    happened = (chances["class"] == pairs["outcome"][chances["row"]]).astype(float)
    columns, count = (chances["probability"], happened, weights(pairs)[chances["row"]]), len(model.classes or ())
    if count > MOST_CURVES:
        return [calibration(*(values[:500_000] for values in columns))]
    return [calibration(*(values[chances["class"] == one] for values in columns)) for one in range(count)]


class Estimator:
    """`accumulators` have the names and tables of the real ones, and read predictions that `prepare` has seen."""

    def __init__(self, model: ModelConfig, metrics: Sequence[ConfiguredMetric], curves: list[Curve]) -> None:
        self._curves, self._is_binary = curves, model.task == "binary"
        real = {one.name: one for configured in metrics if curves for one in configured.accumulators}
        adders = {CONFUSION.name: self._confusion, AGAINST_REST.name: self._against_rest}
        self.accumulators = [
            _Expected(name, one, adders[name]) if name in adders else one for name, one in real.items()
        ]

    def prepare(self, rows: Rows) -> Rows:
        if self._is_binary and self.accumulators and rows:
            return rows | {"outcome": self._curves[0](rows["prediction"])}
        return rows

    def _chances(self, rows: Rows) -> Rows:
        """With `q`, which sums to 1 in each row."""
        chances = probabilities(rows)
        q = np.empty(length(chances))
        for curve, which in split_by(chances["class"].astype(np.int64) % len(self._curves)):
            q[which] = self._curves[curve](chances["probability"][which])
        q = np.maximum(q, 1e-9 * chances["probability"])  # no row may sum to 0
        return chances | {"q": q / np.bincount(chances["row"], q)[chances["row"]]}

    def _confusion(self, rows: Rows) -> Rows:
        chances = self._chances(rows)
        row, q = chances["row"], chances["q"]
        cells = {"outcome": chances["class"].astype(np.int64), "prediction": rows["prediction"][row].astype(np.int64)}
        return cells | {"weight": weights(rows)[row] * q, "pairs": q, "pair": row}

    def _against_rest(self, rows: Rows) -> Rows:
        chances = self._chances(rows)
        weight, q = weights(rows)[chances["row"]], chances["q"]
        points = {"curve": chances["class"].astype(np.int32), "score": chances["probability"], "pair": chances["row"]}
        return points | {"positive": weight * q, "negative": weight * (1 - q)}


@dataclass(frozen=True)
class _Expected(Accumulator):
    name: str
    real: Accumulator
    terms: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.terms(pairs)

    def merge(self, table: Rows, group: Ints) -> Rows:
        return self.real.merge(table, group)

    def compact(self, table: Rows) -> Rows:
        return self.real.compact(table)

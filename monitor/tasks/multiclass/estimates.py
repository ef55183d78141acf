"""What the accumulators of a multiclass model are expected to hold, from predictions without their outcomes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Ints, Rows, length, split_by
from monitor.tasks.abilities import Calibrators
from monitor.tasks.multiclass.pairs import probabilities
from monitor.windows.accumulators import Accumulator, weights


@dataclass(frozen=True)
class Expected(Accumulator):
    """Fills the table of a `real` accumulator with other terms."""

    name: str
    real: Accumulator
    terms: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.terms(pairs)

    def merge(self, table: Rows, group: Ints) -> Rows:
        return self.real.merge(table, group)

    def compact(self, table: Rows) -> Rows:
        return self.real.compact(table)


def expected_confusion(calibrators: Calibrators, predictions: Rows) -> Rows:
    items = _calibrated(calibrators, predictions)
    row = items["row"]
    q = items["q"]
    cells = {"outcome": items["class"].astype(np.int64), "prediction": predictions["prediction"][row].astype(np.int64)}
    return cells | {"weight": weights(predictions)[row] * q, "pairs": q, "pair": row}


def expected_against_rest(calibrators: Calibrators, predictions: Rows) -> Rows:
    items = _calibrated(calibrators, predictions)
    weight = weights(predictions)[items["row"]]
    points = {"curve": items["class"].astype(np.int32), "score": items["probability"], "pair": items["row"]}
    return points | {"positive": weight * items["q"], "negative": weight * (1 - items["q"])}


def _calibrated(calibrators: Calibrators, predictions: Rows) -> Rows:
    """The predictions' `probabilities`, with the calibrated `q`, which sums to 1 in each row."""
    items = probabilities(predictions)
    q = np.empty(length(items))
    for position, which in split_by(items["class"].astype(np.int64) % len(calibrators)):
        q[which] = calibrators[position](items["probability"][which])
    q = np.maximum(q, 1e-9 * items["probability"])  # no row may sum to 0
    return items | {"q": q / np.bincount(items["row"], q)[items["row"]]}

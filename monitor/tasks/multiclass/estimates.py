"""What the accumulators of a multiclass model are expected to hold, from predictions without their outcomes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Ints, Rows, length, split_by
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


def expected_by_class(calibrators: Calibrators, predictions: Rows) -> Rows:
    """The confusion matrix folded onto its diagonal (see `is_folded`), since no cell of it would be empty."""
    items = _calibrated(calibrators, predictions)
    row = items["row"]
    q = items["q"]
    place = items["class"].astype(np.int64)
    distance = np.abs(place - predictions["prediction"][row])
    weight = weights(predictions)[row] * q
    wrong = np.where(distance > 0, weight, 0.0)
    is_chosen = distance == 0

    def of_row(values: Floats) -> Floats:
        """Each row's sum, at its chosen class."""
        return np.where(is_chosen, np.bincount(row, values)[row], 0.0)

    cells = {"outcome": place, "prediction": place, "weight": weight, "pairs": q, "pair": row}
    misses = {"fn": wrong, "fp": of_row(wrong), "predictions": is_chosen.astype(float)}
    return cells | misses | {"distance": weight * distance, "squared_distance": weight * distance**2}


def expected_against_rest(calibrators: Calibrators, predictions: Rows) -> Rows:
    items = _calibrated(calibrators, predictions)
    weight = weights(predictions)[items["row"]]
    points = {"curve": items["class"].astype(np.int32), "score": items["probability"], "pair": items["row"]}
    return points | {"positive": weight * items["q"], "negative": weight * (1 - items["q"])}


def _calibrated(calibrators: Calibrators, predictions: Rows) -> Rows:
    """The predictions' `probabilities`, with the calibrated `q`, which sums to 1 in each row."""
    items = probabilities(predictions)
    q = np.empty(length(items))
    for position, which in split_by(items["class"] % np.uint16(len(calibrators))):
        q[which] = calibrators[position](items["probability"][which])
    q = np.maximum(q, 1e-9 * items["probability"])  # no row may sum to 0
    return items | {"q": q / np.bincount(items["row"], q)[items["row"]]}

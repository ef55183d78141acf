"""Multilabel metrics. A class is predicted if it is listed, or if its probability reaches the threshold."""

from functools import partial

import numpy as np

from monitor.columns import Floats, Rows, concat, length, take
from monitor.config import ModelConfig
from monitor.decode.tasks.multiclass import CHANCE
from monitor.decode.tasks.multilabel import LABEL
from monitor.metrics import by_class
from monitor.metrics.overlap import find, row_f1
from monitor.metrics.registry import metric
from monitor.ragged import unpack_lists
from monitor.windows.accumulators import Accumulator, Table, weights
from monitor.windows.accumulators.sums import Mean, mean
from monitor.windows.accumulators.tally import Tally


def _labels(pairs: Rows, threshold: float) -> Rows:
    """A row for each class that a pair has in either half: `pair`, `class`, and whether each half has it."""
    chances, observed = unpack_lists(pairs["prediction"], CHANCE), unpack_lists(pairs["outcome"], LABEL)
    predicted = take(chances, chances["probability"] >= threshold)
    right, caught = find(*(half["row"] << 16 | half["class"] for half in (predicted, observed)))
    missed = take(observed, np.delete(np.arange(length(observed)), caught))
    labels = concat({"pair": half["row"], "class": half["class"]} for half in (predicted, missed))
    chosen = np.arange(length(labels)) < length(predicted)
    happened = ~chosen
    happened[right] = True
    return labels | {"predictions": chosen, "outcomes": happened}


def _counts(pairs: Rows, threshold: float) -> Rows:
    labels = _labels(pairs, threshold)
    weight, chosen, happened = weights(pairs)[labels["pair"]], labels["predictions"], labels["outcomes"]
    return labels | {"tp": weight * (chosen & happened), "fp": weight * ~happened, "fn": weight * ~chosen}


def _row_f1(pairs: Rows, threshold: float) -> Floats:
    labels = _labels(pairs, threshold)
    sets = labels["predictions"] & labels["outcomes"], labels["predictions"], labels["outcomes"]
    return row_f1(*(np.bincount(labels["pair"], members, length(pairs)) for members in sets))


def _class_counts(model: ModelConfig) -> list[Accumulator]:
    return [Tally(f"label_counts({model.threshold})", ("class",), partial(_counts, threshold=model.threshold))]


@metric(
    "multilabel",
    formula="mean of each row's F1; empty against empty scores 1",
    unit="ratio",
    better="higher",
    needs=lambda model: [Mean(f"label_f1({model.threshold})", partial(_row_f1, threshold=model.threshold))],
    usual=True,
)
def mean_f1(scores: Table) -> Floats:
    """Mean F1 between a row's predicted set and its outcome."""
    return mean(scores)


by_class.register(
    "multilabel",
    _class_counts,
    lambda counts: counts,
    usual={"macro_f1", "micro_f1", "class_precision", "class_recall", "class_f1"},
)

"""Models that choose any number of classes. One is predicted if it is listed, or its probability reaches the threshold.

`prediction` is a list of `PROBABILITY`, so that `threshold` can change later. `outcome` is a list of `LABEL`.
"""

from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Column, Floats, Rows, concat, length, take
from monitor.config import ModelConfig
from monitor.decode.cells import Cells
from monitor.decode.nested import Holders, in_order, positions, repeats, split
from monitor.metrics import by_class
from monitor.metrics.overlap import find, row_f1
from monitor.metrics.registry import SHARE, Metrics
from monitor.ragged import as_lists, unpack_lists
from monitor.tasks.base import Shown, Task
from monitor.tasks.multiclass.pairs import PROBABILITY, named_probabilities, write_probabilities
from monitor.windows.accumulators import Accumulator, Table, weights
from monitor.windows.accumulators.keyed import KeyedSums
from monitor.windows.accumulators.sums import Mean, mean

LABEL = np.dtype([("class", "<u2")])

METRICS = Metrics()


class Multilabel(Task):
    keys = ("classes", "threshold")
    class_count = "listed"
    metrics = METRICS
    main_metrics = ("mean_f1",)
    censorable_metrics = ("mean_f1",)
    loss_name = "1 − F1"
    spellings = {"f1": "F1"}
    pictures = ("classes", "pair_scores")
    pair_metrics = ("mean_f1",)
    pair_score_name = "F1"

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        nested = split(given)
        nested.refuse(expected="a list of classes, or {class: probability}")
        listed = self._listed(nested.lists)
        listed["probability"] = np.ones(length(listed))
        items = in_order(concat([listed, named_probabilities(nested.mappings, self.classes)]), "class")
        return {"prediction": nested.pack(items, PROBABILITY)}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(nested.mappings, expected="a list of classes")
        return nested.pack(self._listed(nested.lists), LABEL)

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        return {"prediction": write_probabilities(rows["prediction"], self.class_names)}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        items = unpack_lists(outcomes, LABEL)
        return as_lists(outcomes, self.write_classes(items["class"]), items["row"])

    def loss(self, pairs: Rows) -> Floats:
        return 1 - _row_f1(pairs, self.model.threshold)

    def example_events(self) -> list[dict[str, Any]]:
        first, *_, last = self.class_names
        return [self._event([first], [first]), self._event([first], [first, last])]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        def names(items: Rows) -> str:
            return ", ".join(self.class_names[position] for position in items["class"][:20]) or "(none)"

        return names(_predicted(pair, self.model.threshold)), names(unpack_lists(pair["outcome"], LABEL))

    def _listed(self, lists: Holders) -> Rows:
        items = in_order({"row": lists.row, "class": positions(lists.items(), self.classes)}, "class")
        if set(self.classes.names) >= {"0", "1"}:
            # Here a row of zeros and ones would pass for the classes 0 and 1.
            again = items["row"][repeats(items, "class")]
            lists.reject(again, "names a class twice; list the classes that apply, not a 0 or 1 for each")
        return take(items, np.delete(np.arange(length(items)), repeats(items, "class")))


def _predicted(pairs: Rows, threshold: float) -> Rows:
    items = unpack_lists(pairs["prediction"], PROBABILITY)
    return take(items, items["probability"] >= threshold)


def _labels(pairs: Rows, threshold: float) -> Rows:
    """A row for each `pair` and `class` that is among its `predictions`, its `outcomes` or both."""
    predicted = _predicted(pairs, threshold)
    observed = unpack_lists(pairs["outcome"], LABEL)
    right, caught = find(predicted["row"] << 16 | predicted["class"], observed["row"] << 16 | observed["class"])
    missed = take(observed, np.delete(np.arange(length(observed)), caught))
    labels = concat({"pair": items["row"], "class": items["class"]} for items in (predicted, missed))
    chosen = np.arange(length(labels)) < length(predicted)
    happened = ~chosen
    happened[right] = True
    return labels | {"predictions": chosen, "outcomes": happened}


def _counts(pairs: Rows, threshold: float) -> Rows:
    labels = _labels(pairs, threshold)
    weight = weights(pairs)[labels["pair"]]
    chosen = labels["predictions"]
    happened = labels["outcomes"]
    cells = {"tp": chosen & happened, "fp": ~happened, "fn": ~chosen}
    return labels | {name: np.where(is_in, weight, 0.0) for name, is_in in cells.items()}


def _row_f1(pairs: Rows, threshold: float) -> Floats:
    labels = _labels(pairs, threshold)

    def count(members: Column) -> Column:
        return np.bincount(labels["pair"], members, length(pairs))

    common = labels["predictions"] & labels["outcomes"]
    return row_f1(count(common), count(labels["predictions"]), count(labels["outcomes"]))


def _class_counts(model: ModelConfig) -> list[Accumulator]:
    return [KeyedSums(f"label_counts({model.threshold})", ("class",), partial(_counts, threshold=model.threshold))]


@METRICS.add(
    formula="mean of each row's F1; empty against empty scores 1",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=lambda model: [Mean(f"label_f1({model.threshold})", partial(_row_f1, threshold=model.threshold))],
    default=True,
)
def mean_f1(scores: Table) -> Floats:
    """Mean F1 between a row's predicted set and its outcome."""
    return mean(scores)


by_class.register(
    METRICS,
    _class_counts,
    lambda counts: counts,
    undefined="0/0",
    defaults={"macro_f1", "micro_f1", "class_precision", "class_recall", "class_f1"},
)

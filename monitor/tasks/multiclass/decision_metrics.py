"""Multiclass metrics of the chosen class. All rest on one sparse confusion matrix."""

from functools import partial

import numpy as np

from monitor.columns import Floats, Rows, concat, length
from monitor.metrics import by_class
from monitor.metrics.registry import CORRELATION, NOT_NEGATIVE, SHARE, Breakdown, Metrics
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.keyed import KeyedSums, sum_by
from monitor.windows.accumulators.scores import Curves

METRICS = Metrics()


def _cells(pairs: Rows) -> Rows:
    classes = {name: pairs[name].astype(np.int64) for name in ("outcome", "prediction")}
    return classes | {"weight": weights(pairs), "pairs": np.ones(length(pairs))}


CONFUSION = KeyedSums("class_confusion", ("outcome", "prediction"), _cells)

multiclass = partial(METRICS.add, needs=lambda _: [CONFUSION])
agreement = partial(
    multiclass,
    undefined="outcomes and predictions are all of one class",
    unit="number",
    better="higher",
    range=CORRELATION,
)


def is_folded(cells: Table) -> bool:
    """Whether it has one row for all the cells of an outcome, as the estimates of many classes do.

    Such a row also has the class's `fn`, `fp` and `predictions`, and the weighted sums of how far off the cells are.
    """
    return "fn" in cells.rows


def per_class(cells: Table) -> Table:
    """The confusion matrix as each class's TP, FP and FN."""
    if is_folded(cells):
        counts = {"class": cells["outcome"], "tp": cells["weight"] - cells["fn"], "outcomes": cells["pairs"]}
        return Table(counts | {name: cells[name] for name in ("group", "fp", "fn", "predictions")}, cells.size)
    wrong = np.where(cells["outcome"] != cells["prediction"], cells["weight"], 0.0)
    zeros = np.zeros(length(cells.rows))
    as_outcome = {"class": cells["outcome"], "tp": cells["weight"] - wrong, "fp": zeros, "fn": wrong}
    as_prediction = {"class": cells["prediction"], "tp": zeros, "fp": wrong, "fn": zeros}
    as_outcome |= {"group": cells["group"], "outcomes": cells["pairs"], "predictions": zeros}
    as_prediction |= {"group": cells["group"], "outcomes": zeros, "predictions": cells["pairs"]}
    return Table(sum_by(concat([as_outcome, as_prediction]), ("group", "class")), cells.size)


def _shares(cells: Table) -> tuple[Table, Floats, Floats]:
    """Each class's share of its group's outcomes, and of its predictions."""
    rows = per_class(cells)
    outcomes = rows["tp"] + rows["fn"]
    predictions = rows["tp"] + rows["fp"]
    return rows, outcomes / rows.total(outcomes)[rows["group"]], predictions / rows.total(predictions)[rows["group"]]


def _mean(cells: Table, values: Floats, folded: str) -> Floats:
    """The mean of a value for each cell. A folded table has their sum in the column `folded`."""
    return cells.total(folded if is_folded(cells) else cells["weight"] * values) / cells.total("weight")


@multiclass(
    formula="right / all",
    unit="ratio",
    better="higher",
    range=SHARE,
    default=True,
    default_margin="2%",
    pair_heading="",
)
def accuracy(cells: Table) -> Floats:
    """Share of decisions that were right."""
    if is_folded(cells):
        return 1 - error_rate(cells)
    return cells.total(cells["weight"] * (cells["outcome"] == cells["prediction"])) / cells.total("weight")


@multiclass(formula="wrong / all", unit="ratio", better="lower", range=SHARE)
def error_rate(cells: Table) -> Floats:
    """Share of decisions that were wrong."""
    return _mean(cells, cells["outcome"] != cells["prediction"], "fn")


by_class.register(
    METRICS,
    lambda _: [CONFUSION],
    per_class,
    undefined="no pairs",
    defaults={"macro_f1", "weighted_f1", "class_precision", "class_recall", "class_f1"},
)


@agreement(
    formula="(accuracy − Σ oₖpₖ) / √((1 − Σ oₖ²)(1 − Σ pₖ²)), with oₖ and pₖ a class's shares",
    undefined="outcomes, or predictions, are all of one class",
    default=True,
)
def mcc(cells: Table) -> Floats:
    """Matthews correlation between decisions and outcomes, from -1 to 1."""
    rows, outcomes, predictions = _shares(cells)
    spreads = rows.total(outcomes * (1 - outcomes)) * rows.total(predictions * (1 - predictions))
    return (rows.total(outcomes * (1 - predictions)) - error_rate(cells)) / np.sqrt(spreads)


@agreement(formula="1 − error rate / error rate by chance", default=True)
def kappa(cells: Table) -> Floats:
    """Cohen's kappa: agreement between decisions and outcomes beyond chance."""
    rows, outcomes, predictions = _shares(cells)
    return 1 - error_rate(cells) / rows.total(outcomes * (1 - predictions))


@agreement(formula="1 − mean |y−p| / the same by chance, in places on the `classes` scale")
def linear_kappa(cells: Table) -> Floats:
    """Kappa for ordered classes, where an error costs its distance."""
    if not cells.rows:
        return np.full(cells.size, np.nan)
    rows, outcomes, predictions = _shares(cells)
    # By chance, the step up to a class is crossed whenever just one of y and p lies below it.
    curves = Curves(rows.rows)
    outcomes_below = curves.share_below(outcomes)
    predictions_below = curves.share_below(predictions)
    crossed = outcomes_below * (1 - predictions_below) + predictions_below * (1 - outcomes_below)
    by_chance = rows.total(np.diff(rows["class"], prepend=0) * crossed)
    return 1 - _mean(cells, np.abs(cells["outcome"] - cells["prediction"]), "distance") / by_chance


@agreement(formula="1 − mean (y−p)² / the same by chance, in places on the `classes` scale")
def qwk(cells: Table) -> Floats:
    """Quadratic weighted kappa: for ordered classes, where an error costs its squared distance."""
    rows, outcomes, predictions = _shares(cells)
    place = rows["class"]
    mean_outcome = rows.total(outcomes * place)
    mean_prediction = rows.total(predictions * place)
    outcome_squares = outcomes * (place - mean_outcome[rows["group"]]) ** 2
    prediction_squares = predictions * (place - mean_prediction[rows["group"]]) ** 2
    by_chance = rows.total(outcome_squares + prediction_squares) + (mean_outcome - mean_prediction) ** 2
    return 1 - _mean(cells, (cells["outcome"] - cells["prediction"]) ** 2, "squared_distance") / by_chance


@multiclass(
    formula="each cell of the matrix",
    undefined="the cell is empty",
    unit="number",
    better="none",
    range=NOT_NEGATIVE,
    labels=("outcome", "prediction"),
    default=True,
)
def confusion(cells: Table, classes: tuple[str, ...]) -> Breakdown:
    """Pairs with this outcome and this prediction, by weight."""
    labels = {name: [classes[position] for position in cells[name].tolist()] for name in ("outcome", "prediction")}
    return Breakdown(cells["group"], labels, cells["weight"])

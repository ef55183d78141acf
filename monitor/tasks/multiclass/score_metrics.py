"""Multiclass metrics of the probabilities."""

from collections.abc import Callable
from functools import partial

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows, concat, length, take
from monitor.config import ModelConfig
from monitor.metrics.registry import NOT_NEGATIVE, SHARE, Metrics
from monitor.tasks.binary.pairs import EPSILON
from monitor.tasks.multiclass.pairs import has_probabilities, is_outcome, outcome_probability, probabilities
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.scores import Curves, Scores
from monitor.windows.accumulators.sums import Mean, Sums, mean

METRICS = Metrics()

MAX_PAIRED_CLASSES = 20  # one against one keeps a curve for every two classes


def _log_loss(pairs: Rows) -> Floats:
    losses: Floats = -np.log(outcome_probability(pairs, probabilities(pairs)).clip(EPSILON, 1 - EPSILON))
    return losses


def _points(pair: Ints, curve: Column, score: Floats, weight: Floats, positive: bool) -> Rows:
    own, other = ("positive", "negative") if positive else ("negative", "positive")
    points = {"pair": pair, "curve": curve.astype(np.int32), "score": score}
    return points | {own: weight[pair], other: np.zeros(len(pair))}


def _against_rest(pairs: Rows) -> Rows:
    """A curve per class. Its negatives at a probability of 0 are left out: they are whatever weight remains."""
    items = probabilities(pairs)
    weight = weights(pairs)
    scored = np.flatnonzero(has_probabilities(pairs))
    given = outcome_probability(pairs, items)
    others = take(items, ~is_outcome(pairs, items))
    positives = _points(scored, pairs["outcome"][scored], given[scored], weight, True)
    return concat([positives, _points(others["row"], others["class"], others["probability"], weight, False)])


def _against_each(pairs: Rows, count: int) -> Rows:
    """Curve `a·count + b` has the probabilities of class a, where the outcome is a or b."""
    items = probabilities(pairs)
    outcome = pairs["outcome"].astype(np.int64)
    weight = weights(pairs)
    matrix = np.zeros((length(pairs), count))
    matrix[items["row"], items["class"]] = items["probability"]
    pair, other = np.nonzero(has_probabilities(pairs)[:, None] & (np.arange(count) != outcome[:, None]))
    own = outcome[pair]
    positives = _points(pair, own * count + other, matrix[pair, own], weight, True)
    return concat([positives, _points(pair, other * count + own, matrix[pair, other], weight, False)])


LOG_LOSS = Mean("class_log_loss", _log_loss)
UNSCORED = Sums("unscored", lambda pairs: {"excluded": ~has_probabilities(pairs)})
AGAINST_REST = Scores("against_rest", _against_rest)

ranked = partial(
    METRICS.add,
    undefined="one class, or no probabilities",
    unit="number",
    better="higher",
    range=SHARE,
    needs=lambda _: [UNSCORED, AGAINST_REST],
    excludes=True,
)

# What a positive scores at each row of a table, given its curves and the total of negatives in each row's curve.
Credit = Callable[[Curves, Table, Floats], Floats]


def _outranked(curves: Curves, scores: Table, negatives: Floats) -> Floats:
    higher = curves.above(scores["negative"]) - scores["negative"]
    tied = np.where(scores["score"] > 0, scores["negative"], negatives - higher)
    return 1 - (higher + tied / 2) / negatives


def _precision(curves: Curves, scores: Table, negatives: Floats) -> Floats:
    positives = curves.spread(curves.total(scores["positive"]))
    at_zero = positives / (positives + negatives)
    return np.where(scores["score"] > 0, curves.precision(scores["positive"], scores["negative"]), at_zero)


def _average(scores: Table, credit: Credit, weighted: bool = False, paired: bool = False) -> Floats:
    """The mean credit of a positive, averaged over the curves that have both positives and negatives."""
    if not scores.rows:
        return np.full(scores.size, np.nan)
    curves = Curves(scores.rows)
    each = Table({"group": scores["group"][curves.starts]}, scores.size)  # a row per curve
    positives = curves.total(scores["positive"])
    negatives = curves.total(scores["negative"]) if paired else each.total(positives)[each["group"]] - positives
    values = curves.total(curves.share(scores["positive"]) * credit(curves, scores, curves.spread(negatives)))
    weight = np.where((positives > 0) & (negatives > 0), positives if weighted else 1.0, 0.0)
    return (each.total(np.where(weight > 0, values, 0) * weight) / each.total(weight)).clip(0, 1)


@METRICS.add(
    formula="mean −ln(probability given to the outcome)",
    undefined="no probabilities",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [LOG_LOSS],
    excludes=True,
    default=True,
)
def log_loss(losses: Table) -> Floats:
    """Mean negative log of the probability given to the outcome."""
    return mean(losses)


@ranked(formula="mean AUC of each class against the rest, over the classes that are outcomes")
def auc(_: Table, scores: Table) -> Floats:
    """Area under the ROC curve."""
    return _average(scores, _outranked)


@ranked(formula="Σ share × AUC of the class against the rest")
def weighted_auc(_: Table, scores: Table) -> Floats:
    """Mean area under the ROC curve of the classes, by their outcomes."""
    return _average(scores, _outranked, weighted=True)


def _too_many_classes(model: ModelConfig) -> str | None:
    if len(model.classes or ()) > MAX_PAIRED_CLASSES:
        return f"has a limit of {MAX_PAIRED_CLASSES} classes; use `auc`"
    return None


def _paired(model: ModelConfig) -> list[Sums | Scores]:
    count = len(model.classes or ())
    return [UNSCORED, Scores(f"against_each({count})", partial(_against_each, count=count))]


@ranked(formula="mean AUC of each class against each other one", needs=_paired, unsuited=_too_many_classes)
def pairwise_auc(_: Table, scores: Table) -> Floats:
    """Hand and Till's AUC, which does not move with the mix of classes."""
    return _average(scores, _outranked, paired=True)


@ranked(formula="mean average precision of each class against the rest, over the classes that are outcomes")
def average_precision(_: Table, scores: Table) -> Floats:
    """Area under the precision-recall curve."""
    return _average(scores, _precision)


@ranked(formula="Σ share × average precision of the class against the rest")
def weighted_average_precision(_: Table, scores: Table) -> Floats:
    """Mean area under the precision-recall curve of the classes, by their outcomes."""
    return _average(scores, _precision, weighted=True)

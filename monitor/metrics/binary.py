"""Binary metrics. TP, FP, FN and TN are weighted counts of decisions; p is the score."""

from functools import partial

import numpy as np

from monitor.columns import Floats, Mask, Rows, column, filled, take
from monitor.config import ModelConfig
from monitor.decode.tasks.binary import CLASS, SCORE
from monitor.metrics.registry import POSITIVE, Breakdown, Parameter, metric
from monitor.windows.accumulators import Accumulator, Table, weights
from monitor.windows.accumulators.scores import Curves, Scores
from monitor.windows.accumulators.sums import Mean, Sums, mean

binary = partial(metric, "binary")

EPSILON = float(np.finfo(float).eps)


def decisions(pairs: Rows, threshold: float) -> Floats:
    """1 where the model chose the positive class, else 0."""
    chosen = (pairs["prediction"] >= threshold).astype(float)
    if "form" in pairs:
        chosen = np.where(pairs["form"] == SCORE, chosen, pairs["prediction"])
    return filled(pairs, "decision", chosen)


def has_score(pairs: Rows) -> Mask:
    scored: Mask = column(pairs, "form", SCORE) != CLASS
    return scored


# An outcome q between 0 and 1 counts as q of a positive and 1 − q of a negative in all that follows.


def _confusion(pairs: Rows, threshold: float) -> Rows:
    chosen, outcome = decisions(pairs, threshold), pairs["outcome"]
    positive, negative = weights(pairs) * outcome, weights(pairs) * (1 - outcome)
    cells = {"tp": positive * chosen, "fp": negative * chosen}
    cells |= {"fn": positive - cells["tp"], "tn": negative - cells["fp"]}
    return cells | {"positives": outcome, "negatives": 1 - outcome, "chosen": chosen}


def _score_counts(pairs: Rows) -> Rows:
    scored, outcome = has_score(pairs), pairs["outcome"]
    certain = column(pairs, "form", SCORE) == SCORE
    return {"positives": outcome * scored, "negatives": (1 - outcome) * scored, "certain": certain, "excluded": ~scored}


def _points(pairs: Rows) -> Rows:
    positive = weights(pairs) * pairs["outcome"]
    points = {"score": pairs["prediction"], "positive": positive, "negative": weights(pairs) - positive}
    return take(points | {"pair": np.arange(len(positive))}, has_score(pairs)) if "form" in pairs else points


def _log_loss(pairs: Rows) -> Floats:
    score, outcome = pairs["prediction"], pairs["outcome"]
    of_positive, of_negative = (np.log(np.clip(p, EPSILON, 1 - EPSILON)) for p in (score, 1 - score))
    return np.where(has_score(pairs), -(outcome * of_positive + (1 - outcome) * of_negative), np.nan)


SCORE_COUNTS = Sums("score_counts", _score_counts)
SCORES = Scores("scores", _points)
LOG_LOSS = Mean("log_loss", _log_loss)


def confusion_of(model: ModelConfig) -> list[Accumulator]:
    return [Sums(f"confusion({model.threshold})", partial(_confusion, threshold=model.threshold))]


def cells(confusion: Table) -> tuple[Floats, Floats, Floats, Floats]:
    return confusion.total("tp"), confusion.total("fp"), confusion.total("fn"), confusion.total("tn")


def _positives(confusion: Table) -> Floats:
    return np.maximum(confusion.total("positives"), confusion.total("chosen"))


def rarer_class(counts: Table, *_: Table) -> Floats:
    return np.minimum(counts.total("positives"), counts.total("negatives"))


def if_scored(counts: Table, values: Floats) -> Floats:
    """Bare zeros and ones are taken for scores only beside predictions that certainly are."""
    return np.where(counts.total("certain") > 0, values, np.nan)


def needs_probabilities(model: ModelConfig) -> str | None:
    return "needs probabilities, not `scores: raw`" if model.scores == "raw" else None


@binary(formula="(TP+TN) / all", unit="ratio", better="higher", needs=confusion_of, usual=True)
def accuracy(confusion: Table) -> Floats:
    """Share of decisions that were right."""
    tp, fp, fn, tn = cells(confusion)
    return (tp + tn) / (tp + fp + fn + tn)


@binary(formula="(FP+FN) / all", unit="ratio", better="lower", needs=confusion_of)
def error_rate(confusion: Table) -> Floats:
    """Share of decisions that were wrong."""
    tp, fp, fn, tn = cells(confusion)
    return (fp + fn) / (tp + fp + fn + tn)


@binary(
    formula="TP / (TP+FP)",
    undefined="no positive decision",
    unit="ratio",
    better="higher",
    needs=confusion_of,
    support=lambda confusion: confusion.total("chosen"),
    usual=True,
)
def precision(confusion: Table) -> Floats:
    """Share of positive decisions that were right."""
    tp, fp, _, _ = cells(confusion)
    return tp / (tp + fp)


@binary(
    formula="TP / (TP+FN)",
    undefined="no positive outcome",
    unit="ratio",
    better="higher",
    needs=confusion_of,
    support=lambda confusion: confusion.total("positives"),
    usual=True,
)
def recall(confusion: Table) -> Floats:
    """Share of positive outcomes that the model caught."""
    tp, _, fn, _ = cells(confusion)
    return tp / (tp + fn)


@binary(
    formula="TN / (TN+FP)",
    undefined="no negative outcome",
    unit="ratio",
    better="higher",
    needs=confusion_of,
    support=lambda confusion: confusion.total("negatives"),
)
def specificity(confusion: Table) -> Floats:
    """Share of negative outcomes that the model let pass."""
    _, fp, _, tn = cells(confusion)
    return tn / (tn + fp)


@binary(
    formula="2TP / (2TP+FP+FN)",
    undefined="no positive outcome or decision",
    unit="ratio",
    better="higher",
    needs=confusion_of,
    support=_positives,
    usual=True,
)
def f1(confusion: Table) -> Floats:
    """Harmonic mean of precision and recall."""
    return fbeta(confusion, 1)


@binary(
    formula="(1+β²)TP / ((1+β²)TP + β²FN + FP)",
    undefined="no positive outcome or decision",
    unit="ratio",
    better="higher",
    needs=lambda model, beta: confusion_of(model),
    support=_positives,
    parameters={"beta": Parameter(POSITIVE)},
)
def fbeta(confusion: Table, beta: float) -> Floats:
    """Like F1, with recall counting beta times as much as precision."""
    tp, fp, fn, _ = cells(confusion)
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


@binary(
    formula="(TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN))",
    undefined="outcomes, or decisions, are all of one class",
    unit="number",
    better="higher",
    needs=confusion_of,
    support=rarer_class,
    usual=True,
)
def mcc(confusion: Table) -> Floats:
    """Matthews correlation between decisions and outcomes, from -1 to 1."""
    tp, fp, fn, tn = cells(confusion)
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


@binary(
    formula="1 − error rate / error rate by chance",
    undefined="outcomes and decisions are all of one class",
    unit="number",
    better="higher",
    needs=confusion_of,
    support=rarer_class,
)
def kappa(confusion: Table) -> Floats:
    """Cohen's kappa: agreement between decisions and outcomes beyond chance."""
    tp, fp, fn, tn = cells(confusion)
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@binary(
    formula="TN, FP, FN and TP",
    unit="number",
    better="none",
    needs=confusion_of,
    labels=("outcome", "prediction"),
    usual=True,
)
def confusion(table: Table, classes: tuple[str, ...]) -> Breakdown:
    """Pairs with this outcome and this prediction, by weight."""
    groups, (negative, positive) = table["group"], classes
    outcomes, predictions = [negative, negative, positive, positive], [negative, positive, negative, positive]
    values = np.stack([table[cell] for cell in ("tn", "fp", "fn", "tp")], axis=1).ravel().astype(float)
    labels = {"outcome": outcomes * len(groups), "prediction": predictions * len(groups)}
    return Breakdown(groups.repeat(4), labels, values)


@binary(
    formula="mean −ln(probability given to the outcome)",
    undefined="no scores",
    unit="number",
    better="lower",
    needs=lambda _: [LOG_LOSS, SCORE_COUNTS],
    unsuited=needs_probabilities,
    excludes=True,
    usual=True,
)
def log_loss(losses: Table, counts: Table) -> Floats:
    """Mean negative log of the probability given to the outcome."""
    return if_scored(counts, mean(losses))


@binary(
    formula="P(a positive scores above a negative), ties counting ½",
    undefined="one class, or no scores",
    unit="number",
    better="higher",
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=rarer_class,
    excludes=True,
    usual=True,
)
def auc(counts: Table, scores: Table) -> Floats:
    """Area under the ROC curve."""
    if not scores.rows:
        return np.full(scores.size, np.nan)
    curves, negative = Curves(scores.rows), scores["negative"]
    area = scores.total(curves.share(scores["positive"]) * (curves.share_below(negative) + curves.share(negative) / 2))
    return if_scored(counts, np.where(rarer_class(counts) > 0, area.clip(0, 1), np.nan))

"""Binary metrics of the decisions. TP, FP, FN and TN are weighted counts."""

from functools import partial

import numpy as np

from monitor.columns import Floats, Rows
from monitor.config import ModelConfig
from monitor.metrics.registry import CORRELATION, NOT_NEGATIVE, POSITIVE, SHARE, Breakdown, Metrics, Parameter
from monitor.tasks.binary.pairs import decisions
from monitor.windows.accumulators import Accumulator, Table, weights
from monitor.windows.accumulators.sums import Sums

METRICS = Metrics()


def _confusion(pairs: Rows, threshold: float) -> Rows:
    chosen = decisions(pairs, threshold)
    outcome = pairs["outcome"]
    weight = weights(pairs)
    positive = weight * outcome
    negative = weight * (1 - outcome)
    cells = {"tp": positive * chosen, "fp": negative * chosen}
    cells |= {"fn": positive - cells["tp"], "tn": negative - cells["fp"]}
    return cells | {"positives": outcome, "negatives": 1 - outcome, "chosen": chosen}


def confusion_of(model: ModelConfig) -> list[Accumulator]:
    return [Sums(f"confusion({model.threshold})", partial(_confusion, threshold=model.threshold))]


def cells(confusion: Table) -> tuple[Floats, Floats, Floats, Floats]:
    return confusion.total("tp"), confusion.total("fp"), confusion.total("fn"), confusion.total("tn")


def _positives(confusion: Table) -> Floats:
    return np.maximum(confusion.total("positives"), confusion.total("chosen"))


def rarer_class(counts: Table, *_: Table) -> Floats:
    return np.minimum(counts.total("positives"), counts.total("negatives"))


@METRICS.add(
    formula="(TP+TN) / all",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=confusion_of,
    default=True,
    default_margin="2%",
    pair_heading="",
)
def accuracy(confusion: Table) -> Floats:
    """Share of decisions that were right."""
    tp, fp, fn, tn = cells(confusion)
    return (tp + tn) / (tp + fp + fn + tn)


@METRICS.add(formula="(FP+FN) / all", unit="ratio", better="lower", range=SHARE, needs=confusion_of)
def error_rate(confusion: Table) -> Floats:
    """Share of decisions that were wrong."""
    tp, fp, fn, tn = cells(confusion)
    return (fp + fn) / (tp + fp + fn + tn)


@METRICS.add(
    formula="TP / (TP+FP)",
    undefined="no positive decision",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=confusion_of,
    support=lambda confusion: confusion.total("chosen"),
    default=True,
)
def precision(confusion: Table) -> Floats:
    """Share of positive decisions that were right."""
    tp, fp, _, _ = cells(confusion)
    return tp / (tp + fp)


@METRICS.add(
    formula="TP / (TP+FN)",
    undefined="no positive outcome",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=confusion_of,
    support=lambda confusion: confusion.total("positives"),
    default=True,
)
def recall(confusion: Table) -> Floats:
    """Share of positive outcomes that the model caught."""
    tp, _, fn, _ = cells(confusion)
    return tp / (tp + fn)


@METRICS.add(
    formula="TN / (TN+FP)",
    undefined="no negative outcome",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=confusion_of,
    support=lambda confusion: confusion.total("negatives"),
)
def specificity(confusion: Table) -> Floats:
    """Share of negative outcomes that the model let pass."""
    _, fp, _, tn = cells(confusion)
    return tn / (tn + fp)


@METRICS.add(
    formula="FN / (FN+TN)",
    undefined="no negative decision",
    unit="ratio",
    better="lower",
    range=SHARE,
    needs=confusion_of,
    support=lambda confusion: confusion.total("positives") + confusion.total("negatives") - confusion.total("chosen"),
)
def false_omission_rate(confusion: Table) -> Floats:
    """Share of negative decisions that were wrong, such as fraud among the payments that were let through."""
    _, _, fn, tn = cells(confusion)
    return fn / (fn + tn)


@METRICS.add(
    formula="2TP / (2TP+FP+FN)",
    undefined="no positive outcome or decision",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=confusion_of,
    support=_positives,
    default=True,
)
def f1(confusion: Table) -> Floats:
    """Harmonic mean of precision and recall."""
    return fbeta(confusion, 1)


@METRICS.add(
    formula="(1+β²)TP / ((1+β²)TP + β²FN + FP)",
    undefined="no positive outcome or decision",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=lambda model, beta: confusion_of(model),
    support=_positives,
    parameters={"beta": Parameter(POSITIVE)},
)
def fbeta(confusion: Table, beta: float) -> Floats:
    """Like F1, with recall counting beta times as much as precision."""
    tp, fp, fn, _ = cells(confusion)
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


@METRICS.add(
    formula="(TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN))",
    undefined="outcomes, or decisions, are all of one class",
    unit="number",
    better="higher",
    range=CORRELATION,
    needs=confusion_of,
    support=rarer_class,
    default=True,
)
def mcc(confusion: Table) -> Floats:
    """Matthews correlation between decisions and outcomes, from -1 to 1."""
    tp, fp, fn, tn = cells(confusion)
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


@METRICS.add(
    formula="1 − error rate / error rate by chance",
    undefined="outcomes and decisions are all of one class",
    unit="number",
    better="higher",
    range=CORRELATION,
    needs=confusion_of,
    support=rarer_class,
)
def kappa(confusion: Table) -> Floats:
    """Cohen's kappa: agreement between decisions and outcomes beyond chance."""
    tp, fp, fn, tn = cells(confusion)
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@METRICS.add(
    formula="TN, FP, FN and TP",
    unit="number",
    better="none",
    range=NOT_NEGATIVE,
    needs=confusion_of,
    labels=("outcome", "prediction"),
    default=True,
)
def confusion(table: Table, classes: tuple[str, ...]) -> Breakdown:
    """Pairs with this outcome and this prediction, by weight."""
    groups = table["group"]
    negative, positive = classes
    outcomes = [negative, negative, positive, positive]
    predictions = [negative, positive, negative, positive]
    values = np.stack([table[cell] for cell in ("tn", "fp", "fn", "tp")], axis=1).ravel().astype(float)
    labels = {"outcome": outcomes * len(groups), "prediction": predictions * len(groups)}
    return Breakdown(groups.repeat(4), labels, values)

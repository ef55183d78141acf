"""Binary metrics of the scores, whatever the threshold. p is the score."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from monitor.columns import Floats, Rows, take
from monitor.config import ModelConfig
from monitor.metrics.registry import CORRELATION, NOT_NEGATIVE, SHARE, UNBOUNDED, Metrics, Parameter
from monitor.metrics.thresholds import Goal, best_cuts
from monitor.tasks.binary.decision_metrics import rarer_class
from monitor.tasks.binary.pairs import has_score, is_surely_score, log_losses
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.keyed import KeyedSums
from monitor.windows.accumulators.scores import Curves, Scores
from monitor.windows.accumulators.sums import Mean, Sums, mean

METRICS = Metrics()

_BIN_EDGES = np.arange(1, 10) / 10


def _score_counts(pairs: Rows) -> Rows:
    scored = has_score(pairs)
    positives = np.where(scored, pairs["outcome"], 0)
    negatives = np.where(scored, 1 - pairs["outcome"], 0)
    return {"positives": positives, "negatives": negatives, "certain": is_surely_score(pairs), "excluded": ~scored}


def _points(pairs: Rows) -> Rows:
    positive = weights(pairs) * pairs["outcome"]
    points = {"score": pairs["prediction"], "positive": positive, "negative": weights(pairs) - positive}
    return take(points | {"pair": np.arange(len(positive))}, has_score(pairs)) if "form" in pairs else points


def _log_loss(pairs: Rows) -> Floats:
    return np.where(has_score(pairs), log_losses(pairs["outcome"], pairs["prediction"]), np.nan)


def _brier(pairs: Rows) -> Floats:
    score = pairs["prediction"]
    outcome = pairs["outcome"]
    return np.where(has_score(pairs), outcome * (1 - score) ** 2 + (1 - outcome) * score**2, np.nan)


def _gaps(pairs: Rows) -> Rows:
    """Each pair's bin and gap. A score on an edge goes in the bin below, as in scikit-learn's `calibration_curve`."""
    score = pairs["prediction"]
    weight = np.where(has_score(pairs), weights(pairs), 0)
    return {"bin": np.searchsorted(_BIN_EDGES, score), "weight": weight, "gap": weight * (pairs["outcome"] - score)}


SCORE_COUNTS = Sums("score_counts", _score_counts)
SCORES = Scores("scores", _points)
LOG_LOSS = Mean("log_loss", _log_loss)
BRIER = Mean("brier", _brier)
CALIBRATION = KeyedSums("calibration", ("bin",), _gaps)


def if_scored(counts: Table, values: Floats) -> Floats:
    """Bare zeros and ones are taken for scores only beside predictions that certainly are."""
    return np.where(counts.total("certain") > 0, values, np.nan)


def needs_probabilities(model: ModelConfig) -> str | None:
    return "needs probabilities, not `scores: raw`" if model.scores == "raw" else None


@METRICS.add(
    formula="mean −ln(probability given to the outcome)",
    undefined="no scores",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [LOG_LOSS, SCORE_COUNTS],
    unsuited=needs_probabilities,
    excludes=True,
    default=True,
)
def log_loss(losses: Table, counts: Table) -> Floats:
    """Mean negative log of the probability given to the outcome."""
    return if_scored(counts, mean(losses))


@METRICS.add(
    formula="P(a positive scores above a negative), ties counting ½",
    undefined="one class, or no scores",
    unit="number",
    better="higher",
    range=SHARE,
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=rarer_class,
    excludes=True,
    default=True,
    default_margin="1%",  # 5% of an AUC of 0.85 would be an eighth of all that the model knows
)
def auc(counts: Table, scores: Table) -> Floats:
    """Area under the ROC curve."""
    if not scores.rows:
        return np.full(scores.size, np.nan)
    curves = Curves(scores.rows)
    negative = scores["negative"]
    outranked = curves.below(negative) + negative / 2
    by_curve = curves.total(curves.share(scores["positive"]) * outranked) / curves.total(negative)
    area = np.bincount(scores["group"][curves.starts], by_curve, scores.size)
    return if_scored(counts, np.where(rarer_class(counts) > 0, area.clip(0, 1), np.nan))


@METRICS.add(
    formula="2·AUC − 1",
    undefined="one class, or no scores",
    unit="number",
    better="higher",
    range=CORRELATION,
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=rarer_class,
    excludes=True,
)
def gini(counts: Table, scores: Table) -> Floats:
    """Gini coefficient of the scores: 0 for a random order, 1 for a perfect one."""
    return 2 * auc(counts, scores) - 1


@METRICS.add(
    formula="Σ precision × gain in recall, over all thresholds",
    undefined="no positive outcome, or no scores",
    unit="number",
    better="higher",
    range=SHARE,
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=lambda counts, _: counts.total("positives"),
    excludes=True,
)
def average_precision(counts: Table, scores: Table) -> Floats:
    """Area under the precision-recall curve."""
    if not scores.rows:
        return np.full(scores.size, np.nan)
    curves = Curves(scores.rows)
    positive = scores["positive"]
    area = scores.total(curves.share(positive) * curves.precision(positive, scores["negative"]))
    return if_scored(counts, np.where(counts.total("positives") > 0, area.clip(0, 1), np.nan))


@METRICS.add(
    formula="mean (y−p)²",
    undefined="no scores",
    unit="number",
    better="lower",
    range=SHARE,
    needs=lambda _: [BRIER, SCORE_COUNTS],
    unsuited=needs_probabilities,
    excludes=True,
)
def brier(losses: Table, counts: Table) -> Floats:
    """Brier score: the mean squared error of the probabilities."""
    return if_scored(counts, mean(losses))


@METRICS.add(
    formula="Σ share of pairs × |mean y − mean p|, over 10 equal-width bins of p",
    undefined="no scores",
    unit="number",
    better="lower",
    range=SHARE,
    needs=lambda _: [SCORE_COUNTS, CALIBRATION],
    unsuited=needs_probabilities,
    excludes=True,
    has_interval=False,  # noise only ever adds to it, so resampling would mislead
    estimable=False,  # it compares scores with real outcomes
)
def ece(counts: Table, bins: Table) -> Floats:
    """Expected calibration error: how far probabilities lie from the rates that follow them."""
    return if_scored(counts, bins.total(np.abs(bins["gap"])) / bins.total("weight"))


@METRICS.add(
    formula="the lowest score that is a positive decision when `goal` is at its best",
    undefined="one class, or no scores",
    unit="number",
    better="none",
    range=UNBOUNDED,
    needs=lambda _, goal: [SCORE_COUNTS, SCORES],
    support=rarer_class,
    parameters={"goal": Parameter(Annotated[str, AfterValidator(lambda name: Goal.parse(name).name)], "f1")},
    default=True,
)
def best_threshold(counts: Table, scores: Table, goal: str) -> Floats:
    """The threshold that would have served the goal best in this window."""
    thresholds = np.full(scores.size, np.nan)
    if scores.rows:
        groups, cuts = best_cuts(scores.rows, Goal.parse(goal))
        thresholds[groups] = cuts
    return if_scored(counts, np.where(rarer_class(counts) > 0, thresholds, np.nan))

"""Further binary metrics of the scores themselves, whatever the threshold."""

import numpy as np

from monitor.columns import Floats, Rows
from monitor.metrics.binary import (
    SCORE_COUNTS,
    SCORES,
    auc,
    binary,
    has_score,
    if_scored,
    needs_probabilities,
    rarer_class,
)
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.scores import Curves
from monitor.windows.accumulators.sums import Mean, mean
from monitor.windows.accumulators.tally import Tally

_BIN_EDGES = np.arange(1, 10) / 10


def _brier(pairs: Rows) -> Floats:
    score, outcome = pairs["prediction"], pairs["outcome"]
    return np.where(has_score(pairs), outcome * (1 - score) ** 2 + (1 - outcome) * score**2, np.nan)


def _gaps(pairs: Rows) -> Rows:
    """A score on an edge belongs to the bin below, as in scikit-learn's `calibration_curve`."""
    score, weight = pairs["prediction"], weights(pairs) * has_score(pairs)
    return {"bin": np.searchsorted(_BIN_EDGES, score), "weight": weight, "gap": weight * (pairs["outcome"] - score)}


BRIER = Mean("brier", _brier)
CALIBRATION = Tally("calibration", ("bin",), _gaps)


@binary(
    formula="2·AUC − 1",
    undefined="one class, or no scores",
    unit="number",
    better="higher",
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=rarer_class,
    excludes=True,
)
def gini(counts: Table, scores: Table) -> Floats:
    """Gini coefficient of the scores: 0 for a random order, 1 for a perfect one."""
    return 2 * auc(counts, scores) - 1


@binary(
    formula="Σ precision × gain in recall, over all thresholds",
    undefined="no positive outcome, or no scores",
    unit="number",
    better="higher",
    needs=lambda _: [SCORE_COUNTS, SCORES],
    support=lambda counts, _: counts.total("positives"),
    excludes=True,
)
def average_precision(counts: Table, scores: Table) -> Floats:
    """Area under the precision-recall curve."""
    if not scores.rows:
        return np.full(scores.size, np.nan)
    curves, positive = Curves(scores.rows), scores["positive"]
    area = scores.total(curves.share(positive) * curves.precision(positive, scores["negative"]))
    return if_scored(counts, np.where(counts.total("positives") > 0, area.clip(0, 1), np.nan))


@binary(
    formula="mean (y−p)²",
    undefined="no scores",
    unit="number",
    better="lower",
    needs=lambda _: [BRIER, SCORE_COUNTS],
    unsuited=needs_probabilities,
    excludes=True,
)
def brier(losses: Table, counts: Table) -> Floats:
    """Brier score: the mean squared error of the probabilities."""
    return if_scored(counts, mean(losses))


@binary(
    formula="Σ share of pairs × |mean y − mean p|, over 10 equal-width bins of p",
    undefined="no scores",
    unit="number",
    better="lower",
    needs=lambda _: [SCORE_COUNTS, CALIBRATION],
    unsuited=needs_probabilities,
    excludes=True,
)
def ece(counts: Table, bins: Table) -> Floats:
    """Expected calibration error: how far probabilities lie from the rates that follow them."""
    return if_scored(counts, bins.total(np.abs(bins["gap"])) / bins.total("weight"))

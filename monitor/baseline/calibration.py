"""Isotonic calibration: the rising curve from scores to how often they came true."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Rows, run_starts
from monitor.metrics.folds import FOLDS, out_of_fold, with_folds
from monitor.tasks.abilities import Calibrator


class Curve(NamedTuple):
    """A calibration curve: straight between its knots, and level beyond them."""

    scores: Floats
    probabilities: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.probabilities)


UNCHANGED = Curve(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def isotonic(scores: Floats, outcomes: Floats, weights: Floats) -> Curve:
    if not len(scores):
        return UNCHANGED
    order = np.argsort(scores)
    starts = run_starts(scores[order])
    weight = np.add.reduceat(weights[order], starts)
    positive = np.add.reduceat((weights * outcomes)[order], starts)
    # Adjacent violators are pooled here, since importing scipy's function for it takes a daemon 30 MB and a second.
    firsts = np.arange(len(starts))
    while (falls := np.diff(positive / weight) <= 0).any():
        kept = np.flatnonzero(np.append(True, ~falls))
        weight = np.add.reduceat(weight, kept)
        positive = np.add.reduceat(positive, kept)
        firsts = firsts[kept]
    knots = np.union1d(firsts, np.append(firsts[1:], len(starts)) - 1)
    return Curve(scores[order][starts][knots], (positive / weight)[firsts.searchsorted(knots, "right") - 1])


def calibration(scores: Floats, outcomes: Floats, weights: Floats) -> Curve:
    """The isotonic curve of probabilities if it lowers their squared error out of fold, or else no change."""
    if len(scores) < 2 * FOLDS:
        return UNCHANGED

    def fit(rows: Rows) -> Calibrator:
        return isotonic(rows["score"], rows["outcome"], rows["weight"])

    calibrated = out_of_fold(with_folds({"score": scores, "outcome": outcomes, "weight": weights}), fit)
    gain = weights @ ((scores - outcomes) ** 2 - (calibrated - outcomes) ** 2)
    return isotonic(scores, outcomes, weights) if gain > 0 else UNCHANGED

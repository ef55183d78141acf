"""Isotonic calibration: the rising curve from scores to how often they came true."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, run_starts

FOLDS = 5


class Curve(NamedTuple):
    """Straight between its knots, and level beyond them."""

    scores: Floats
    probabilities: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.probabilities)


UNCHANGED = Curve(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def isotonic(scores: Floats, outcomes: Floats, weights: Floats) -> Curve:
    from scipy.optimize import isotonic_regression

    order = np.argsort(scores)
    starts = run_starts(scores[order])
    weight, positive = (np.add.reduceat(values[order], starts) for values in (weights, weights * outcomes))
    fit = isotonic_regression(positive / weight, weights=weight)
    knots = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return Curve(scores[order][starts][knots], fit.x[knots])


def calibration(scores: Floats, outcomes: Floats, weights: Floats) -> Curve:
    """The isotonic curve of probabilities if it lowers their squared error out of fold, or else no change."""
    if len(scores) < 2 * FOLDS:
        return UNCHANGED
    folds = np.random.default_rng(0).permutation(len(scores)) % FOLDS
    repaired = np.empty(len(scores))
    for held in (folds == fold for fold in range(FOLDS)):
        repaired[held] = isotonic(scores[~held], outcomes[~held], weights[~held])(scores[held])
    gain = weights @ ((scores - outcomes) ** 2 - (repaired - outcomes) ** 2)
    return isotonic(scores, outcomes, weights) if gain > 0 else UNCHANGED

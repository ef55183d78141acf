"""Measures how a prediction follows an outcome, alike for numbers, scores and classes."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.metrics.misfit import agreement, rank_auc
from monitor.starter.columns import correlation

ENOUGH_PAIRS = 100  # to say that a column does not predict another


class Evidence(NamedTuple):
    """What the pairs say. Without any, they say nothing."""

    pairs: int = 0
    z: float = 0.0  # the standard errors by which the prediction follows the outcome more than noise would
    skill: float = 0.0  # 1 if it is perfect, 0 if it is as good as the mean outcome, and less if it is worse
    calibration: float = 0.0  # 1 if no shift or stretch would improve it, and towards 0 the more one would

    @property
    def certainty(self) -> float:
        """From 0 to 1. Many columns are tried, so a few standard errors prove little."""
        return min(max((self.z - 2) / 2.5, 0.0), 1.0)

    @property
    def is_on_scale(self) -> bool:
        return self.skill > 0 and self.calibration > 0.25

    @property
    def is_unrelated(self) -> bool:
        return self.pairs >= ENOUGH_PAIRS and self.z < 1.5

    @property
    def points(self) -> float:
        gain = self.certainty * (2 + 4 * self.calibration) + 1.5 * max(self.skill, 0)
        return gain - 2 * (self.skill < 0) - 3 * (self.skill < -1) - 2 * self.is_unrelated


def complete(predicted: Floats, observed: Floats) -> tuple[Floats, Floats]:
    both = ~np.isnan(predicted + observed)
    return predicted[both], observed[both]


def of_numbers(predicted: Floats, observed: Floats) -> Evidence:
    predicted, observed = complete(predicted, observed)
    if not len(observed) or not np.ptp(observed):
        return Evidence()
    skill = 1 - np.mean((observed - predicted) ** 2) / observed.var()
    return _evidence(len(observed), correlation(predicted, observed), float(skill))


def of_probabilities(matrix: Floats, observed: Floats) -> Evidence:
    usable = ~np.isnan(observed + matrix.sum(axis=1))
    matrix = matrix[usable]
    hits = observed[usable, None] == np.arange(matrix.shape[1])
    if not len(hits) or not hits.var(axis=0).any():
        return Evidence()
    skill = 1 - np.mean((hits - matrix) ** 2) / hits.var(axis=0).mean()
    follows = correlation((matrix - matrix.mean(axis=0)).ravel(), (hits - hits.mean(axis=0)).ravel())
    return _evidence(len(hits), follows, float(skill))


def _evidence(pairs: int, follows: float, skill: float) -> Evidence:
    """The best shift and stretch would give a skill of the correlation squared, and a little more by overfitting."""
    possible = max(follows, 0.0) ** 2
    shortfall = max(possible - skill - 4 * (1 - possible) / pairs, 0.0)
    calibration = np.exp(-4 * shortfall / possible) if possible else float(pairs < 3)
    return Evidence(pairs, follows * np.sqrt(pairs), skill, float(calibration))


def of_ranks(scores: Floats, observed: Floats) -> Evidence:
    """A raw score has no scale to be on."""
    auc, error = rank_auc(*complete(scores, observed))
    return Evidence(len(scores), (auc - 0.5) / error, (2 * auc - 1) * abs(2 * auc - 1))


def of_classes(chosen: Floats, observed: Floats) -> Evidence:
    """The skill is Cohen's kappa. Any two flags have the same scale, so only a high skill counts as calibration."""
    chosen, observed = complete(chosen, observed)
    accuracy, chance = agreement(chosen, observed) if len(observed) else (1.0, 1.0)
    if chance >= 1:
        return Evidence()
    z = (accuracy - chance) / np.sqrt(max(chance, 1 / len(observed)) * (1 - chance) / len(observed))
    kappa = (accuracy - chance) / (1 - chance)
    return Evidence(len(observed), float(z), kappa, max(kappa, 0.0))

"""Finds which class each of several probabilities belongs to."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from monitor.columns import Floats, Ints
from monitor.starter.columns import SampledColumn, in_order
from monitor.starter.predictions import Candidate


def class_order(candidate: Candidate, matrix: Floats, outcome: SampledColumn, rows: Ints) -> list[str]:
    """The class of each probability: the one that it is named after, or else the order that fits the outcomes."""
    count = matrix.shape[1]
    for keys in [one.name for one in candidate.columns], list(candidate.keys):
        if len(keys) == count and outcome.mostly(~np.isnan(outcome.positions(keys))):
            return keys
    labels = outcome.two_classes if count == 2 and outcome.two_classes else outcome.classes
    if len(labels) > count:
        return []
    if len(labels) < count and outcome.is_whole:
        numbered = [[str(first + place) for place in range(count)] for first in (0, 1)]
        labels = next((one for one in numbered if set(labels) <= set(one)), labels)
    labels = in_order(labels) + [f"class_{place}" for place in range(len(labels), count)]

    observed = outcome.positions(labels)[rows]
    usable = ~np.isnan(observed + matrix.sum(axis=1))
    hits = observed[usable].astype(int)
    logs = np.log(matrix[usable].clip(0.01))
    totals = np.zeros((count, count))
    np.add.at(totals, hits, logs)

    def likelihoods(order: list[str]) -> Floats:
        places = np.array([order.index(label) for label in labels])
        found: Floats = logs[np.arange(len(hits)), places[hits]]
        return found

    # scikit-learn sorts numbers by size, but as text if they are text: 0, 1, 10, 2.
    usual = max([labels, sorted(labels)], key=lambda order: likelihoods(order).sum())
    best = [labels[place] for place in linear_sum_assignment(totals.T, maximize=True)[1]]
    gains = likelihoods(best) - likelihoods(usual)
    is_clear = len(gains) and gains.sum() > max(2 * gains.std() * np.sqrt(len(gains)), 1e-9)
    return best if is_clear else usual

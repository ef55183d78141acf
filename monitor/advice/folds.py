"""Choosing on some rows and scoring on the others, so that no gain is flattered."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from monitor.columns import Floats, Rows, length, take

FOLDS = 5

# A gain helps if it is above 0 with this one-sided confidence. It is strict because a model gets several pieces of
# advice, and because folds share their training rows, which makes the sampling error look smaller than it is.
SURE_Z, SURE_SHARE = 2.88, 0.998


class Gain(TypedDict):
    """Positive is better. The interval is 95%."""

    gain: float
    gain_lower: float
    gain_upper: float
    helps: bool


def with_folds(rows: Rows) -> Rows:
    """Deals each class evenly over the folds, in a shuffled order that is the same every time."""
    shuffled = np.random.default_rng(0).permutation(length(rows))
    fold = np.empty(length(rows), np.int8)
    fold[shuffled[np.argsort(rows["outcome"][shuffled], kind="stable")]] = np.arange(length(rows)) % FOLDS
    return rows | {"fold": fold}


def out_of_fold(rows: Rows, learn: Callable[[Rows], Callable[[Floats], Floats]]) -> Floats:
    """For each row, what becomes of its score under a rule that was learnt without its fold."""
    results = np.empty(length(rows))
    for fold in range(FOLDS):
        held = rows["fold"] == fold
        results[held] = learn(take(rows, ~held))(rows["score"][held])
    return results

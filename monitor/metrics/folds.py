"""Cross-validation: fitting on some rows and scoring the others, so that no gain is flattered."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Floats, Ints, Rows, length, take

FOLDS = 5  # the customary number: each fit sees four fifths of the rows


def with_folds(rows: Rows) -> Rows:
    """Deals the rows over the folds, in a shuffled order that is the same every time."""
    return rows | {"fold": _shuffled(rows) % FOLDS}


def with_stratified_folds(rows: Rows) -> Rows:
    """Like `with_folds`, but each fold gets an even share of each `outcome`."""
    shuffled = _shuffled(rows)
    by_outcome = shuffled[np.argsort(rows["outcome"][shuffled], kind="stable")]
    fold = np.empty(length(rows), np.int8)
    fold[by_outcome] = np.arange(length(rows)) % FOLDS
    return rows | {"fold": fold}


def out_of_fold(rows: Rows, fit: Callable[[Rows], Callable[[Floats], Floats]]) -> Floats:
    """For each row, what becomes of its `score` under a function that was fitted without its `fold`."""
    results = np.empty(length(rows))
    for fold in range(FOLDS):
        held_out = rows["fold"] == fold
        fitted = fit(take(rows, ~held_out))
        results[held_out] = fitted(rows["score"][held_out])
    return results


def _shuffled(rows: Rows) -> Ints:
    return np.random.default_rng(0).permutation(length(rows))

"""Finds the items that each pair's prediction and outcome have in common."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows

T = TypeVar("T")


def once_per_batch(compare: Callable[[Rows], T]) -> Callable[[Rows], T]:
    """Keeps the result for the latest pairs, since each accumulator of each window asks for it in turn.

    `compare` may read only `prediction` and `outcome`, whose values tell whether the pairs are the same.
    """
    latest: tuple[list[list[bytes]], T] | None = None

    def cached(pairs: Rows) -> T:
        nonlocal latest
        values = [pairs["prediction"].tolist(), pairs["outcome"].tolist()]
        entry = latest  # read once, since another thread may replace it
        if entry is None or entry[0] != values:
            entry = values, compare(pairs)
            latest = entry
        return entry[1]

    return cached


def find(keys: Ints, among: Ints) -> tuple[Ints, Ints]:
    """Which of `keys` are `among` these ascending ones, and where."""
    if not len(among):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    at = np.searchsorted(among, keys).clip(max=len(among) - 1)
    found = np.flatnonzero(among[at] == keys)
    return found, at[found]


def row_f1(common: Column, predicted: Column, observed: Column) -> Floats:
    """Each row's F1, from the sizes of its sets. Empty against empty scores 1."""
    both = predicted + observed
    return np.where(both > 0, 2 * common / np.maximum(both, 1), 1.0)

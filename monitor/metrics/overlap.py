"""Finds the items that each pair's prediction and outcome have in common."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows

T = TypeVar("T")


class Shared(Generic[T]):
    """Keeps the result for the latest batch of pairs, which several summaries ask for in turn."""

    def __init__(self, work: Callable[[Rows], T]) -> None:
        self._work = work
        self._latest: tuple[Column, Column, T] | None = None

    def __call__(self, pairs: Rows) -> T:
        latest = self._latest
        if not latest or latest[0] is not pairs["prediction"] or latest[1] is not pairs["outcome"]:
            latest = self._latest = pairs["prediction"], pairs["outcome"], self._work(pairs)
        return latest[2]


def find(keys: Ints, among: Ints) -> tuple[Ints, Ints]:
    """Which of `keys` are `among` these ascending ones, and where."""
    if not len(among):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    at = np.searchsorted(among, keys).clip(max=len(among) - 1)
    found = np.flatnonzero(among[at] == keys)
    return found, at[found]


def row_f1(common: Column, predicted: Column, observed: Column) -> Floats:
    """From the sizes of each row's sets. Empty against empty scores 1."""
    both = predicted + observed
    return np.where(both > 0, 2 * common / np.maximum(both, 1), 1.0)

"""Finds the items that each pair's prediction and outcome have in common."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows

T = TypeVar("T")


class Shared(Generic[T]):
    """Keeps the result for the latest batch of pairs, which several accumulators and windows ask for in turn.

    `work` may read only the two halves. Holding on to those keeps other pairs from taking their place in memory.
    """

    def __init__(self, work: Callable[[Rows], T]) -> None:
        self._work = work
        self._latest: tuple[list[Column], T] | None = None

    def __call__(self, pairs: Rows) -> T:
        latest, halves = self._latest, [pairs["prediction"], pairs["outcome"]]
        if not latest or _memory(latest[0]) != _memory(halves):
            latest = self._latest = halves, self._work(pairs)
        return latest[1]


def _memory(columns: list[Column]) -> list[object]:
    return [values.__array_interface__ for values in columns]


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

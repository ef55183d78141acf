"""Sums by key, with a row only for the keys that occur: 1,000 classes do not cost a million cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, concat, take
from monitor.windows.accumulators.base import MOST_WEAR, Accumulator, InexactError


@dataclass(frozen=True)
class KeyedSums(Accumulator):
    """Sums by key. `terms` gives the `keys`, integers from 0 up, and the columns to sum. Rows merge in key order."""

    name: str
    keys: tuple[str, ...]
    terms: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.terms(pairs)

    def merge(self, table: Rows, group: Ints) -> Rows:
        return sum_by(table | {"group": group}, ("group", *self.keys))

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        keys = ("group", *self.keys)
        left = subtract_weights(table, removed, keys)
        occurs = np.any([values != 0 for name, values in left.items() if name not in keys], axis=0)
        return take(left, occurs) if occurs.any() else {}, {}


def subtract_weights(table: Rows, removed: Rows, keys: Sequence[str]) -> Rows:
    """For sums of counts or weights, where a cell that comes to exactly 0 is empty. Nearly 0 may be rounding."""
    before = sum_by(concat([table, _scaled(removed, keys, 0.0)]), keys)
    left = sum_by(concat([table, _scaled(removed, keys, -1.0)]), keys)
    for name in left.keys() - keys:
        is_residue = (left[name] != 0) & (np.abs(left[name]) * MOST_WEAR < np.abs(before[name]))
        if (is_residue & ~(is_count(before[name]) & is_count(left[name]))).any():
            raise InexactError
    return left


def is_count(values: Column) -> Mask:
    """Whole numbers, which subtract exactly. A large float is whole only because it has lost its fraction."""
    found: Mask = (values % 1 == 0) & (np.abs(values) < 1 << 24)
    return found


def _scaled(table: Rows, keys: Sequence[str], factor: float) -> Rows:
    return {name: values if name in keys else values * factor for name, values in table.items()}


def sum_by(table: Rows, keys: Sequence[str]) -> Rows:
    columns = [table[name].astype(np.int64, copy=False) for name in keys]
    shape = [int(values.max(initial=0)) + 1 for values in columns]
    cell = np.ravel_multi_index(columns, shape)
    if math.prod(shape) <= 4 * len(cell) + 1024:  # few enough cells that counting them all beats sorting
        present = np.flatnonzero(np.bincount(cell))
        used = present
    else:
        present, cell = np.unique(cell, return_inverse=True)
        used = np.arange(len(present))
    sums = {name: np.bincount(cell, values)[used].astype(float) for name, values in table.items() if name not in keys}
    return dict(zip(keys, np.unravel_index(present, shape), strict=True)) | sums

"""Sums by key, with a row only for the keys that occur: 1,000 classes do not cost a million cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns import Ints, Rows
from monitor.windows.accumulators.base import Accumulator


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

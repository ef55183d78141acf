"""Accumulators with one row per group."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows, length, take
from monitor.windows.accumulators.base import Accumulator, Table, weights


class _Groups:
    def __init__(self, group: Ints) -> None:
        self._group = group
        self._single = group.min() == group.max()
        self.present = group[:1].astype(np.int64) if self._single else np.flatnonzero(np.bincount(group))

    def sum(self, values: Column) -> Floats:
        if self._single:
            return np.array([values.sum(dtype=float)])
        return np.bincount(self._group, values)[self.present].astype(float)

    def spread(self, per_group: Column) -> Column:
        """Each row's value, from one for each group that is present."""
        dense = np.empty(self.present[-1] + 1, per_group.dtype)
        dense[self.present] = per_group
        return dense[self._group]

    def max(self, values: Column) -> Floats:
        largest = np.full(self.present[-1] + 1, -np.inf)
        np.fmax.at(largest, self._group, values)
        return largest[self.present]


class Additive(Accumulator):
    def merge(self, table: Rows, group: Ints) -> Rows:
        groups = _Groups(group)
        return {"group": groups.present} | {name: groups.sum(values) for name, values in table.items()}


@dataclass(frozen=True)
class Sums(Additive):
    """The sum of each column that `terms` gives."""

    name: str
    terms: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.terms(pairs)


@dataclass(frozen=True)
class Mean(Additive):
    """The weighted mean of a value per pair. A pair whose value is NaN is left out, and counted as `excluded`."""

    name: str
    value: Callable[[Rows], Floats]

    def add(self, pairs: Rows) -> Rows:
        values = self.value(pairs)
        weight = weights(pairs)
        excluded = np.isnan(values)
        if not excluded.any():
            return {"weight": weight, "total": weight * values, "excluded": np.zeros(len(values))}
        weight = np.where(excluded, 0, weight)
        return {"weight": weight, "total": weight * np.where(excluded, 0, values), "excluded": excluded}


def mean(table: Table) -> Floats:
    return table.total("total") / table.total("weight")


@dataclass(frozen=True)
class Largest(Accumulator):
    name: str
    value: Callable[[Rows], Floats]

    def add(self, pairs: Rows) -> Rows:
        values = self.value(pairs)
        return {"largest": values, "excluded": np.isnan(values)}

    def merge(self, table: Rows, group: Ints) -> Rows:
        groups = _Groups(group)
        largest = groups.max(table["largest"])
        excluded = groups.sum(table["excluded"])
        return {"group": groups.present, "largest": largest, "excluded": excluded}


@dataclass(frozen=True)
class Spread(Accumulator):
    """The spread of a value per pair: `squares` is the weighted sum of squared deviations from the mean.

    The mean is held as one real value plus an offset: alone, its rounding would swamp a small spread of large values.
    """

    name: str
    value: Callable[[Rows], Floats]

    def add(self, pairs: Rows) -> Rows:
        values = self.value(pairs)
        zeros = np.zeros(length(pairs))
        rows = {"weight": weights(pairs), "pivot": values, "offset": zeros, "squares": zeros}
        known = ~np.isnan(values)
        return rows if known.all() else take(rows | {"pair": np.arange(len(known))}, known)

    def merge(self, table: Rows, group: Ints) -> Rows:
        groups = _Groups(group)
        weight = groups.sum(table["weight"])
        pivot = groups.max(table["pivot"])
        offsets = table["pivot"] - groups.spread(pivot) + table["offset"]
        offset = groups.sum(table["weight"] * offsets) / weight
        squares = groups.sum(table["squares"] + table["weight"] * (offsets - groups.spread(offset)) ** 2)
        return {"group": groups.present, "weight": weight, "pivot": pivot, "offset": offset, "squares": squares}


SAMPLES = Sums("samples", lambda pairs: {"samples": np.ones(length(pairs))})

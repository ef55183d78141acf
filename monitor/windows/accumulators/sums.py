"""Accumulators with one row per group."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows, concat, length, run_starts, take
from monitor.windows.accumulators.base import Accumulator, InexactError, Table, constant, weights
from monitor.windows.accumulators.keyed import is_count, subtract_weights


class _Groups:
    """Where each group's rows lie together, as in all pairs or in panes, `reduceat` is several times quicker."""

    def __init__(self, group: Ints) -> None:
        self._group = group
        self._starts: Ints | None = None
        if np.count_nonzero(group[1:] < group[:-1]):
            counts = np.bincount(group)
            self.present = counts.nonzero()[0]
            self._counts = counts[self.present]
        else:
            self._starts = np.zeros(1, int) if group[0] == group[-1] else run_starts(group)
            self.present = group[self._starts].astype(np.int64)
            self._counts = group.searchsorted(self.present, "right") - self._starts

    def sum(self, values: Column) -> Floats:
        if values.strides == (0,):  # a `constant`
            return np.asarray(self._counts * values[0], float)
        if self._starts is None:
            return np.bincount(self._group, values)[self.present].astype(float)
        return np.add.reduceat(values, self._starts, dtype=float)

    def spread(self, per_group: Column) -> Column:
        """Each row's value, from one for each group that is present."""
        if self._starts is not None:
            return per_group.repeat(self._counts)
        dense = np.empty(self.present[-1] + 1, per_group.dtype)
        dense[self.present] = per_group
        return dense[self._group]

    def max(self, values: Column) -> Floats:
        if self._starts is not None:
            return np.fmax(np.fmax.reduceat(values, self._starts), -np.inf)
        largest = np.full(self.present[-1] + 1, -np.inf)
        np.fmax.at(largest, self._group, values)
        return largest[self.present]


class Additive(Accumulator):
    def merge(self, table: Rows, group: Ints) -> Rows:
        groups = _Groups(group)
        return {"group": groups.present} | {name: groups.sum(values) for name, values in table.items()}


@dataclass(frozen=True)
class Sums(Additive):
    """The sum of each column that `terms` gives: counts, or weights."""

    name: str
    terms: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.terms(pairs)

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        return subtract_weights(table, removed, ["group"]), {}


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
            return {"weight": weight, "total": weight * values, "excluded": constant(0.0, len(values))}
        weight = np.where(excluded, 0, weight)
        return {"weight": weight, "total": weight * np.where(excluded, 0, values), "excluded": excluded}

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        at = _rows_of(table, removed)
        left = subtract_weights(_without(table, "total"), _without(removed, "total"), ["group"])
        if (left["excluded"] < 0).any():  # a user's function has failed on a pair that it took before
            raise InexactError
        left["total"] = table["total"] - np.bincount(at, removed["total"], length(table))
        is_exact = is_count(removed["total"]) & is_count(table["total"][at])
        return left, {"group": removed["group"], "total": np.where(is_exact, 0, np.abs(removed["total"]))}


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

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        at = _rows_of(table, removed)
        if (removed["largest"] >= table["largest"][at]).any():  # only the pairs know the next largest
            raise InexactError
        return table | {"excluded": table["excluded"] - np.bincount(at, removed["excluded"], length(table))}, {}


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

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        """A value with a negative weight undoes itself."""
        at = _rows_of(table, removed)
        weight = np.bincount(at, removed["weight"], length(table))
        if (weight >= table["weight"]).any():
            raise InexactError
        both = concat([table, removed | {"weight": -removed["weight"]}])
        left = self.merge(both, both["group"])
        return left, {"group": table["group"], "weight": weight, "squares": np.abs(table["squares"] - left["squares"])}


def _rows_of(table: Rows, removed: Rows) -> Ints:
    """For each removed row, the table's row with its group."""
    at = table["group"].searchsorted(removed["group"]).clip(max=length(table) - 1)
    if (table["group"][at] != removed["group"]).any():
        raise InexactError
    return at


def _without(table: Rows, name: str) -> Rows:
    return {other: values for other, values in table.items() if other != name}


SAMPLES = Sums("samples", lambda pairs: {"samples": constant(1.0, length(pairs))})

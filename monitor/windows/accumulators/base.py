"""The interface of an accumulator, and how its tables are made and merged."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats, Ints, Rows, concat, filled, length, list_bytes, take

# Each accumulator's table, by its name. A table has a `group` column; a group is a segment, or 0 for all pairs.
Tables = dict[str, Rows]

# What was subtracted from a sum may be this many times what is left. That costs 12 of a float's 53 bits.
MOST_WEAR = 4096.0

LIST_BYTES = 1 << 20  # that one pass of `accumulate` takes


class InexactError(Exception):
    """Pairs cannot be taken out of a table without leaving a trace."""


class Accumulator(ABC):
    """Reduces pairs to a small table that can be merged with others.

    `name` must spell out every setting that it depends on: saved windows are kept or refilled by it.
    """

    name: str

    @abstractmethod
    def add(self, pairs: Rows) -> Rows:
        """A table with a row per pair, in order; or any rows, with each one's pair in a column `pair`."""

    @abstractmethod
    def merge(self, table: Rows, group: Ints) -> Rows:
        """The smallest table that says the same about each group."""

    def compact(self, table: Rows) -> Rows:
        """Trades accuracy for a bounded size, in a merged table that a time window keeps."""
        return table

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        """A merged table without some rows of `add`, and the wear that this causes (see `retraction.py`).

        `removed` has a `group` column. An accumulator that cannot do it has its pane built again.
        """
        raise InexactError


@dataclass(frozen=True)
class Table:
    """A merged table as a metric sees it. There are `size` groups, and one with no pairs has no rows."""

    rows: Rows
    size: int

    def __getitem__(self, name: str) -> Column:
        """A column, or a `KeyError`. A table of no pairs is stored without columns, so there any column is empty."""
        return self.rows[name] if self.rows else np.zeros(0, np.int64)

    def overall(self) -> "Table":
        """The table without the segments' rows."""
        return Table(take(self.rows, self["group"] == 0), self.size)

    def total(self, values: str | Column) -> Floats:
        """Per group, the sum of a column or of a value for each row."""
        return np.bincount(self["group"], self[values] if isinstance(values, str) else values, self.size).astype(float)


def weights(pairs: Rows) -> Floats:
    return filled(pairs, "weight", 1.0) if "weight" in pairs else constant(1.0, length(pairs))


def constant(value: float, size: int) -> Floats:
    """A column that holds its one value once, so its sums need no pass. `np.broadcast_to` takes five times as long."""
    return np.ndarray(size, float, np.float64(value).tobytes(), strides=(0,))


def accumulate(accumulators: Iterable[Accumulator], pairs: Rows, groupings: Sequence[Ints]) -> Tables:
    """Each accumulator's table of these pairs. A grouping gives every pair a group; no group is in two groupings."""
    if not length(pairs):
        return {}
    step = _rows_a_pass(pairs)
    if step < length(pairs):
        accumulators = list(accumulators)
        spans = (slice(start, start + step) for start in range(0, length(pairs), step))
        parts = [_accumulate(accumulators, take(pairs, span), [one[span] for one in groupings]) for span in spans]
        return merge_tables(accumulators, parts)
    return _accumulate(accumulators, pairs, groupings)


def _rows_a_pass(pairs: Rows) -> int:
    """Lists, such as the probabilities of many classes, unpack to many times their size."""
    return max(1, LIST_BYTES * length(pairs) // max(list_bytes(pairs), 1))


def _accumulate(accumulators: Iterable[Accumulator], pairs: Rows, groupings: Sequence[Ints]) -> Tables:
    tables: Tables = {}
    for accumulator in accumulators:
        added = accumulator.add(pairs)
        pair = added.pop("pair", slice(None))
        if length(added):
            tables[accumulator.name] = concat(accumulator.merge(added, group[pair]) for group in groupings)
    return tables


def merge_tables(accumulators: Iterable[Accumulator], parts: Sequence[Tables]) -> Tables:
    parts = [part for part in parts if part]
    if len(parts) == 1:
        return parts[0]
    tables: Tables = {}
    for accumulator in accumulators:
        whole = concat(part.get(accumulator.name, {}) for part in parts)
        if length(whole):
            group = whole.pop("group")
            tables[accumulator.name] = accumulator.merge(whole, group)
    return tables


def compact_tables(accumulators: Iterable[Accumulator], tables: Tables) -> Tables:
    return {one.name: one.compact(tables[one.name]) for one in accumulators if one.name in tables}

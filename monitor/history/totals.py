"""Adds pairs to the totals of their periods."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from monitor.columns import Column, Ints, Rows, column, length, mix, split_by, take
from monitor.decode.batch import segment_column
from monitor.store.history import Totals
from monitor.windows.accumulators import merge_tables
from monitor.windows.accumulators.parts import accumulate_parts
from monitor.windows.layout import Layout
from monitor.windows.segments import OTHER, NameFinder, segment_of

EXACT_ROWS = 20_000  # of a period's table; past this it is compacted, as a pane's is

_OTHER = -1  # stands for the hash of the pooled segments
_MOST_NAMES = 100_000  # that are remembered


class Adder:
    """For one slicing, or with no `fields` for all pairs together. Each period names its own segments."""

    def __init__(self, layout: Layout, fields: tuple[str, ...], find_names: NameFinder) -> None:
        self._layout = layout
        self._fields = fields
        self._find_names = find_names
        self._names: dict[int, str] = {}

    def new_totals(self) -> Totals:
        return Totals([one.name for one in self._layout.accumulators])

    def add(self, pairs: Rows, periods: Ints, totals_of: Callable[[int], Totals]) -> None:
        """`periods` has the key of each pair's period."""
        parts = [(totals_of(period), which) for period, which in split_by(periods)]
        groups = np.zeros(length(pairs), np.int64)
        if self._fields:
            hashes = reduce(mix, (column(pairs, segment_column(name), 0) for name in self._fields))
            positions = np.arange(length(pairs))
            for totals, which in parts:
                groups[which] = self._groups(totals, hashes[which], positions[which], pairs)
        added = accumulate_parts(self._layout.accumulators, pairs, [groups], [which for _, which in parts])
        for (totals, which), tables in zip(parts, added, strict=True):
            # After a config edit, an accumulator that has missed either the old pairs or the new ones is dropped.
            whole = [one for one in self._layout.accumulators if one.name in totals.accumulators]
            merged = merge_tables(whole, [totals.tables, tables])
            present = [(one, merged[one.name]) for one in whole if one.name in merged]
            totals.tables = {
                one.name: one.compact(rows) if length(rows) > EXACT_ROWS else rows for one, rows in present
            }
            totals.accumulators = [one.name for one in whole]
            totals.pairs += len(groups[which])

    def _groups(self, totals: Totals, hashes: Column, positions: Ints, pairs: Rows) -> Ints:
        """The groups of one period's pairs. New segments take its free places, the largest first."""
        distinct, first, which, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
        new = np.flatnonzero(~np.isin(distinct, totals.hashes))
        # Once some are pooled no further one is named, since it may have earlier pairs among them.
        room = 0 if _OTHER in totals.hashes else max(0, self._layout.max_segments - np.count_nonzero(totals.hashes))
        largest = new[np.argsort(-counts[new], kind="stable")]
        is_missing = distinct[largest] == 0
        for at in [*largest[is_missing], *largest[~is_missing][:room]]:
            row = positions[first[at]]
            name = self._name(take(pairs, slice(row, row + 1)))
            if name:
                totals.hashes.append(int(distinct[at]))
                totals.names.append(name)
        if _OTHER not in totals.hashes and not np.isin(distinct, totals.hashes).all():
            totals.hashes.append(_OTHER)
            totals.names.append(OTHER)
        group_of = {one: group for group, one in enumerate(totals.hashes, 1)}
        other = group_of.get(_OTHER)
        return np.array([group_of.get(one, other) for one in distinct.tolist()], np.int64)[which]

    def _name(self, pair: Rows) -> str | None:
        """The name of one pair's segment. None if its text is not stored."""
        hashes = [int(column(pair, segment_column(name), 0)[0]) for name in self._fields]
        needed = set(hashes) - {0}
        if not needed <= self._names.keys():
            if len(self._names) > _MOST_NAMES:
                self._names = {}
            self._names |= self._find_names(int(pair["event"][0]))
        if not needed <= self._names.keys():
            return None
        return segment_of(self._fields, [self._names.get(one) for one in hashes]).value

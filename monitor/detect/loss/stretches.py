"""Sums over each group's last 4, 8, 16, ... rows, in memory that grows only with the log of the longest stretch."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Column, Floats, Ints, distinct, padded, stable_order
from monitor.store.detection import StretchState

SHORTEST = 4  # rows in a stretch of level 0; each level doubles it
OVERLAP = 4  # a stretch ends after every quarter of its length

POSITION = 0  # the column of the totals that counts the group's rows


def size_of(level: Ints) -> Ints:
    return SHORTEST << level


class EndedStretches(NamedTuple):
    """The stretches that some rows completed, by group, then level, then row.

    The totals are stored column by column, since numpy is slow along a short axis.
    """

    row: Ints  # the last
    group: Ints
    level: Ints
    start: Floats  # the totals before the first row
    end: Floats  # and at the last


class Stretches:
    """A group's totals are its `POSITION`, then the running sum of each of `summed`, then its latest `stamps`."""

    def __init__(self, state: StretchState) -> None:
        self._state = state

    @property
    def totals(self) -> Floats:
        return self._state.totals

    @property
    def levels(self) -> int:
        return int(self._state.marks.shape[1])

    def forget(self, groups: slice) -> None:
        self._state.totals[groups] = 0
        self._state.marks[groups] = np.nan

    def add(
        self, group: Ints, counts: Ints, summed: list[Floats], stamps: list[Floats], lowest: Ints
    ) -> EndedStretches:
        """By group: `counts` has its number of these rows, and `lowest` the level of its shortest stretches."""
        state = self._state
        state.totals = padded(state.totals, (len(counts), 1 + len(summed) + len(stamps)))
        before = state.totals[:, POSITION].astype(np.int64)
        after = before + counts
        self._make_room(len(counts), int(after.max()))
        groups, levels, positions = _ends(before, after, lowest, self.levels)
        present = counts.nonzero()[0]
        wanted = np.concatenate([groups, present]), np.concatenate([positions, after[present]])
        totals, rows = self._totals_at(*wanted, group, counts, summed, stamps)
        end = totals[:, : len(groups)]
        state.totals[present] = totals[:, len(groups) :].T

        sizes = size_of(levels)
        marks = state.marks.reshape(-1, len(end))

        def marks_of(some: Ints) -> Ints:
            quarter = positions[some] * OVERLAP // sizes[some] % OVERLAP
            return (groups[some] * self.levels + levels[some]) * OVERLAP + quarter

        # A stretch begins where the one `OVERLAP` places before it ended: in these rows, or at a kept mark.
        start = np.empty(end.shape)
        start[:, OVERLAP:] = end[:, :-OVERLAP]
        began_earlier = (positions - sizes <= before.take(groups)).nonzero()[0]
        start[:, began_earlier] = marks[marks_of(began_earlier)].T
        latest = (positions + sizes > after.take(groups)).nonzero()[0]
        marks[marks_of(latest)] = end[:, latest].T

        # A mark is missing at first, and out of date at a level that has been out of use.
        whole = (start[POSITION] == positions - sizes).nonzero()[0]
        ended: list[Column] = [rows[: len(groups)], groups, levels, start, end]
        if len(whole) < len(groups):
            ended = [values.take(whole, axis=-1) for values in ended]
        return EndedStretches(*(values.T for values in ended))

    def _totals_at(
        self, groups: Ints, positions: Ints, group: Ints, counts: Ints, summed: list[Floats], stamps: list[Floats]
    ) -> tuple[Floats, Ints]:
        """A column with the totals of each of `groups` at its position, and the rows at which they get there."""
        earlier = self._state.totals
        firsts = counts.cumsum() - counts
        places = (firsts - earlier[:, POSITION].astype(np.int64)).take(groups) + positions  # in the order of groups
        rows = places - 1
        if counts.max() < len(group):
            order = stable_order(group)
            rows = order.take(rows)
            summed = [values.take(order) for values in summed]

        # One running sum serves all groups. A group's totals are that, less the groups before it, plus what it had.
        running = _sums_before(summed, np.concatenate([firsts, places]))
        carried = earlier[:, 1 : 1 + len(summed)].T - running[:, : len(firsts)]
        totals = np.empty((earlier.shape[1], len(groups)))
        totals[POSITION] = positions
        np.add(running[:, len(firsts) :], carried.take(groups, axis=1), out=totals[1 : 1 + len(summed)])
        for stamped, values in zip(totals[1 + len(summed) :], stamps, strict=True):
            stamped[:] = values.take(rows)
        return totals, rows

    def _make_room(self, groups: int, most_rows: int) -> None:
        shape = groups, max(most_rows.bit_length(), self.levels if self._state.marks.size else 0), OVERLAP
        self._state.marks = padded(self._state.marks, (*shape, self._state.totals.shape[1]), np.nan)


def _sums_before(columns: list[Floats], places: Ints) -> Floats:
    """Each column's sum before each of the places, among which are 0 and the end."""
    if 2 * len(places) < len(columns[0]):  # adding up the rows between few places is far quicker than a running sum
        cuts = distinct(places)
        columns = [np.add.reduceat(values, cuts[:-1]) for values in columns]
        number = np.empty(cuts[-1] + 1, np.intp)
        number[cuts] = np.arange(len(cuts))
        places = number.take(places)
    running = np.zeros((len(columns), len(columns[0]) + 1))
    for values, sums in zip(columns, running, strict=True):
        values.cumsum(out=sums[1:])
    return running.take(places, axis=1)


def _ends(before: Ints, after: Ints, lowest: Ints, level_count: int) -> tuple[Ints, Ints, Ints]:
    """The group, level and position at which each stretch ends, between each group's two counts of rows."""
    strides = size_of(np.arange(level_count)) // OVERLAP
    in_use = np.arange(level_count) >= lowest[:, None]
    done = (before[:, None] // strides).ravel()
    counts = ((after[:, None] // strides).ravel() - done) * in_use.ravel()
    groups, levels = (np.repeat(values.ravel(), counts) for values in np.indices(in_use.shape))
    numbers = np.arange(1, len(groups) + 1) + np.repeat(done + counts - np.cumsum(counts), counts)
    return groups, levels, numbers * strides.take(levels)

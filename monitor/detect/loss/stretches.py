"""Sums over each group's last 4, 8, 16, ... rows, in memory that grows only with the log of the longest stretch."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, padded, stable_order
from monitor.store.detection import StretchState

SHORTEST = 4  # rows in a stretch of level 0; each level doubles it
OVERLAP = 4  # a stretch ends after every quarter of its length

POSITION = 0  # the column of the totals that counts the group's rows


def size_of(level: Ints) -> Ints:
    return SHORTEST << level


class EndedStretches(NamedTuple):
    """The stretches that some rows completed, by group, then level, then row."""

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
        is_one_group = counts.max() == len(group)
        order = np.arange(len(group)) if is_one_group else stable_order(group)
        firsts = np.cumsum(counts) - counts
        before = state.totals[:, POSITION].astype(np.int64)
        after = before + counts

        # One running sum serves all groups. A group's totals are that, less the groups before it, plus what it had.
        running = np.zeros((len(summed), len(group) + 1))
        for values, sums in zip(summed, running, strict=True):
            np.cumsum(values if is_one_group else values[order], out=sums[1:])
        carried = state.totals[:, 1 : 1 + len(summed)] - running[:, firsts].T

        def totals_at(groups: Ints, positions: Ints) -> tuple[Floats, Ints]:
            places = (firsts - before)[groups] + positions
            rows = order[places - 1]
            sums = running.take(places, axis=1).T + carried.take(groups, axis=0)
            return np.column_stack([positions, sums, *(values[rows] for values in stamps)]), rows

        self._make_room(len(counts), int(after.max()))
        groups, levels, positions = _ends(before, after, lowest, self.levels)
        end, rows = totals_at(groups, positions)
        sizes = size_of(levels)
        marks = state.marks.reshape(-1, end.shape[1])
        mark = (groups * self.levels + levels) * OVERLAP + positions * OVERLAP // sizes % OVERLAP

        # A stretch begins where the one `OVERLAP` places before it ended: in these rows, or at a kept mark.
        start = np.roll(end, OVERLAP, axis=0)
        began_earlier = np.flatnonzero(positions - sizes <= before[groups])
        start[began_earlier] = marks[mark[began_earlier]]
        latest = np.flatnonzero(positions + sizes > after[groups])
        marks[mark[latest]] = end[latest]
        present = np.flatnonzero(counts)
        state.totals[present] = totals_at(present, after[present])[0]

        # A mark is missing at first, and out of date at a level that has been out of use.
        whole = np.flatnonzero(start[:, POSITION] == positions - sizes)
        return EndedStretches(
            rows[whole], groups[whole], levels[whole], start.take(whole, axis=0), end.take(whole, axis=0)
        )

    def _make_room(self, groups: int, most_rows: int) -> None:
        shape = groups, max(most_rows.bit_length(), self.levels if self._state.marks.size else 0), OVERLAP
        self._state.marks = padded(self._state.marks, (*shape, self._state.totals.shape[1]), np.nan)


def _ends(before: Ints, after: Ints, lowest: Ints, level_count: int) -> tuple[Ints, Ints, Ints]:
    """The group, level and position at which each stretch ends, between each group's two counts of rows."""
    strides = size_of(np.arange(level_count)) // OVERLAP
    in_use = np.arange(level_count) >= lowest[:, None]
    done = (before[:, None] // strides).ravel()
    counts = ((after[:, None] // strides).ravel() - done) * in_use.ravel()
    groups, levels = (np.repeat(values.ravel(), counts) for values in np.indices(in_use.shape))
    numbers = np.arange(1, len(groups) + 1) + np.repeat(done + counts - np.cumsum(counts), counts)
    return groups, levels, numbers * strides[levels]

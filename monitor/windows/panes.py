"""A time window, as accumulators of sixty equal spans of time."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, split_by, take
from monitor.config.windows import TimeWindow
from monitor.decode.times import MAX_AHEAD
from monitor.windows.accumulators import Accumulator, Tables
from monitor.windows.accumulators.base import InexactError
from monitor.windows.accumulators.parts import accumulate_parts
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.by_group import merged_again
from monitor.windows.retraction import replace_pairs

PANES = 60  # so a window reaches back at most 1.7% further than its length

Spans = list[tuple[float, float]]  # of time, in order

# The stored rows within some spans, with their times and their groupings.
Refill = Callable[[Spans], Iterable[tuple[Rows, Floats, list[Ints]]]]


class _Merger:
    """The merged tables of some panes. Only the groups that have changed in one of them are merged again."""

    def __init__(self, accumulators: Sequence[Accumulator], groups: int, compact: bool) -> None:
        self._accumulators = accumulators
        self._compact = compact
        self._members: dict[int, Ints] = {}  # by pane: its groups at the last update
        self._changed = np.zeros(groups, bool)
        self.tables: Tables = {}

    def note_change(self, pane: int, groups: Ints) -> None:
        if pane in self._members:
            self._changed[groups] = True

    def update(self, panes: dict[int, Tables], parts: list[Tables]) -> Mask:
        """`parts` together hold the same as `panes`. Gives the groups that have changed."""
        members = {pane: _groups_in(tables) for pane, tables in panes.items()}
        changed = self._changed
        for pane in members.keys() ^ self._members.keys():
            changed[(members if pane in members else self._members)[pane]] = True
        if changed.any():
            self.tables = _merged(self._accumulators, self.tables, parts, changed, self._compact)
        self._members = members
        self._changed = np.zeros(len(changed), bool)
        return changed


class Panes:
    """There are `groups` group numbers. The accumulators include `SAMPLES`."""

    def __init__(self, window: TimeWindow, accumulators: Sequence[Accumulator], groups: int) -> None:
        self._window = window
        self._accumulators = accumulators
        self._groups = groups
        self.width = window.length / PANES
        self.tables: dict[int, Tables] = {}
        self.stale: set[int] = set()  # to be built from the store when they are next read
        # From one scrape to the next, mostly the newest pane alone has changed.
        self._older = _Merger(accumulators, groups, compact=True)
        self._whole = _Merger(accumulators, groups, compact=False)

    def live(self, now: float) -> range:
        """The panes in the window. Without a lag, that includes what a clock that runs ahead has stamped."""
        end = now - self._window.lag
        last = self._pane(end) - 1 if self._window.lag else self._pane(now + MAX_AHEAD)
        return range(self._pane(end - self._window.length), last + 1)

    def add(self, rows: Rows, times: Floats, groupings: list[Ints], now: float, only: set[int] | None = None) -> None:
        live = self.live(now)
        taken = {}
        for pane, which in split_by(np.maximum(self._panes(times), live.start - 1)):
            if pane < live.start or (only is not None and pane not in only):
                continue
            if pane not in live or pane in self.stale:
                self._spoil(pane)  # a long lag would otherwise fill memory with panes that wait their turn
                continue
            taken[pane] = which
        parts = accumulate_parts(self._accumulators, rows, groupings, list(taken.values()))
        for pane, added in zip(taken, parts, strict=True):
            changed = np.zeros(self._groups, bool)
            changed[_groups_in(added)] = True
            old = self.tables.get(pane, {})
            self.tables[pane] = _merged(self._accumulators, old, [old, added], changed, compact=True)
            self._note_change(pane, _groups_in(added))

    def replace(self, old: Rows, new: Rows, times: Floats, groupings: list[Ints]) -> None:
        """`new` has the same pairs as `old` with other outcomes, or none if they are withdrawn."""
        for pane, which in split_by(self._panes(times)):
            if not self.tables.get(pane):
                self._spoil(pane)
                continue
            own = [groups[which] for groups in groupings]
            try:
                self.tables[pane] = replace_pairs(
                    self._accumulators, self.tables[pane], take(old, which), take(new, which), own, self._groups
                )
            except InexactError:
                self._spoil(pane)
            self._note_change(pane, np.concatenate(own))

    def spoil(self, times: Floats) -> None:
        for pane in np.unique(self._panes(times)).tolist():
            self._spoil(pane)

    def drop_old(self, now: float) -> None:
        first = self.live(now).start
        self.tables = {pane: tables for pane, tables in self.tables.items() if pane >= first}
        self.stale = {pane for pane in self.stale if pane >= first}

    def each(self, now: float, refill: Refill) -> dict[int, Tables]:
        """The window's panes that hold anything, oldest first."""
        live = self.live(now)
        due = sorted(pane for pane in self.stale if pane in live)
        self.stale.difference_update(due)
        if due:
            runs = np.split(due, np.flatnonzero(np.diff(due) > 1) + 1)
            # A little wider than the panes, so that rounding loses no row at their edges.
            spans = [((run[0] - 0.01) * self.width, (run[-1] + 1.01) * self.width) for run in runs]
            for rows, times, groupings in refill(spans):
                self.add(rows, times, groupings, now, only=set(due))
        return {pane: tables for pane, tables in sorted(self.tables.items()) if pane in live and tables}

    def merged(self, panes: dict[int, Tables]) -> tuple[Tables, Mask]:
        """The window's tables from what `each` gave, and the groups that have changed since the last call."""
        older = dict(panes)
        newest = older.popitem()[1] if older else {}
        self._older.update(older, list(older.values()))
        changed = self._whole.update(panes, [self._older.tables, newest])
        return self._whole.tables, changed

    def _note_change(self, pane: int, groups: Ints) -> None:
        self._older.note_change(pane, groups)
        self._whole.note_change(pane, groups)

    def _spoil(self, pane: int) -> None:
        self._note_change(pane, _groups_in(self.tables.pop(pane, {})))
        self.stale.add(pane)

    def _pane(self, moment: float) -> int:
        return int(np.floor(moment / self.width))

    def _panes(self, times: Floats) -> Ints:
        return np.floor(times / self.width).astype(np.int64)


def _groups_in(tables: Tables) -> Ints:
    return tables[SAMPLES.name]["group"] if tables else np.zeros(0, np.int64)


def _merged(
    accumulators: Sequence[Accumulator], old: Tables, parts: list[Tables], changed: Mask, compact: bool
) -> Tables:
    """`old`, with each accumulator's table merged from the parts."""
    tables = dict(old)
    for one in accumulators:
        own = [part[one.name] for part in parts if one.name in part]
        tables[one.name] = merged_again(one, old.get(one.name, {}), own, changed, compact)
    return {name: table for name, table in tables.items() if table}

"""A time window, as accumulators of sixty equal spans of time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, split_by, take
from monitor.config.windows import TimeWindow
from monitor.decode.times import MAX_AHEAD
from monitor.frozen import Bundle, Frozen
from monitor.windows.accumulators import Accumulator, Tables
from monitor.windows.accumulators.base import InexactError, compact_tables
from monitor.windows.accumulators.parts import accumulate_parts
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.by_group import merged_again
from monitor.windows.retraction import replace_pairs

PANES = 60  # so a window reaches back at most 1.7% further than its length

# A pane with fewer rows is spilled only between a model's jobs. In a replay, it is gone before that would pay.
LARGE_PANE = 2000

Spans = list[tuple[float, float]]  # of time, in order


class Placed:
    """Rows with their times and their groupings, for time windows that have the same accumulators."""

    def __init__(self, accumulators: Sequence[Accumulator], rows: Rows, times: Floats, groupings: list[Ints]) -> None:
        self.times = times
        self._accumulate = partial(accumulate_parts, accumulators, rows, groupings)
        self._of_all: list[Tables] = []

    def tables(self, parts: list[Ints | slice]) -> list[Tables]:
        """Those of each part. Live rows fall into one pane of each window, so the windows share their tables."""
        if not (parts and isinstance(parts[0], slice)):
            return self._accumulate(parts)
        self._of_all = self._of_all or self._accumulate(parts)
        return self._of_all


# The stored rows within some spans.
Refill = Callable[[Spans], Iterable[Placed]]


class Pane:
    """The tables of one span of time. They never change, so a report may read them later."""

    __slots__ = ("frozen", "rows_in_memory")

    def __init__(self, tables: Tables) -> None:
        self.frozen: Mapping[str, Frozen] = {name: Frozen(table) for name, table in tables.items()}
        self.rows_in_memory = sum(table.size for table in self.frozen.values())

    @property
    def groups(self) -> Ints:
        return self.frozen[SAMPLES.name].column("group") if self.frozen else np.zeros(0, np.int64)

    def tables(self) -> Tables:
        return {name: table.rows() for name, table in self.frozen.items()}

    def table(self, name: str, segments: bool) -> Rows:
        """One table, with or without the rows of the segments."""
        table = self.frozen.get(name)
        if not table or segments:
            return table.rows() if table else {}
        return table.rows(slice(table.column("group").searchsorted(0, "right")))

    def spill(self) -> None:
        if self.rows_in_memory:
            self.frozen = Bundle(self.tables())
            self.rows_in_memory = 0


_EMPTY = Pane({})


class _Merger:
    """The merged tables of some panes. Only the groups that have changed in one of them are merged again."""

    def __init__(self, accumulators: Sequence[Accumulator], groups: int, compact: bool) -> None:
        self._accumulators = accumulators
        self._compact = compact
        self._members: dict[int, Pane] = {}  # as they were at the last update
        self._changed = np.zeros(groups, bool)
        self.merged = _EMPTY

    def note_change(self, number: int, groups: Ints) -> None:
        if number in self._members:
            self._changed[groups] = True

    def update(self, panes: dict[int, Pane], parts: list[Pane]) -> Mask:
        """`parts` together hold the same as `panes`. Gives the groups that have changed."""
        changed = self._changed
        for number in panes.keys() ^ self._members.keys():
            changed[(panes.get(number) or self._members[number]).groups] = True
        if changed.any():
            self.merged = _merged(self._accumulators, self.merged, parts, changed, self._compact)
        self._members = panes
        self._changed = np.zeros(len(changed), bool)
        return changed


class Panes:
    """There are `groups` group numbers. The accumulators include `SAMPLES`."""

    def __init__(self, window: TimeWindow, accumulators: Sequence[Accumulator], groups: int) -> None:
        self._window = window
        self._accumulators = accumulators
        self._groups = groups
        self.width = window.length / PANES
        self.panes: dict[int, Pane] = {}  # by number
        self.stale: set[int] = set()  # to be built from the store when they are next read
        # From one scrape to the next, mostly the newest pane alone has changed.
        self._older = _Merger(accumulators, groups, compact=True)
        self._whole = _Merger(accumulators, groups, compact=False)

    def live(self, now: float) -> range:
        """The panes in the window. Without a lag, that includes what a clock that runs ahead has stamped."""
        end = now - self._window.lag
        last = self._pane(end) - 1 if self._window.lag else self._pane(now + MAX_AHEAD)
        return range(self._pane(end - self._window.length), last + 1)

    def add(self, rows: Placed, now: float, only: set[int] | None = None) -> None:
        live = self.live(now)
        taken = {}
        for pane, which in split_by(np.maximum(self._panes(rows.times), live.start - 1)):
            if pane < live.start or (only is not None and pane not in only):
                continue
            if pane not in live or pane in self.stale:
                self._spoil(pane)  # a long lag would otherwise fill memory with panes that wait their turn
                continue
            taken[pane] = which
        for number, tables in zip(taken, rows.tables(list(taken.values())), strict=True):
            self._add_to(number, tables)
        if taken:
            self._spill_large(before=min(taken))

    def replace(self, old: Rows, new: Rows, times: Floats, groupings: list[Ints]) -> None:
        """`new` has the same pairs as `old` with other outcomes, or none if they are withdrawn."""
        for number, which in split_by(self._panes(times)):
            tables = self.panes.get(number, _EMPTY).tables()
            own = [groups[which] for groups in groupings]
            try:
                tables = replace_pairs(
                    self._accumulators, tables, take(old, which), take(new, which), own, self._groups
                )
                self.panes[number] = Pane(tables)
            except InexactError:
                self._spoil(number)
            self._note_change(number, np.concatenate(own))

    def restore(self, number: int, tables: Tables) -> None:
        self.panes[number] = Pane(tables)
        self.panes[number].spill()
        self.stale.discard(number)

    def spoil(self, times: Floats) -> None:
        for pane in np.unique(self._panes(times)).tolist():
            self._spoil(pane)

    def drop_old(self, now: float) -> None:
        first = self.live(now).start
        self.panes = {number: pane for number, pane in self.panes.items() if number >= first}
        self.stale = {pane for pane in self.stale if pane >= first}

    def each(self, now: float, refill: Refill) -> dict[int, Pane]:
        """The window's panes that hold anything, oldest first."""
        live = self.live(now)
        due = sorted(pane for pane in self.stale if pane in live)
        self.stale.difference_update(due)
        if due:
            runs = np.split(due, np.flatnonzero(np.diff(due) > 1) + 1)
            # A little wider than the panes, so that rounding loses no row at their edges.
            spans = [((run[0] - 0.01) * self.width, (run[-1] + 1.01) * self.width) for run in runs]
            for rows in refill(spans):
                self.add(rows, now, only=set(due))
        return {number: pane for number, pane in sorted(self.panes.items()) if number in live and pane.frozen}

    def merged(self, panes: dict[int, Pane]) -> tuple[Tables, Mask]:
        """The window's tables from what `each` gave, and the groups that have changed since the last call."""
        older = dict(panes)
        newest = older.popitem()[1] if older else _EMPTY
        self._older.update(older, list(older.values()))
        changed = self._whole.update(panes, [self._older.merged, newest])
        return self._whole.merged.tables(), changed

    def spill(self) -> None:
        """All but the newest pane, which is about to change."""
        newest = max(self.panes, default=0)
        for number, pane in self.panes.items():
            if number < newest:
                pane.spill()
        self._older.merged.spill()

    def _spill_large(self, before: int) -> None:
        for number, pane in self.panes.items():
            if number < before and pane.rows_in_memory >= LARGE_PANE:
                pane.spill()

    def _add_to(self, number: int, tables: Tables) -> None:
        old = self.panes.get(number)
        if not old:
            added = Pane(compact_tables(self._accumulators, tables))
            self.panes[number] = added
        else:
            added = Pane(tables)
            changed = np.zeros(self._groups, bool)
            changed[added.groups] = True
            self.panes[number] = _merged(self._accumulators, old, [old, added], changed, compact=True)
        self._note_change(number, added.groups)

    def _note_change(self, number: int, groups: Ints) -> None:
        self._older.note_change(number, groups)
        self._whole.note_change(number, groups)

    def _spoil(self, number: int) -> None:
        self._note_change(number, self.panes.pop(number, _EMPTY).groups)
        self.stale.add(number)

    def _pane(self, moment: float) -> int:
        return int(np.floor(moment / self.width))

    def _panes(self, times: Floats) -> Ints:
        return np.floor(times / self.width).astype(np.int64)


def _merged(accumulators: Sequence[Accumulator], old: Pane, parts: list[Pane], changed: Mask, compact: bool) -> Pane:
    """`old`, with each accumulator's table merged from the parts."""
    tables = old.tables()
    for one in accumulators:
        own = [part.frozen[one.name] for part in parts if one.name in part.frozen]
        tables[one.name] = merged_again(one, tables.get(one.name, {}), own, changed, compact)
    return Pane({name: table for name, table in tables.items() if table})

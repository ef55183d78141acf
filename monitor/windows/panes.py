"""A time window, as accumulators of sixty equal spans of time."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from monitor.columns import Floats, Ints, Rows, split_by
from monitor.config.windows import TimeWindow
from monitor.decode.times import MAX_AHEAD
from monitor.windows.accumulators import Accumulator, Tables, merge_tables
from monitor.windows.accumulators.parts import accumulate_parts

PANES = 60  # so a window reaches back at most 1.7% further than its length

# The stored rows from one moment to another (or more), with their times and their groupings.
Refill = Callable[[float, float], Iterable[tuple[Rows, Floats, list[Ints]]]]


class Panes:
    def __init__(self, window: TimeWindow, accumulators: Sequence[Accumulator]) -> None:
        self._window = window
        self._accumulators = accumulators
        self.width = window.length / PANES
        self.tables: dict[int, Tables] = {}
        self.stale: set[int] = set()  # to be built from the store when they are next read
        self._older: tuple[list[Tables], Tables] = [], {}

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
            self.tables[pane] = self._compacted([self.tables.get(pane, {}), added])

    def correct(self, times: Floats) -> None:
        for pane in np.unique(self._panes(times)).tolist():
            self._spoil(pane)

    def drop_old(self, now: float) -> None:
        first = self.live(now).start
        self.tables = {pane: tables for pane, tables in self.tables.items() if pane >= first}
        self.stale = {pane for pane in self.stale if pane >= first}

    def each(self, now: float, refill: Refill) -> list[Tables]:
        """The window's panes that hold anything, oldest first."""
        live = self.live(now)
        due = sorted(pane for pane in self.stale if pane in live)
        self.stale.difference_update(due)
        for run in np.split(due, np.flatnonzero(np.diff(due) > 1) + 1) if due else ():
            # A little wider than the panes, so that rounding loses no row at their edges.
            for rows, times, groupings in refill((run[0] - 0.01) * self.width, (run[-1] + 1.01) * self.width):
                self.add(rows, times, groupings, now, only=set(run.tolist()))
        return [tables for pane, tables in sorted(self.tables.items()) if pane in live]

    def merged(self, now: float, refill: Refill) -> Tables:
        *older, newest = self.each(now, refill) or [{}]
        # From one scrape to the next, mostly the newest pane alone has changed.
        if list(map(id, older)) != list(map(id, self._older[0])):
            self._older = older, self._compacted(older)
        return merge_tables(self._accumulators, [self._older[1], newest])

    def _compacted(self, parts: list[Tables]) -> Tables:
        tables = merge_tables(self._accumulators, parts)
        return {one.name: one.compact(tables[one.name]) for one in self._accumulators if one.name in tables}

    def _spoil(self, pane: int) -> None:
        self.tables.pop(pane, None)
        self.stale.add(pane)

    def _pane(self, moment: float) -> int:
        return int(np.floor(moment / self.width))

    def _panes(self, times: Floats) -> Ints:
        return np.floor(times / self.width).astype(np.int64)

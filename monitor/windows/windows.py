"""All the windows of one stream of rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from monitor.columns import Floats, Ints, Rows, concat, length, split_by, take
from monitor.windows.layout import Layout
from monitor.windows.panes import Panes
from monitor.windows.reading import Reading, regroup
from monitor.windows.recent import Recent
from monitor.windows.segments import ALL, NameFinder, Slicing
from monitor.windows.summaries import Tables, summarise

# At least the stored rows from one moment to another on a clock.
Between = Callable[[str, float, float], Iterable[Rows]]


class Windows:
    """A row needs `seq`, `event`, `arrival`, the layout's clock, and whatever its summaries read."""

    def __init__(self, layout: Layout, between: Between, find_names: NameFinder) -> None:
        self.layout, self._between, self._find_names = layout, between, find_names
        self._slicings: list[Slicing] = []
        for fields in layout.slicings:
            self._slicings.append(Slicing(fields, layout.max_segments, 1 + sum(one.size for one in self._slicings)))
        self._recent = Recent(max((window.size for window in layout.counted), default=0), len(self._slicings))
        self._panes = {window: Panes(window, layout.summaries) for window in layout.timed}
        self._counted: dict[str, Tables] = {}  # until the rows change

    def add(self, rows: Rows, now: float) -> None:
        if not length(rows):
            return
        slots = [slicing.admit(rows) for slicing in self._slicings]
        if self.layout.counted:
            self._recent.add(rows, slots)
            self._counted = {}
        groupings = self._groupings(rows, slots)
        for panes in self._panes.values():
            panes.add(rows, rows[self.layout.clock], groupings, now)

    def correct(self, corrected: Rows) -> None:
        if length(corrected):
            self._recent.correct(corrected)
            self._counted = {}
            for panes in self._panes.values():
                panes.correct(corrected[self.layout.clock])

    def expire(self, now: float) -> None:
        for panes in self._panes.values():
            panes.drop_old(now)
        for position, slicing in enumerate(self._slicings):
            if len(idle := slicing.drop_idle(now - self.layout.idle_limit)):
                self._recent.forget(position, idle)
                self._counted = {}

    def read(self, now: float) -> Reading:
        if not self._counted:
            self._counted = {window.label: self._last(window.size) for window in self.layout.counted}
        timed = {window.label: panes.merged(now, self._refill) for window, panes in self._panes.items()}
        named = {0: ALL}
        for slicing in self._slicings:
            named |= slicing.segments(self._find_names)
        numbers = {group: number for number, group in enumerate(named)}
        tables = self._counted | timed
        return Reading(list(named.values()), {w.label: regroup(tables[w.label], numbers) for w in self.layout.windows})

    def snapshot(self) -> Iterator[Any]:
        yield self.layout.fingerprint, self._recent.rows()
        yield [slicing.state() for slicing in self._slicings]
        for panes in self._panes.values():
            yield list(panes.stale), list(panes.tables)
            yield from panes.tables.values()

    def restore(self, parts: Iterator[Any]) -> Rows | None:
        """Takes up a snapshot. If that has another layout, returns the rows that its count windows held instead."""
        fingerprint, recent = next(parts, (None, {}))
        if fingerprint != self.layout.fingerprint:
            return {name: values for name, values in recent.items() if not name.startswith("slot:")}
        self._recent.restore(recent)
        for slicing, state in zip(self._slicings, next(parts), strict=True):
            slicing.restore(state)
        for panes in self._panes.values():
            stale, kept = next(parts)
            panes.stale, panes.tables = set(stale), {pane: next(parts) for pane in kept}
        return None

    def catch_up(self, stored: Iterator[Rows], now: float, older: Rows | None = None) -> None:
        """Adds stored rows as they first came. `older` may hold rows from before the store's first."""
        first = next(stored, {})
        if older:
            older = take(older, older["seq"] < first["seq"][0]) if length(first) else older
        for rows in filter(length, chain([older or {}, first], stored)):
            # In spans of time, so that idle segments free their places on the way.
            spans = np.maximum.accumulate(rows["arrival"] // (self.layout.idle_limit / 24)).astype(np.int64)
            for _, which in split_by(spans):
                some = take(rows, which)
                self.expire(min(float(some["arrival"][0]), now))
                self.add(some, now)

    def _last(self, size: int) -> Tables:
        bases = [0, *(slicing.base for slicing in self._slicings)]
        parts = [
            summarise(self.layout.summaries, rows, [slots.astype(np.int64) + base])
            for (rows, slots), base in zip(self._recent.last(size), bases, strict=False)
        ]
        names = {name for part in parts for name in part}
        return {name: concat(part.get(name, {}) for part in parts) for name in names}

    def _groupings(self, rows: Rows, slots: list[Ints]) -> list[Ints]:
        by_segment = (some.astype(np.int64) + one.base for some, one in zip(slots, self._slicings, strict=True))
        return [np.zeros(length(rows), np.int64), *by_segment]

    def _refill(self, start: float, end: float) -> Iterator[tuple[Rows, Floats, list[Ints]]]:
        for rows in self._between(self.layout.clock, start, end):
            slots = [slicing.slots(rows) for slicing in self._slicings]
            yield rows, rows[self.layout.clock], self._groupings(rows, slots)

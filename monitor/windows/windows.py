"""All the windows of one stream of rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from monitor.columns import Floats, Ints, Rows, column, concat, length, split_by, take
from monitor.config.windows import CountWindow
from monitor.store.records import WindowState
from monitor.store.snapshots import PaneTables
from monitor.windows.accumulators import Tables, accumulate
from monitor.windows.aggregates import Aggregates, regroup
from monitor.windows.layout import Layout
from monitor.windows.panes import Panes
from monitor.windows.parts import Grouped, OnDemand, Parts, in_blocks, in_spans
from monitor.windows.recent import Recent
from monitor.windows.segments import ALL, NameFinder, Segment, Slicing

# At least the stored rows from one moment to another on a clock.
Between = Callable[[str, float, float], Iterable[Rows]]

# Sees rows as they are added, with their groupings and the segment of each group.
Watcher = Callable[[Rows, list[Ints], dict[int, Segment]], None]

# A time window may hold a single pane, so its error bars also draw on this many of its latest rows.
LATEST = 1000


class Windows:
    """A row needs `seq`, `event`, `arrival`, the layout's clock, and whatever its accumulators read."""

    def __init__(
        self, layout: Layout, between: Between, find_names: NameFinder, watcher: Watcher | None = None
    ) -> None:
        self.layout = layout
        self._between = between
        self._find_names = find_names
        self._watcher = watcher
        self._slicings: list[Slicing] = []
        for fields in layout.slicings:
            self._slicings.append(Slicing(fields, layout.max_segments, 1 + sum(one.size for one in self._slicings)))
        sizes = [window.size for window in layout.counted] + [LATEST] * bool(layout.timed)
        self._recent = Recent(max(sizes, default=0), len(self._slicings))
        self._panes = {window: Panes(window, layout.accumulators) for window in layout.timed}
        self._counted: dict[int, tuple[Grouped, Tables, Parts]] = {}  # by size, until the rows change
        self.latest_time = 0.0

    def add(self, rows: Rows, now: float) -> None:
        if not length(rows):
            return
        slots = [slicing.admit(rows) for slicing in self._slicings]
        self._recent.add(rows, slots)
        self.latest_time = max(self.latest_time, float(rows[self.layout.clock].max()))
        self._counted = {}
        groupings = self._groupings(rows, slots)
        named = self.named()  # now, while the texts of these rows are stored
        if self._watcher:
            self._watcher(rows, groupings, named)
        for panes in self._panes.values():
            panes.add(rows, rows[self.layout.clock], groupings, now)

    def correct(self, corrected: Rows) -> None:
        if length(corrected):
            self._recent.correct(corrected)
            self._spoil(corrected)

    def withdraw(self, withdrawn: Rows) -> None:
        if length(withdrawn):
            self._recent.withdraw(withdrawn)
            self._spoil(withdrawn)

    def expire(self, now: float) -> None:
        for panes in self._panes.values():
            panes.drop_old(now)
        for position, slicing in enumerate(self._slicings):
            idle = slicing.drop_idle(now - self.layout.idle_limit)
            if len(idle):
                self._recent.forget(position, idle)
                self._counted = {}

    def read(self, now: float) -> Aggregates:
        layout = self.layout
        tables: dict[str, Tables] = {}
        parts: dict[str, Parts] = {}
        for counted in layout.counted:
            _, tables[counted.label], parts[f"{counted.label}/blocks"] = self._last(counted.size)
        for timed, panes in self._panes.items():
            tables[timed.label] = panes.merged(now, self._read_stored)
            parts[f"{timed.label}/blocks"] = self._latest(since=panes.live(now).start * panes.width)
            spans = in_spans(layout.accumulators, panes.each(now, self._read_stored), layout.segment_errors)
            parts[f"{timed.label}/spans"] = spans
        named = self.named()
        numbers = {group: number for number, group in enumerate(named)}

        def renumbered(some: Parts) -> Parts:
            return OnDemand(layout.accumulators, lambda one: regroup({"": some[one.name]}, numbers).get("", {}))

        return Aggregates(
            list(named.values()),
            {window.label: regroup(tables[window.label], numbers) for window in layout.windows},
            {way: renumbered(some) for way, some in parts.items()} if layout.segment_errors else parts,
        )

    def state(self) -> WindowState:
        names = {part: name for slicing in self._slicings for part, name in slicing.names_in_use().items()}
        slots = [slicing.state() for slicing in self._slicings]
        panes = [sorted(panes.stale | panes.tables.keys()) for panes in self._panes.values()]
        return WindowState(self.layout.shape, self._recent.rows(), names, slots, panes)

    def pane_tables(self) -> PaneTables:
        return {
            (position, pane): tables
            for position, panes in enumerate(self._panes.values())
            for pane, tables in panes.tables.items()
        }

    def restore(self, state: WindowState, tables: PaneTables) -> None:
        """Takes up a state of the same shape. A pane that `tables` lacks is built from the store when it is read."""
        self._recent.restore(state.rows)
        self.latest_time = float(column(state.rows, self.layout.clock).max(initial=0.0))
        for slicing, slots in zip(self._slicings, state.slots, strict=True):
            slicing.names = dict(state.names)
            slicing.restore(slots)
        for position, (panes, numbers) in enumerate(zip(self._panes.values(), state.panes, strict=True)):
            panes.tables = {pane: tables[position, pane] for pane in numbers if (position, pane) in tables}
            panes.stale = set(numbers) - panes.tables.keys()

    def refill(self, older: Rows, names: dict[int, str], stored: Iterator[Rows], now: float) -> None:
        """Fills empty windows with all stored rows, after those of `older` that are no longer stored."""
        for slicing in self._slicings:
            slicing.names = dict(names)
        first = next(stored, {})
        if length(older) and length(first):
            older = take(older, older["seq"] < first["seq"][0])
        self.catch_up(chain([older, first], stored), now)

    def catch_up(self, stored: Iterable[Rows], now: float) -> None:
        """Adds stored rows as they first came."""
        for rows in filter(length, stored):
            # In spans of time, so that idle segments free their places on the way.
            spans = np.maximum.accumulate(rows["arrival"] // (self.layout.idle_limit / 24)).astype(np.int64)
            for _, which in split_by(spans):
                some = take(rows, which)
                self.expire(min(float(some["arrival"][0]), now))
                self.add(some, now)

    def _spoil(self, changed: Rows) -> None:
        self._counted = {}
        for panes in self._panes.values():
            panes.correct(changed[self.layout.clock])

    def _groupings_of(self, rows: Rows) -> list[Ints]:
        """For rows that have been added: their group overall, and in each slicing."""
        return self._groupings(rows, [slicing.slots(rows) for slicing in self._slicings])

    def named(self) -> dict[int, Segment]:
        """The segment of each group."""
        named = {0: ALL}
        for slicing in self._slicings:
            named |= slicing.segments(self._find_names)
        return named

    def _last(self, size: int) -> tuple[Grouped, Tables, Parts]:
        """The last rows of the groups that need error bars; the tables of every group; and the former in blocks."""
        if size not in self._counted:
            layout = self.layout
            bases = [0, *(slicing.base for slicing in self._slicings)]
            accumulators = layout.accumulators if CountWindow(size) in layout.counted else ()
            wanted = zip(bases if accumulators or layout.segment_errors else [0], self._recent.last(size), strict=False)
            grouped: Grouped = [(rows, slots.astype(np.int64) + base) for base, (rows, slots) in wanted]
            parts = [accumulate(accumulators, rows, [group]) for rows, group in grouped]
            names = {name for part in parts for name in part}
            tables = {name: concat(part.get(name, {}) for part in parts) for name in names}
            grouped = grouped if layout.segment_errors else grouped[:1]
            self._counted[size] = grouped, tables, in_blocks(layout.accumulators, grouped)
        return self._counted[size]

    def _latest(self, since: float) -> Parts:
        grouped, _, blocks = self._last(LATEST)
        masks = [column(rows, self.layout.clock) >= since for rows, _ in grouped]
        if all(mask.all() for mask in masks):
            return blocks
        inside = [(take(rows, mask), group[mask]) for (rows, group), mask in zip(grouped, masks, strict=True)]
        return in_blocks(self.layout.accumulators, inside)

    def _groupings(self, rows: Rows, slots: list[Ints]) -> list[Ints]:
        by_segment = (some.astype(np.int64) + one.base for some, one in zip(slots, self._slicings, strict=True))
        return [np.zeros(length(rows), np.int64), *by_segment]

    def _read_stored(self, start: float, end: float) -> Iterator[tuple[Rows, Floats, list[Ints]]]:
        for rows in self._between(self.layout.clock, start, end):
            yield rows, rows[self.layout.clock], self._groupings_of(rows)


def without_slots(rows: Rows) -> Rows:
    """The rows of a `WindowState`, as windows of another shape can take them."""
    return {name: values for name, values in rows.items() if not name.startswith("slot:")}

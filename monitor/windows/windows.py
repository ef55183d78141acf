"""All the windows of one stream of rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from monitor.columns import Ints, Mask, Rows, length, split_by, take
from monitor.store.records import WindowState
from monitor.store.snapshots import PaneTables
from monitor.windows.accumulators import Tables
from monitor.windows.aggregates import Aggregates, Revisions, regroup
from monitor.windows.counted import Bases, Counted, rows_by_group
from monitor.windows.layout import Layout
from monitor.windows.panes import Panes, Placed, Spans
from monitor.windows.parts import Grouped, OnDemand, PaneBlocks, Parts, in_blocks
from monitor.windows.recent import OVERALL, OVERALL_SLOT, Recent, slot_column
from monitor.windows.segments import ALL, NameFinder, Segment, Slicing

# At least the stored rows within some spans of time on a clock.
Between = Callable[[str, Spans], Iterable[Rows]]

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
        groups = 1 + sum(one.size for one in self._slicings)
        self._bases: Bases = {OVERALL: -OVERALL_SLOT}
        self._bases |= {slot_column(at): slicing.base for at, slicing in enumerate(self._slicings)}
        sizes = [window.size for window in layout.counted] + [LATEST] * bool(layout.timed)
        self._recent = Recent(max(sizes, default=0), [slicing.size for slicing in self._slicings])
        self._counted = {window: Counted(window.size, layout.accumulators, groups) for window in layout.counted}
        self._panes = {window: Panes(window, layout.accumulators, groups) for window in layout.timed}
        self._spans = {window: PaneBlocks(layout.accumulators, layout.segment_errors) for window in layout.timed}
        self._blocks: dict[int, Parts] = {}  # by size, until the rows change
        self._revisions = {window.label: np.arange(groups) for window in layout.windows}
        self._measured: dict[object, object] = {}
        self.latest_time = 0.0

    def add(self, rows: Rows, now: float) -> None:
        if not length(rows):
            return
        slots = [slicing.admit(rows) for slicing in self._slicings]
        self._recent.add(rows | {slot_column(at): some for at, some in enumerate(slots)})
        self.latest_time = max(self.latest_time, float(rows[self.layout.clock].max()))
        groupings = self._groupings(rows, slots)
        self._note_change(groupings)
        named = self.named()  # now, while the texts of these rows are stored
        if self._watcher:
            self._watcher(rows, groupings, named)
        placed = Placed(self.layout.accumulators, rows, rows[self.layout.clock], groupings)
        for panes in self._panes.values():
            panes.add(placed, now)

    def correct(self, corrected: Rows) -> None:
        """The pairs have their `former_outcome`."""
        if length(corrected):
            self._recent.correct(corrected)
            self._replace(corrected | {"outcome": corrected["former_outcome"]}, corrected)

    def withdraw(self, withdrawn: Rows) -> None:
        if length(withdrawn):
            self._recent.withdraw(withdrawn)
            self._replace(withdrawn, {})

    def correct_again(self, corrected: Rows) -> None:
        """After a restart, the panes may have these corrections already. So they are built from the store again."""
        if length(corrected):
            self._recent.correct(corrected)
            self._spoil(corrected)

    def withdraw_again(self, withdrawn: Rows) -> None:
        """As `correct_again`."""
        if length(withdrawn):
            self._recent.withdraw(withdrawn)
            self._spoil(withdrawn)

    def expire(self, now: float) -> None:
        for panes in self._panes.values():
            panes.drop_old(now)
        for at, slicing in enumerate(self._slicings):
            idle = slicing.drop_idle(now - self.layout.idle_limit)
            if len(idle):
                self._recent.forget(slot_column(at), idle)
                self._note_change([slicing.base + idle])

    def read(self, now: float) -> Aggregates:
        layout = self.layout
        found: dict[str, tuple[Tables, Mask]] = {}
        parts: dict[str, Parts] = {}
        for window, counted in self._counted.items():
            found[window.label] = counted.read(self._recent, self._bases)
            parts[f"{window.label}/blocks"] = self._last(window.size)
        for timed, panes in self._panes.items():
            each = panes.each(now, self._read_stored)
            found[timed.label] = panes.merged(each)
            parts[f"{timed.label}/blocks"] = self._latest(since=panes.live(now).start * panes.width)
            parts[f"{timed.label}/spans"] = self._spans[timed].read(list(each.values()))
        for label, (_, changed) in found.items():
            self._revisions[label][changed] += len(changed)  # so no two groups ever have the same
        named = self.named()
        numbers = {group: number for number, group in enumerate(named)}

        def renumbered(some: Parts) -> Parts:
            return OnDemand(layout.accumulators, lambda one: regroup({"": some[one.name]}, numbers).get("", {}))

        return Aggregates(
            list(named.values()),
            {window.label: regroup(found[window.label][0], numbers) for window in layout.windows},
            {way: renumbered(some) for way, some in parts.items()} if layout.segment_errors else parts,
            revisions=Revisions({label: one[list(named)] for label, one in self._revisions.items()}, self._measured),
        )

    def named(self) -> dict[int, Segment]:
        """The segment of each group."""
        named = {0: ALL}
        for slicing in self._slicings:
            named |= slicing.segments(self._find_names)
        return named

    def extent(self, now: float) -> object:
        """All that time alone can change: which panes are in each window, and how many segments are in use."""
        panes = [(one.stale | one.panes.keys()).intersection(one.live(now)) for one in self._panes.values()]
        return list(map(sorted, panes)), [len(slicing.idle(math.inf)) for slicing in self._slicings]

    def state(self) -> WindowState:
        names = {part: name for slicing in self._slicings for part, name in slicing.names_in_use().items()}
        slots = [slicing.state() for slicing in self._slicings]
        panes = [sorted(panes.stale | panes.panes.keys()) for panes in self._panes.values()]
        return WindowState(self.layout.shape, names, slots, panes)

    def rows(self) -> Iterator[Rows]:
        """Those of the count windows, in order and a few at a time."""
        return self._recent.rows()

    def pane_tables(self) -> PaneTables:
        for position, panes in enumerate(self._panes.values()):
            for number, pane in panes.panes.items():
                yield (position, number), pane.tables()

    def restore(self, state: WindowState, rows: Iterable[Rows], tables: PaneTables) -> None:
        """Takes up a state of the same shape. A pane that `tables` lacks is built from the store when it is read."""
        for some in filter(length, rows):
            self._recent.add(some)
            self.latest_time = max(self.latest_time, float(some[self.layout.clock].max()))
        for slicing, slots in zip(self._slicings, state.slots, strict=True):
            slicing.names = dict(state.names)
            slicing.restore(slots)
        timed = list(self._panes.values())
        for panes, numbers in zip(timed, state.panes, strict=True):
            panes.stale = set(numbers)
        for (position, number), of_pane in tables:
            timed[position].restore(number, of_pane)

    def refill(self, older: Iterable[Rows], names: dict[int, str], stored: Iterator[Rows], now: float) -> None:
        """Fills empty windows with all stored rows, after those of `older` that are no longer stored."""
        for slicing in self._slicings:
            slicing.names = dict(names)
        first = next(stored, {})
        if length(first):
            older = (take(rows, rows["seq"] < first["seq"][0]) for rows in filter(length, older))
        self.catch_up(chain(map(without_slots, older), [first], stored), now)

    def catch_up(self, stored: Iterable[Rows], now: float) -> None:
        """Adds stored rows as they first came."""
        for rows in filter(length, stored):
            # In spans of time, so that idle segments free their places on the way.
            spans = np.maximum.accumulate(rows["arrival"] // (self.layout.idle_limit / 24)).astype(np.int64)
            for _, which in split_by(spans):
                some = take(rows, which)
                self.expire(min(float(some["arrival"][0]), now))
                self.add(some, now)

    def spill(self) -> None:
        self._recent.spill()
        for panes in self._panes.values():
            panes.spill()

    def close(self) -> None:
        """Lets go of its owner's methods. In a cycle, both would stay in memory until a full collection."""
        del self._between, self._watcher

    def _replace(self, old: Rows, new: Rows) -> None:
        groupings = self._groupings_of(old)
        self._note_change(groupings)
        for panes in self._panes.values():
            panes.replace(old, new, old[self.layout.clock], groupings)

    def _spoil(self, changed: Rows) -> None:
        self._note_change(self._groupings_of(changed))
        for panes in self._panes.values():
            panes.spoil(changed[self.layout.clock])

    def _note_change(self, groupings: list[Ints]) -> None:
        """The recent rows of these groups have changed."""
        self._blocks = {}
        for counted in self._counted.values():
            for groups in groupings:
                counted.changed[groups] = True

    def _groupings_of(self, rows: Rows) -> list[Ints]:
        """For rows that have been added: their group overall, and in each slicing."""
        return self._groupings(rows, [slicing.slots(rows) for slicing in self._slicings])

    def _with_error_bars(self, size: int) -> list[Grouped]:
        """The last rows of the groups that need error bars."""
        bases = self._bases if self.layout.segment_errors else {OVERALL: self._bases[OVERALL]}
        return [partial(rows_by_group, self._recent.last(size, column), base) for column, base in bases.items()]

    def _last(self, size: int) -> Parts:
        if size not in self._blocks:
            self._blocks[size] = in_blocks(self.layout.accumulators, self._with_error_bars(size))
        return self._blocks[size]

    def _latest(self, since: float) -> Parts:
        clock = self.layout.clock
        groupings = self._with_error_bars(LATEST)
        if all(rows[clock].min() >= since for grouped in groupings for rows, _ in grouped()):
            return self._last(LATEST)

        def inside(grouped: Grouped) -> Iterator[tuple[Rows, Ints]]:
            for rows, group in grouped():
                is_inside = rows[clock] >= since
                yield take(rows, is_inside), group[is_inside]

        return in_blocks(self.layout.accumulators, [partial(inside, grouped) for grouped in groupings])

    def _groupings(self, rows: Rows, slots: list[Ints]) -> list[Ints]:
        by_segment = (some.astype(np.int64) + one.base for some, one in zip(slots, self._slicings, strict=True))
        return [np.zeros(length(rows), np.int64), *by_segment]

    def _read_stored(self, spans: Spans) -> Iterator[Placed]:
        clock = self.layout.clock
        for rows in self._between(clock, spans):
            inside = take(rows, np.searchsorted(np.ravel(spans), rows[clock]) % 2 == 1)
            if length(inside):
                yield Placed(self.layout.accumulators, inside, inside[clock], self._groupings_of(inside))


def without_slots(rows: Rows) -> Rows:
    """Saved rows, as windows of another shape can take them."""
    return {name: values for name, values in rows.items() if not name.startswith("slot:")}

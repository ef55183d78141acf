"""The history of one stream: the archive, and the totals of the pairs that are still stored.

Those are worked out only when someone asks, so ingest pays nothing for them. They then stay in memory, and the next
reader adds only what is new.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo

import numpy as np

from monitor.columns import Rows, length, size_in_bytes, take
from monitor.history.archive import Archive
from monitor.history.calendar import By, Calendar
from monitor.history.totals import Adder
from monitor.store.blocks import BLOCKS_A_SLICE
from monitor.store.history import Totals
from monitor.store.ledger import Ledger
from monitor.windows.layout import Layout

MOST_BYTES = 32 << 20  # that stay in memory between two readers


class StoredTotals:
    """The totals of the stored pairs from the period `first` on, for one unit and one slicing."""

    def __init__(self, ledger: Ledger, layout: Layout, unit: Calendar, fields: tuple[str, ...], first: float) -> None:
        self._ledger = ledger
        self._clock = layout.clock
        self.unit = unit
        self._adder = Adder(layout, fields, ledger.segment_names)
        self.first = first
        self.by_period: defaultdict[int, Totals] = defaultdict(self._adder.new_totals)
        self._through = 0  # the `seq` that they have reached
        self._stale: set[int] = set()

    def spoil(self, periods: Iterable[int]) -> None:
        """They are worked out again at the next update."""
        self._stale.update(periods)

    def update(self) -> Iterator[None]:
        """Catches up with the pairs that are stored now. It pauses after each slice, for other work."""
        blocks = self._ledger.pairs.blocks
        stale = sorted(period for period in self._stale if period >= self.first)
        self._stale = set()
        after = self._through
        self._through = self._ledger.progress.last_seq
        start = self.unit.start(int(self.first)) if math.isfinite(self.first) else -math.inf
        lasts = set(blocks.lasts({"last": after + 1, f"{self._clock}_to": start}, {}))
        for period in stale:
            self.by_period.pop(period, None)
        if stale:
            reaches_them = {f"{self._clock}_to": self.unit.start(stale[0])}
            lasts.update(blocks.lasts(reaches_them, {f"{self._clock}_from": self.unit.end(stale[-1])}))
        ordered = sorted(lasts)
        for at in range(0, len(ordered), BLOCKS_A_SLICE):
            for pairs in blocks.read_many(ordered[at : at + BLOCKS_A_SLICE]):
                periods = self.unit.keys(pairs[self._clock])
                wanted = (periods >= self.first) & ((pairs["seq"] > after) | np.isin(periods, stale))
                if wanted.any():
                    self._adder.add(take(pairs, wanted), periods[wanted], self.by_period.__getitem__)
            yield

    def size_in_bytes(self) -> int:
        tables = (table for totals in self.by_period.values() for table in totals.tables.values())
        return sum(size_in_bytes(table) + 120 * len(table) for table in tables)


class StreamHistory:
    def __init__(self, ledger: Ledger, layout: Layout, zone: tzinfo) -> None:
        self._ledger = ledger
        self._layout = layout
        self._zone = zone
        self.archive = Archive(ledger, layout, zone)
        self._stored: dict[tuple[By, tuple[str, ...]], StoredTotals] = {}  # the least recently read first
        self._lent: list[StoredTotals] = []

    def correct(self, corrected: Rows) -> None:
        """For pairs that have changed, or been withdrawn."""
        if not length(corrected):
            return
        for stored in *self._stored.values(), *self._lent:
            stored.spoil(np.unique(stored.unit.keys(corrected[self._layout.clock])).tolist())

    def expire_through(self, last: int, latest_time: float, now: float) -> None:
        """Archives and drops the pairs up to this `seq`. It waits for readers, who would count them twice."""
        if self._lent or not self._ledger.pairs.blocks.notes.any_at_most("last", last):
            return
        before = {unit: self.archive.counts(unit) for unit, _ in self._stored}
        self.archive.expire_through(last, latest_time, now)
        for (unit, _), stored in self._stored.items():
            stored.spoil(period for period, _ in self.archive.counts(unit).items() - before[unit].items())

    @contextmanager
    def reading(self, unit: By, fields: tuple[str, ...], first: float) -> Iterator[StoredTotals]:
        """Totals for one reader alone, who must `update` them. If the reader gives up, they are thrown away."""
        stored = self._stored.pop((unit, fields), None)
        if stored is None or stored.first > first:
            stored = StoredTotals(self._ledger, self._layout, Calendar(self._zone, unit), fields, first)
        self._lent.append(stored)
        try:
            yield stored
        finally:
            self._lent.remove(stored)
        self._stored[unit, fields] = stored
        while sum(one.size_in_bytes() for one in self._stored.values()) > MOST_BYTES:
            del self._stored[next(iter(self._stored))]

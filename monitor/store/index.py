"""Finds stored events by the hash of their id, at a cost that does not follow the size of the store.

An entry is one int64: the top 32 bits of the hash, then the low 32 bits of the event's `seq`. So a look-up gives
candidates, never too few, which the join compares in full.

New entries wait in memory, in a few sorted runs. On disk, entries are sorted and cut into pages by their top bits, so
that a look-up reads one page. When memory is full, a sweep merges it into the pages, a slice at a time. What has not
been swept is read again from the stored events after a restart. The pages are a cache: if they are lost or
damaged, they are rebuilt from all the stored events.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from monitor.columns import Column, Ints, Rows, distinct, run_starts
from monitor.store.cache import Cache, CacheDamageError
from monitor.store.ledger import Ledger
from monitor.store.records import IndexState

PAGE_ENTRIES = 600  # at most, on average: several pages fit in one of SQLite's
SLICE_PAGES = 1024
SPILL_ENTRIES = 2_000_000  # a rebuild holds this many in memory

_LOW = (1 << 32) - 1
# The range of hashes.
_FIRST = -(1 << 31)
_END = 1 << 31
_BUCKET_SHIFT = 26  # a rebuild sorts 64 ranges of hashes, one at a time
_BUCKETS = np.arange(_FIRST, _END, 1 << _BUCKET_SHIFT)

T = TypeVar("T")


class IdIndex:
    """A page's key is its first hash. Even an empty page is stored, so that a missing one shows."""

    def __init__(self, cache: Cache, ledger: Ledger) -> None:
        self._cache = cache
        self._events = ledger.events
        self._progress = ledger.progress
        self._mending(self._load_or_rebuild)

    def add(self, events: Rows) -> None:
        # An event without an id is only ever sought again to settle it.
        sought = (events["id_low"] != 0) | ("due" in events)
        run = np.sort((events["id_high"] & ~_LOW | events["seq"] & _LOW)[sought])
        self._load += len(run) + 100
        while self._runs and len(self._runs[-1]) <= 4 * len(run):
            run = _merged([self._runs.pop(), run])
        self._runs.append(run)

    def find(self, events: Rows) -> Ints:
        """In ascending order, the `seq` of each stored event that shares an id with these, and of a few that do not."""
        sought = (events["id_low"] != 0) | ("settles" in events)
        wanted = distinct(events["id_high"][sought] & ~_LOW)
        entries = self._mending(lambda: self._entries_of(wanted))
        last_seq = self._progress.last_seq
        seqs = distinct(last_seq - ((last_seq - entries) & _LOW))  # during a sweep, an entry may occur twice
        return seqs[seqs.searchsorted(self._progress.first_seq) :]

    def sweep(self, budget: int) -> None:
        """Does a share of the sweeping: enough that each sweep ends before memory holds `budget` entries again."""
        if self._sweeping is None and self._load >= budget:
            self._mending(self._start_sweep)
        while self._sweeping is not None:
            self._mending(self._sweep_slice)
            if (self._next - _FIRST) / (_END - _FIRST) >= self._load / budget:
                break

    def _mending(self, work: Callable[[], T]) -> T:
        """Does the work, and does it again on rebuilt pages if it finds damage."""
        try:
            return work()
        except CacheDamageError as error:
            self._cache.start_afresh(error)
            self._load_or_rebuild()
            return work()

    def _load_or_rebuild(self) -> None:
        stored = self._cache.get(IndexState)
        self._file = self._cache.file
        self._pages = self._file.table("id_pages")
        self._runs: list[Column] = []
        self._load = 0  # entries in memory, and a charge for each block that a restart would have to read
        self._sweeping: Column | None = None
        self._sweeping_through = 0
        self._next = _FIRST
        # Pages from a later moment than the ledger's, as after a restore, lack events that had expired by then.
        if stored and stored.first_seq <= self._progress.first_seq and stored.last_seq <= self._progress.last_seq:
            self._state = stored
            for events in self._events.after(stored.swept_through):
                self.add(events)
        else:
            self._rebuild()

    def _entries_of(self, wanted: Column) -> Column:
        runs = self._runs if self._sweeping is None else [*self._runs, self._sweeping]
        found = [_matching(run, wanted) for run in runs]
        return np.concatenate([wanted[:0], *found, *self._from_disk(wanted)])

    def _from_disk(self, wanted: Column) -> Iterator[Column]:
        state = self._state
        if not state.entries:
            return
        hashes = wanted >> 32
        page_of = _page(hashes, np.where(hashes < state.cursor, state.new_shift, state.old_shift))
        starts = np.append(run_starts(page_of), len(wanted))
        for at in range(0, len(starts) - 1, SLICE_PAGES):
            some = starts[at : at + SLICE_PAGES + 1]
            entries = _joined(self._pages.get_many(page_of[some[:-1]].tolist()))
            yield _matching(entries, wanted[some[0] : some[-1]])

    def _take_runs(self) -> Column:
        entries = _merged([np.empty(0, np.int64), *self._runs])
        self._runs = []
        self._load = 0
        return entries

    def _start_sweep(self) -> None:
        self._sweeping = self._take_runs()
        self._sweeping_through = self._progress.last_seq
        self._next = _FIRST
        # A sweep that a restart cut short must keep its page size; the next one can choose again.
        state = self._state
        if state.cursor == _FIRST:
            state.new_shift = _shift_for(state.entries + len(self._sweeping))
        if not state.entries:  # a slice is at least one old page, which would else be the whole index
            state.old_shift = state.new_shift
            with self._file.transaction():
                self._write_pages(self._sweeping[:0], _FIRST, _END)
                self._save_state()

    def _sweep_slice(self) -> None:
        """Rewrites the next pages with the new entries, and without those of events that have expired."""
        if self._sweeping is None:  # a rebuild has done its work
            return
        state = self._state
        progress = self._progress
        narrow, wide = sorted([state.new_shift, state.old_shift])
        start = self._next
        end = min(start + max(SLICE_PAGES << narrow, 1 << wide), _END)
        new_pages = range(start, min(end, state.cursor), 1 << state.new_shift)
        old_pages = range(max(start, state.cursor), end, 1 << state.old_shift)
        stored = _joined(self._pages.get_many([*new_pages, *old_pages]) if state.entries else [])
        low = np.searchsorted(self._sweeping, start << 32)
        high = np.searchsorted(self._sweeping, (end << 32) - 1, "right")
        entries = distinct(np.concatenate([stored, self._sweeping[low:high]]))
        entries = entries[(progress.last_seq - entries) & _LOW <= progress.last_seq - progress.first_seq]

        state.entries += len(entries) - len(stored)
        state.cursor = max(end, state.cursor)
        self._next = end
        if end == _END:
            state.cursor = _FIRST
            state.old_shift = state.new_shift
            state.swept_through = self._sweeping_through
            self._sweeping = None
        with self._file.transaction():
            self._write_pages(entries, start, end)
            self._save_state()

    def _rebuild(self) -> None:
        """An external sort. Sweeps would rewrite every page again and again, at a cost of the store's size squared."""
        state = IndexState()
        self._state = state
        spilled = self._file.table("id_spills")
        with self._file.transaction():
            self._file.delete(IndexState)
            self._pages.delete()
            spilled.delete()
        spills = 0
        for events in self._events.after(0):
            self.add(events)
            if self._load >= SPILL_ENTRIES:
                entries = self._take_runs()
                keys = (_BUCKETS + spills).tolist()
                with self._file.transaction():
                    spilled.put_many(zip(keys, _cut(entries, _BUCKETS), strict=True))
                spills += 1
                state.entries += len(entries)
                state.swept_through = int(events["seq"][-1])
        if not spills:
            return
        state.new_shift = min(_shift_for(state.entries), _BUCKET_SHIFT)
        state.old_shift = state.new_shift
        for start in _BUCKETS.tolist():
            entries = np.sort(_joined(spilled.get_many(list(range(start, start + spills)))))
            with self._file.transaction():
                spilled.delete(start, start + spills)
                self._write_pages(entries, start, start + (1 << _BUCKET_SHIFT))
        with self._file.transaction():
            self._save_state()

    def _write_pages(self, entries: Column, start: int, end: int) -> None:
        starts = np.arange(start, end, 1 << self._state.new_shift)
        self._pages.delete(start, end - 1)
        self._pages.put_many(zip(starts.tolist(), _cut(entries, starts), strict=True))

    def _save_state(self) -> None:
        self._state.first_seq = self._progress.first_seq
        self._state.last_seq = self._progress.last_seq
        self._file.put(self._state)


def _shift_for(entries: int) -> int:
    """A page covers 2**shift hashes."""
    return 32 - (entries // PAGE_ENTRIES).bit_length()


def _cut(entries: Column, starts: Ints) -> list[memoryview]:
    """Sorted entries as blobs, one from each of these hashes to the next."""
    data = entries.astype("<i8").data
    bounds = [*entries.searchsorted(starts << 32).tolist(), len(entries)]
    return [data[start:end] for start, end in pairwise(bounds)]


def _joined(blobs: list[bytes]) -> Column:
    return np.frombuffer(b"".join(blobs), "<i8")


def _page(hashes: Column, shift: Column | int) -> Column:
    """The key of each hash's page."""
    first: Column = ((hashes - _FIRST) >> shift << shift) + _FIRST
    return first


def _merged(runs: list[Column]) -> Column:
    whole = np.concatenate(runs)
    whole.sort(kind="stable")  # which finds the runs, and merges them
    return whole


def _matching(run: Column, wanted: Column) -> Column:
    """The entries of a sorted run that have a wanted hash."""
    found = [run[:0]]
    at = np.searchsorted(run, wanted)
    while len(at):
        inside = np.searchsorted(at, len(run))
        at = at[:inside]
        wanted = wanted[:inside]
        entries = run[at]
        hits = np.flatnonzero(entries & ~_LOW == wanted)
        found.append(entries[hits])
        at = at[hits] + 1
        wanted = wanted[hits]
    return np.concatenate(found)

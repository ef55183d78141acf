"""Finds stored events by the hash of their id, at a cost that does not follow the size of the store.

An entry is one int64: the top 32 bits of the hash, then the low 32 bits of the event's `seq`. So a look-up gives
candidates, never too few, which the join compares in full.

New entries wait in memory, in a few sorted runs. On disk, entries are sorted and cut into pages by their top bits, so
that a look-up reads one page. When memory is full, a sweep merges it into the pages, a slice at a time. What has not
been swept is read again from the stored events after a restart.
"""

import json
from collections.abc import Iterator

import numpy as np

from monitor.columns import Column, Ints, run_starts
from monitor.store.database import Database

SCHEMA = "CREATE TABLE IF NOT EXISTS id_pages (start INTEGER PRIMARY KEY, entries BLOB);"

PAGE_ENTRIES = 600  # at most, on average: several pages fit in one of SQLite's
SLICE_PAGES = 1024
_LOW = (1 << 32) - 1
_FIRST, _END = -(1 << 31), 1 << 31


class IdIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._runs: list[Column] = []
        self._sweeping: Column | None = None
        self._sweeping_through = 0
        self._next = _FIRST
        # Hashes below `cursor` are on pages that span 2**shifts[0] hashes; the others, 2**shifts[1].
        self._cursor: int
        self._shifts: list[int]
        self._stored: int
        self.swept_through: int
        self._cursor, self._shifts, self._stored, self.swept_through = database.get("index", [_FIRST, [32, 32], 0, 0])
        self._load = 0  # entries in memory, and a charge for each block that a restart would have to read

    def add(self, keys: Column, seqs: Column) -> None:
        run = np.sort(keys & ~_LOW | seqs & _LOW)
        while self._runs and len(self._runs[-1]) < 4 * len(run):
            run = _merged([self._runs.pop(), run])
        self._runs.append(run)
        self._load += len(keys) + 100

    def find(self, keys: Column, last_seq: int) -> Ints:
        """In ascending order, the `seq` of every event that may have one of these keys."""
        wanted = np.sort(keys & ~_LOW)
        wanted = wanted[run_starts(wanted)]
        runs = self._runs if self._sweeping is None else [*self._runs, self._sweeping]
        found = [np.empty(0, np.int64), *(_matching(run, wanted) for run in runs), *self._from_disk(wanted)]
        return np.sort(last_seq - ((last_seq - np.concatenate(found)) & _LOW))

    def sweep(self, budget: int, first_seq: int, last_seq: int) -> None:
        """Does a share of the sweeping: enough that each sweep ends before memory holds `budget` entries again."""
        if self._sweeping is None and self._load >= budget:
            self._start_sweep(last_seq)
        while self._sweeping is not None:
            self._sweep_slice(first_seq, last_seq)
            if (self._next - _FIRST) / (_END - _FIRST) >= self._load / budget:
                break

    def _start_sweep(self, last_seq: int) -> None:
        self._sweeping, self._sweeping_through = _merged([np.empty(0, np.int64), *self._runs]), last_seq
        self._runs, self._load = [], 0
        self._next = _FIRST
        # A sweep that a restart cut short must keep its page size; the next one can choose again.
        if self._cursor == _FIRST:
            pages = (self._stored + len(self._sweeping)) // PAGE_ENTRIES
            self._shifts[0] = 32 - pages.bit_length()

    def _sweep_slice(self, first_seq: int, last_seq: int) -> None:
        """Rewrites the next pages with the new entries, and without those of events before `first_seq`."""
        assert self._sweeping is not None
        start = self._next
        end = min(start + max(SLICE_PAGES << min(self._shifts), 1 << max(self._shifts)), _END)
        span = (start, end - 1)
        stored = self._read("start BETWEEN ? AND ?", span)
        low = np.searchsorted(self._sweeping, start << 32)
        high = np.searchsorted(self._sweeping, (end << 32) - 1, "right")
        entries = _merged([stored, self._sweeping[low:high]])
        entries = entries[run_starts(entries)]
        entries = entries[(last_seq - entries) & _LOW <= last_seq - first_seq]
        page_of = _page(entries >> 32, self._shifts[0])
        starts = run_starts(page_of)
        pages = zip(page_of[starts].tolist(), np.split(entries.astype("<i8"), starts[1:]), strict=False)

        self._stored += len(entries) - len(stored)
        self._next, self._cursor = end, max(end, self._cursor)
        if end == _END:
            self._cursor, self._shifts[1] = _FIRST, self._shifts[0]
            self._sweeping, self.swept_through = None, self._sweeping_through
        with self._database.transaction():
            self._database.execute("DELETE FROM id_pages WHERE start BETWEEN ? AND ?", span)
            self._database.executemany("INSERT INTO id_pages VALUES (?, ?)", ((at, page.data) for at, page in pages))
            self._database.put("index", [self._cursor, self._shifts, self._stored, self.swept_through])

    def _from_disk(self, wanted: Column) -> Iterator[Column]:
        if not self._stored:
            return
        hashes = wanted >> 32
        page_of = _page(hashes, np.where(hashes < self._cursor, *self._shifts))
        starts = np.append(run_starts(page_of), len(wanted))
        for at in range(0, len(starts) - 1, SLICE_PAGES):
            some = starts[at : at + SLICE_PAGES + 1]
            pages = json.dumps(page_of[some[:-1]].tolist())
            entries = self._read("start IN (SELECT value FROM json_each(?))", (pages,))
            yield _matching(entries, wanted[some[0] : some[-1]])

    def _read(self, condition: str, parameters: tuple[int | str, ...]) -> Column:
        pages = self._database.execute(f"SELECT entries FROM id_pages WHERE {condition} ORDER BY start", parameters)
        return np.frombuffer(b"".join([page for (page,) in pages]), "<i8")


def _page(hashes: Column, shift: Column | int) -> Column:
    first: Column = ((hashes - _FIRST) >> shift << shift) + _FIRST
    return first


def _merged(runs: list[Column]) -> Column:
    whole = np.concatenate(runs)
    whole.sort()
    return whole


def _matching(run: Column, wanted: Column) -> Column:
    """The entries of a sorted run that have a wanted hash."""
    found = [run[:0]]
    at = np.searchsorted(run, wanted)
    while len(at):
        inside = np.searchsorted(at, len(run))
        at, wanted = at[:inside], wanted[:inside]
        entries = run[at]
        hits = np.flatnonzero(entries & ~_LOW == wanted)
        found.append(entries[hits])
        at, wanted = at[hits] + 1, wanted[hits]
    return np.concatenate(found)

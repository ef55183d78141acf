"""A few numbers about each block of rows, by which blocks are found without being read."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, concat, length, take
from monitor.store.packing import pack, unpack
from monitor.store.record_file import RecordFile
from monitor.store.records import Extent

PAGE_NOTES = 200  # so that a page of notes fits in one of SQLite's

Limits = Mapping[str, float]  # by column


class Notes:
    """A note is a row whose column `last`, the block's last `seq`, ascends.

    Notes are stored in pages. Memory holds only the lowest and the highest value of each column in each page.
    """

    def __init__(self, file: RecordFile, name: str) -> None:
        self._file = file
        self._name = name
        self._table = file.table(name)
        self._extent = file.get(Extent, name) or Extent()
        bounds = [_bounds(self._read(page)) for page in range(self._pages)]
        self._lows = concat(low for low, _ in bounds)
        self._highs = concat(high for _, high in bounds)

    def append(self, notes: Rows) -> None:
        if self._pages:
            newest = self._read(self._pages - 1)
            room = max(0, PAGE_NOTES - length(newest))
            if room:
                self._write(self._pages - 1, concat([newest, take(notes, slice(room))]))
                notes = take(notes, slice(room, None))
        for start in range(0, length(notes), PAGE_NOTES):
            self._add_page(take(notes, slice(start, start + PAGE_NOTES)))

    def select(self, at_least: Limits, at_most: Limits) -> Rows:
        """The notes within these limits."""
        if not self._pages:
            return {}
        pages = np.flatnonzero(_within(self._lows, self._highs, at_least, at_most)).tolist()
        return concat(take(notes, _within(notes, notes, at_least, at_most)) for notes in map(self._read, pages))

    def any_at_most(self, name: str, limit: float) -> bool:
        return bool(self._pages and (self._lows[name] <= limit).any())

    def lowest(self, name: str) -> float:
        return float(self._lows[name].min()) if self._pages else np.inf

    def leading(self, name: str, limit: float, most_pages: int | None = None) -> int:
        """The end of the oldest blocks whose notes are all within the limit, or 0."""
        if not self._pages:
            return 0
        highs = take(self._highs, slice(most_pages))
        whole_pages = _leading(highs[name] <= limit)
        if whole_pages < length(highs) and self._lows[name][whole_pages] <= limit:
            notes = self._read(whole_pages)
            count = _leading(notes[name] <= limit)
            if count:
                return int(notes["last"][count - 1])
        return int(highs["last"][whole_pages - 1]) if whole_pages else 0

    def holding(self, seqs: Ints) -> Iterator[tuple[int, slice]]:
        """The `last` of each block that may hold some of these ascending `seqs`, with its share of them."""
        for page, in_page in self._pages_of(seqs):
            lasts = self._read(page)["last"]
            for position, share in _shares(lasts, seqs[in_page]):
                yield int(lasts[position]), slice(in_page.start + share.start, in_page.start + share.stop)

    def newest_first(self) -> Iterator[int]:
        for page in reversed(range(self._pages)):
            yield from reversed(self._read(page)["last"].tolist())

    def update(self, lasts: Ints, name: str, values: Column, add: bool = False) -> None:
        """Sets one column of the notes with these ascending `lasts`, or adds to it."""
        for page, share in self._pages_of(lasts):
            notes = self._read(page)
            at = notes["last"].searchsorted(lasts[share])
            notes[name] = notes[name].copy()
            notes[name][at] = notes[name][at] + values[share] if add else values[share]
            self._write(page, notes)

    def drop_through(self, last: int) -> None:
        whole_pages = _leading(self._highs["last"] <= last) if self._pages else 0
        if whole_pages:
            self._extent.first += whole_pages
            self._table.delete(last=self._extent.first - 1)
            self._file.put(self._extent, self._name)
            self._lows = take(self._lows, slice(whole_pages, None))
            self._highs = take(self._highs, slice(whole_pages, None))
        if self.any_at_most("last", last):
            oldest = self._read(0)
            self._write(0, take(oldest, oldest["last"] > last))

    @property
    def _pages(self) -> int:
        return self._extent.end - self._extent.first

    def _pages_of(self, seqs: Ints) -> list[tuple[int, slice]]:
        return _shares(self._highs["last"], seqs) if self._pages else []

    def _read(self, page: int) -> Rows:
        return unpack(self._table.get(self._extent.first + page))

    def _write(self, page: int, notes: Rows) -> None:
        self._table.put(self._extent.first + page, pack(notes))
        low, high = _bounds(notes)
        for name in notes:
            self._lows[name][page] = low[name][0]
            self._highs[name][page] = high[name][0]

    def _add_page(self, notes: Rows) -> None:
        self._table.put(self._extent.end, pack(notes))
        self._extent.end += 1
        self._file.put(self._extent, self._name)
        low, high = _bounds(notes)
        self._lows = concat([self._lows, low])
        self._highs = concat([self._highs, high])


def _bounds(notes: Rows) -> tuple[Rows, Rows]:
    """One row of lowest values and one of highest. NaN counts as no value."""
    low = {name: np.fmin.reduce(values, keepdims=True) for name, values in notes.items()}
    high = {name: np.fmax.reduce(values, keepdims=True) for name, values in notes.items()}
    return low, high


def _within(lows: Rows, highs: Rows, at_least: Limits, at_most: Limits) -> Mask:
    inside = np.ones(length(lows), bool)
    for name, limit in at_least.items():
        inside &= highs[name] >= limit
    for name, limit in at_most.items():
        inside &= lows[name] <= limit
    return inside


def _leading(mask: Mask) -> int:
    """How many are true before the first that is not."""
    return len(mask) if mask.all() else int(mask.argmin())


def _shares(lasts: Ints, seqs: Ints) -> list[tuple[int, slice]]:
    """Deals each of the ascending `seqs` to the first of `lasts` that is not below it."""
    ends = seqs.searchsorted(lasts, "right")
    starts = np.append(0, ends[:-1])
    return [(at, slice(int(starts[at]), int(ends[at]))) for at in np.flatnonzero(ends > starts).tolist()]

"""Rows in `seq` order, stored in blocks small enough to read for the sake of one row."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from monitor.columns import Column, Ints, Rows, concat, length, size_in_bytes, take
from monitor.store.notes import Limits, Notes
from monitor.store.packing import pack, unpack, with_narrow_features
from monitor.store.record_file import RecordFile

BLOCK_BYTES = 96 << 10
BLOCK_COLUMNS = 8  # rows with more get larger blocks, since each column of a block has its own cost
CHUNK_BYTES = 4 << 20
BLOCKS_A_READ = 16
BLOCKS_A_SLICE = 40  # that long work reads before it lets other work have a turn
PAGES_AN_EXPIRY = 10  # of notes: it bounds the blocks that one transaction drops


class Blocks:
    """A block is known by its last `seq`. Each one's note has `arrival_to`, its latest arrival."""

    def __init__(self, file: RecordFile, name: str) -> None:
        self._table = file.table(f"{name}_blocks")
        self.notes = Notes(file, f"{name}_notes")

    def append(self, rows: Rows, notes: Mapping[str, tuple[np.ufunc, Column]]) -> None:
        """Each note is a column and how to reduce it over a block."""
        seq = rows["seq"]
        if not len(seq):
            return
        block_bytes = BLOCK_BYTES * min(max(len(rows) // BLOCK_COLUMNS, 1), 8)
        rows_a_block = max(1, block_bytes * len(seq) // size_in_bytes(rows))
        starts = np.unique(np.searchsorted(seq, seq[::rows_a_block]))  # rows that share a `seq` stay together
        bounds = np.append(starts, len(seq))
        reduced = {name: reduce.reduceat(values, starts) for name, (reduce, values) in notes.items()}
        narrow = with_narrow_features(rows)
        blocks = (take(narrow, slice(*span)) for span in pairwise(bounds.tolist()))
        self.append_blocks(blocks, {"last": seq[bounds[1:] - 1]} | reduced)

    def append_blocks(self, blocks: Iterable[Rows], notes: Rows) -> None:
        self._table.put_many(zip(notes["last"].tolist(), map(pack, blocks), strict=True))
        self.notes.append(notes)

    def read(self, last: int) -> Rows:
        return unpack(self._table.get(last))

    def rewrite(self, last: int, rows: Rows) -> None:
        self._table.put(last, pack(with_narrow_features(rows)))

    def holding(self, seqs: Ints) -> Iterator[tuple[int, Rows, slice]]:
        """The blocks that may hold these ascending `seqs`, each with the part of them that falls to it."""
        return ((last, self.read(last), share) for last, share in self.notes.holding(seqs))

    def where(self, at_least: Limits, at_most: Limits) -> Iterator[Rows]:
        """In order and in chunks, the rows of the blocks whose notes are within the limits."""
        return self.read_many(self.lasts(at_least, at_most))

    def lasts(self, at_least: Limits, at_most: Limits) -> list[int]:
        """The blocks whose notes are within the limits."""
        notes = self.notes.select(at_least, at_most)
        return notes["last"].tolist() if notes else []

    def read_many(self, lasts: list[int]) -> Iterator[Rows]:
        reads = (self._table.get_many(lasts[at : at + BLOCKS_A_READ]) for at in range(0, len(lasts), BLOCKS_A_READ))
        return chunks(filter(length, (unpack(block) for blocks in reads for block in blocks)))

    def slices(self, at_least: Limits, at_most: Limits) -> Iterator[Rows]:
        """As `where`, for a reader that pauses between chunks. It skips the blocks that have expired meanwhile."""
        lasts = self.lasts(at_least, at_most)
        for at in range(0, len(lasts), BLOCKS_A_SLICE):
            oldest = self.notes.lowest("last")
            yield from list(self.read_many([last for last in lasts[at : at + BLOCKS_A_SLICE] if last >= oldest]))

    def after(self, seq: int) -> Iterator[Rows]:
        return (take(rows, rows["seq"] > seq) for rows in self.where({"last": seq + 1}, {}))

    def last_arrived_by(self, moment: float) -> int:
        """The end of some of the oldest blocks that had arrived by then, or 0 if there are none."""
        return self.notes.leading("arrival_to", moment, PAGES_AN_EXPIRY)

    def drop_through(self, last: int) -> None:
        self._table.delete(last=last)
        self.notes.drop_through(last)


def chunks(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Gathers small parts into chunks that are worth a vectorised pass."""
    gathered = []
    size = 0
    for part in parts:
        gathered.append(part)
        size += size_in_bytes(part) + 2000  # what a part's arrays cost, however short they are
        if size >= CHUNK_BYTES:
            yield concat(gathered)
            gathered = []
            size = 0
    if gathered:
        yield concat(gathered)

"""Rows in `seq` order, stored in blocks small enough to read for the sake of one row."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise, takewhile

import numpy as np

from monitor.columns import Ints, Rows, concat, size_in_bytes, take
from monitor.store.database import Database
from monitor.store.packing import pack, unpack

BLOCK_BYTES = 96 << 10
CHUNK_BYTES = 4 << 20


def schema(name: str, notes: str) -> str:
    """Notes on the blocks have a table of their own, so that scanning or updating them touches no rows."""
    return f"""
        CREATE TABLE IF NOT EXISTS {name} (last INTEGER PRIMARY KEY, rows BLOB);
        CREATE TABLE IF NOT EXISTS {name}_notes (last INTEGER PRIMARY KEY, {notes});
    """


class Blocks:
    """A block is known by its last `seq`."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def append(self, rows: Rows, notes: list[tuple[np.ufunc, np.ndarray]]) -> None:
        """Each note is a column and how to reduce it over a block."""
        seq = rows["seq"]
        if not len(seq):
            return
        # Rows that share a `seq` stay together.
        starts = np.unique(np.searchsorted(seq, seq[:: max(1, BLOCK_BYTES * len(seq) // size_in_bytes(rows))]))
        bounds = [*starts.tolist(), len(seq)]
        lasts = seq[np.array(bounds[1:]) - 1].tolist()
        packed = (pack(take(rows, slice(*span))) for span in pairwise(bounds))
        self._database.executemany(f"INSERT INTO {self._name} VALUES (?, ?)", zip(lasts, packed, strict=True))
        reduced = [reduce.reduceat(values, starts).tolist() for reduce, values in notes]
        insert = f"INSERT INTO {self._name}_notes VALUES (?{', ?' * len(notes)})"
        self._database.executemany(insert, zip(lasts, *reduced, strict=True))

    def read(self, last: int) -> Rows:
        return unpack(self._database.one(f"SELECT rows FROM {self._name} WHERE last = ?", last))

    def rewrite(self, last: int, rows: Rows) -> None:
        self._database.execute(f"UPDATE {self._name} SET rows = ? WHERE last = ?", (pack(rows), last))

    def holding(self, seqs: Ints) -> Iterator[tuple[int, Rows, slice]]:
        """The blocks that may hold these ascending `seqs`, each with the part of them that falls to it."""
        query = f"SELECT last, rows FROM {self._name} WHERE last >= ? ORDER BY last LIMIT 1"
        start = 0
        while start < len(seqs) and (found := self._database.execute(query, (int(seqs[start]),)).fetchone()):
            end = int(seqs.searchsorted(found[0], "right"))
            yield found[0], unpack(found[1]), slice(start, end)
            start = end

    def where(self, condition: str, *parameters: float) -> Iterator[Rows]:
        """In order and in chunks, the rows of the blocks whose notes meet the condition."""
        query = f"SELECT last FROM {self._name}_notes WHERE {condition} ORDER BY last"
        return chunks(self.read(last) for (last,) in self._database.execute(query, parameters).fetchall())

    def last_arrived_by(self, moment: float) -> int:
        query = f"SELECT last, arrival_to FROM {self._name}_notes ORDER BY last LIMIT 2000"
        return last_arrived_by(self._database.execute(query), moment)

    def drop_through(self, last: int) -> None:
        for table in self._name, f"{self._name}_notes":
            self._database.execute(f"DELETE FROM {table} WHERE last <= ?", (last,))


def last_arrived_by(blocks: sqlite3.Cursor, moment: float) -> int:
    """The end of the leading (last, arrival) blocks that had arrived by then, or 0."""
    with closing(blocks):
        return max((last for last, _ in takewhile(lambda block: block[1] <= moment, blocks)), default=0)


def chunks(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Gathers small parts into chunks that are worth a vectorised pass."""
    gathered, size = [], 0
    for part in parts:
        gathered.append(part)
        size += size_in_bytes(part) + 2000
        if size >= CHUNK_BYTES:
            yield concat(gathered)
            gathered, size = [], 0
    if gathered:
        yield concat(gathered)

"""A temporary SQLite file, for the rows that do not fit in memory."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from monitor.columns import Rows, concat, length, split_by, take
from monitor.store.packing import pack, unpack

_PART_BITS = 6  # 64 parts
_HELD_ROWS = 250_000  # in memory before they are stored, so that each part's share is worth a write


class Scratch(sqlite3.Connection):
    """Nothing is committed or synced, since the file does not outlive the replay."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")

    def insert(self, table: str, rows: Rows, *keys: float) -> None:
        """Stores rows as one blob, in a table whose columns are the `keys` and then that blob."""
        self.execute(f"INSERT INTO {table} VALUES ({'?, ' * len(keys)}?)", (*keys, pack(rows)))

    def rows(self, query: str, *parameters: float) -> Iterator[Rows]:
        """The rows in each blob that a query gives."""
        return (unpack(blob) for (blob,) in self.execute(query, parameters))


class RowsById:
    """Rows in parts by their `id_high`, so that all those of an id can be read together, and few others with them."""

    def __init__(self, scratch: Scratch, table: str) -> None:
        self._scratch = scratch
        self._table = table
        self._held: list[Rows] = []
        scratch.executescript(f"CREATE TABLE {table} (part, rows); CREATE INDEX {table}_by_part ON {table} (part);")

    def add(self, rows: Rows) -> None:
        self._held.append(rows)
        if sum(map(length, self._held)) >= _HELD_ROWS:
            self._store()

    def parts(self) -> Iterator[Rows]:
        """The parts that hold any rows, in ascending order of their ids."""
        self._store()
        for (part,) in self._scratch.execute(f"SELECT DISTINCT part FROM {self._table} ORDER BY part").fetchall():
            yield concat(self._scratch.rows(f"SELECT rows FROM {self._table} WHERE part = ?", part))

    def _store(self) -> None:
        rows = concat(self._held)
        self._held = []
        if rows:
            for part, which in split_by(rows["id_high"] >> (64 - _PART_BITS)):
                self._scratch.insert(self._table, take(rows, which), part)

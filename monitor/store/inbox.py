"""Accepted events that wait for the join. Once a batch is here, it is on disk and may be acknowledged."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitor.columns import Rows, concat, length
from monitor.decode.batch import Batch
from monitor.store.database import Database, dumps, loads
from monitor.store.packing import pack, unpack

_SCHEMA = "CREATE TABLE IF NOT EXISTS batches (last INTEGER PRIMARY KEY, rows BLOB, texts BLOB);"


@dataclass
class Waiting:
    rows: Rows
    texts: list[tuple[int, bytes]]  # per batch: the rows up to its end, and its packed texts


class Inbox:
    """A file of its own, so that accepting never waits for the join. Any thread may call it.

    Events are numbered from 1; `accepted` is the last number given out.
    """

    def __init__(self, folder: Path, durable: bool) -> None:
        self._database = Database(folder / "inbox.sqlite", _SCHEMA, durable, "WAL")
        self._lock = threading.Lock()
        self.accepted: int = self._database.one("SELECT max(last) FROM batches") or 0

    def append(self, batch: Batch, positions: Mapping[str, Any] | None = None) -> None:
        """`positions` says how far a source has read. It is committed with the events, so each counts once.

        A position of None is forgotten.
        """
        size = length(batch.rows)
        packed = pack(batch.rows), dumps(batch.texts)
        with self._lock:
            with self._database.transaction():
                if size:
                    # REPLACE, because a commit that raised may have reached the disk all the same.
                    self._database.execute("REPLACE INTO batches VALUES (?, ?, ?)", (self.accepted + size, *packed))
                for name, position in (positions or {}).items():
                    if position is None:
                        self._database.execute("DELETE FROM state WHERE name = ?", (name,))
                    else:
                        self._database.put(name, position)
            self.accepted += size

    @property
    def first(self) -> int:
        """The number of the oldest event that is still here."""
        with self._lock:
            found = self._database.execute("SELECT last, rows FROM batches ORDER BY last LIMIT 1").fetchone()
        return found[0] - length(unpack(found[1])) + 1 if found else 1

    def positions(self) -> dict[str, Any]:
        with self._lock:
            return {name: loads(value) for name, value in self._database.execute("SELECT name, value FROM state")}

    def after(self, done: int, most_rows: int, most_bytes: int) -> Waiting:
        parts, texts, size = [], [], 0
        with self._lock:
            cursor = self._database.execute("SELECT * FROM batches WHERE last > ? ORDER BY last", (done,))
            for last, rows, text in cursor:
                parts.append(rows)
                texts.append((last - done, text))
                size += len(rows) + len(text)
                if last - done >= most_rows or size >= most_bytes:
                    break
            cursor.close()
        return Waiting(concat(map(unpack, parts)), texts)

    def discard(self, done: int) -> None:
        """Frees the space of joined events. The last batch stays, to keep the numbering."""
        with self._lock, self._database.transaction():
            self._database.execute("DELETE FROM batches WHERE last < ?", (done,))

    def give_back_space(self) -> None:
        with self._lock:
            self._database.give_back_space()

    def close(self) -> None:
        with self._lock:
            self._database.close()

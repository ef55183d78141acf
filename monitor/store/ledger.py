"""One file with all that the join has taken in: events, pairs, their texts, and the saved state of later stages."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from monitor.columns import Rows
from monitor.decode.batch import Texts
from monitor.store import blocks, events, pairs
from monitor.store.database import Database, dumps, loads
from monitor.store.packing import pack, unpack

_SCHEMA = f"""
    {events.SCHEMA} {pairs.SCHEMA}
    CREATE TABLE IF NOT EXISTS texts (last INTEGER PRIMARY KEY, arrival REAL, texts BLOB);
    CREATE TABLE IF NOT EXISTS corrections (pairs BLOB);
    CREATE TABLE IF NOT EXISTS snapshot (part BLOB);
"""


class Ledger(Database):
    def __init__(self, folder: Path, durable: bool) -> None:
        super().__init__(folder / "ledger.sqlite", _SCHEMA, durable, "PERSIST")
        self.events = events.Events(self)
        self.pairs = pairs.Pairs(self)

    def add_texts(self, batches: Iterable[tuple[int, bytes]], arrival: float) -> None:
        """Each batch's packed texts, after the `seq` of its last event."""
        self.executemany("INSERT INTO texts VALUES (?, ?, ?)", ((last, arrival, texts) for last, texts in batches))

    def texts_of(self, seq: int) -> tuple[str | None, dict[int, str]]:
        """A prediction's id, and the names of its segment values by their hash, while they are stored."""
        found = self.execute("SELECT last, texts FROM texts WHERE last >= ? ORDER BY last LIMIT 1", (seq,)).fetchone()
        if found:
            texts = msgspec.msgpack.decode(found[1], type=Texts)
            if found[0] - seq < len(texts.ids):
                return texts.ids[seq - found[0] - 1], texts.segments
        return None, {}

    def last_texts_arrived_by(self, moment: float) -> int:
        query = "SELECT last, arrival FROM texts ORDER BY last LIMIT 20000"
        return blocks.last_arrived_by(self.execute(query), moment)

    def drop_texts_through(self, last: int) -> None:
        self.execute("DELETE FROM texts WHERE last <= ?", (last,))

    def note_corrections(self, corrected: Rows) -> None:
        """Keeps corrected pairs until the next snapshot, since the last one holds their old outcomes."""
        self.execute("INSERT INTO corrections VALUES (?)", (pack(corrected),))

    def corrections_since_snapshot(self) -> Iterator[Rows]:
        return blocks.chunks(unpack(rows) for (rows,) in self.execute("SELECT pairs FROM corrections ORDER BY rowid"))

    def save_snapshot(self, parts: Iterable[Any]) -> None:
        """In parts, so that saving never holds a second copy of the whole."""
        self.execute("DELETE FROM corrections")
        self.execute("DELETE FROM snapshot")
        self.executemany("INSERT INTO snapshot VALUES (?)", ((dumps(part),) for part in parts))

    def snapshot(self) -> Iterator[Any]:
        return (loads(part) for (part,) in self.execute("SELECT part FROM snapshot ORDER BY rowid"))

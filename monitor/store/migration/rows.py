"""Moves the events, pairs and texts of format 1 into tables with checksums."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from monitor.columns import Rows, length
from monitor.store.blocks import Blocks
from monitor.store.database import dumps
from monitor.store.inbox import BATCHES, StoredBatch
from monitor.store.ledger import Ledger
from monitor.store.packing import pack, unpack
from monitor.store.record_file import RecordFile

STEP_BYTES = 16 << 20  # moved in one transaction, which needs about twice that of free disk

_RENAMED = {"key": "id_high", "check": "id_low"}
_WHOLE_NUMBERS = ("last", "waiting_predictions", "waiting_outcomes")


def renamed(rows: Rows) -> Rows:
    return {_RENAMED.get(name, name): values for name, values in rows.items()}


def move_batches(inbox: RecordFile) -> None:
    table = inbox.table(BATCHES)
    for last, packed, texts in inbox.execute("SELECT last, rows, texts FROM batches ORDER BY last"):
        rows = _read(packed)
        table.put(last, dumps(StoredBatch(length(rows), memoryview(pack(rows)), texts)))


def move_ledger_rows(ledger: Ledger) -> None:
    _move_blocks(ledger, "events", ledger.events.blocks)
    _move_blocks(ledger, "pairs", ledger.pairs.blocks)
    for step in _steps(ledger, "texts", "last, arrival, texts"):
        lasts, arrivals, texts = zip(*step, strict=True)
        with ledger.transaction():
            ledger.texts.add(np.array(lasts), texts, np.array(arrivals, float))
            ledger.execute("DELETE FROM texts WHERE last <= ?", (lasts[-1],))
    for step in _steps(ledger, "corrections", "rowid, pairs"):
        with ledger.transaction():
            for _, corrected in step:
                ledger.corrections.append(_read(corrected))
            ledger.execute("DELETE FROM corrections WHERE rowid <= ?", (step[-1][0],))
    # The id index is rebuilt in the cache. Its old pages go back to the disk first, which makes the room.
    for step in _steps(ledger, "id_pages", "start, entries"):
        with ledger.transaction():
            ledger.execute("DELETE FROM id_pages WHERE start <= ?", (step[-1][0],))


def _move_blocks(ledger: Ledger, table: str, blocks: Blocks) -> None:
    for step in _steps(ledger, table, "last, rows"):
        last = step[-1][0]
        found = ledger.execute(f"SELECT * FROM {table}_notes WHERE last <= ? ORDER BY last", (last,))
        names = [name for name, *_ in found.description]
        columns = zip(names, zip(*found.fetchall(), strict=True), strict=True)
        notes = {name: np.array(values, np.int64 if name in _WHOLE_NUMBERS else float) for name, values in columns}
        moved = [_read(packed) for _, packed in step]
        if table == "pairs":
            notes["event_from"] = np.array([rows["event"].min() for rows in moved], np.int64)
        with ledger.transaction():
            # Deleting comes first, so that the new blocks take the pages of the old.
            ledger.execute(f"DELETE FROM {table} WHERE last <= ?", (last,))
            ledger.execute(f"DELETE FROM {table}_notes WHERE last <= ?", (last,))
            blocks.append_blocks(moved, notes)


def _steps(ledger: Ledger, table: str, columns: str) -> Iterator[list[Any]]:
    """The first rows of a table, again and again while the caller deletes them. The last column is the blob."""
    while True:
        step = []
        size = 0
        with closing(ledger.execute(f"SELECT {columns} FROM {table} ORDER BY rowid")) as found:
            for row in found:
                step.append(row)
                size += len(row[-1]) + 200
                if size >= STEP_BYTES:
                    break
        if not step:
            return
        yield step
        ledger.give_back_space()


def _read(packed: bytes) -> Rows:
    rows = renamed(unpack(packed))
    if len({len(values) for values in rows.values()}) > 1:
        raise ValueError("the columns of a block differ in length")
    return rows

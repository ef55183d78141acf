"""Puts any number of events in order of time, in bounded memory: sorted runs on disk, then one merge."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.columns import Column, Rows, concat, length, run_starts, take
from monitor.join.joiner import STEP_BYTES, STEP_ROWS
from monitor.replay import repeats
from monitor.store.database import Database
from monitor.store.packing import pack, unpack

RUN_BYTES = 32 << 20
BLOCKS_PER_RUN = 64  # the merge holds about one block of each run

_SCHEMA = """
    CREATE TABLE blocks (arrival REAL, place INTEGER, rows BLOB);
    CREATE INDEX blocks_in_order ON blocks (arrival, place);
    CREATE TABLE untimed (rows BLOB);
    CREATE TABLE names (hash INTEGER PRIMARY KEY, name TEXT);
"""


class Timeline:
    """Events of one moment keep the order in which they were added. `arrival` is NaN where an event has no time."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, _SCHEMA + repeats.SCHEMA, durable=False, journal="OFF")
        self.repeats = repeats.Repeats(self._database)
        self._run: list[Rows] = []
        self._run_bytes = 0
        self.size, self.untimed = 0, 0
        self.start, self.end = np.inf, -np.inf

    def add(self, rows: Rows, segment_names: dict[int, str]) -> None:
        with self._database.transaction():
            self._database.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", segment_names.items())
        rows = rows | {"place": np.arange(self.size, self.size + length(rows))}
        self.size += length(rows)
        self.repeats.add(rows)
        if (untimed := np.isnan(rows["arrival"])).any():
            with self._database.transaction():
                self._database.execute("INSERT INTO untimed VALUES (?)", (pack(take(rows, untimed)),))
            self.untimed += int(untimed.sum())
        self._add_timed(take(rows, ~untimed))

    def finish(self, default: float) -> None:
        """An event without a time takes that of one with its id, or else comes last; at `default` if none has one."""
        self._end_run()
        self.repeats.finish()
        last = self.end if self.size > self.untimed else default
        timed = self._database.one("SELECT max(rowid) FROM blocks") or 0
        for rows in _gathered(self._stored("SELECT rows FROM untimed"), RUN_BYTES):
            keys, which = np.unique(rows["id_high"], return_inverse=True)
            times = np.full(len(keys), np.inf)
            for other in self._stored(f"SELECT rows FROM blocks WHERE rowid <= {timed}"):
                at = np.searchsorted(keys, other["id_high"]).clip(max=len(keys) - 1)
                same = keys[at] == other["id_high"]
                np.minimum.at(times, at[same], other["arrival"][same])
            self._add_timed(rows | {"arrival": np.minimum(times[which], last)})
        self._end_run()

    def __iter__(self) -> Iterator[Rows]:
        held: list[Rows] = []
        held_over = fresh = size = 0
        for block in self._stored("SELECT rows FROM blocks ORDER BY arrival, place"):
            if fresh >= held_over and (fresh >= STEP_ROWS or size >= STEP_BYTES):
                # Nothing that is still on disk comes before this block's first row.
                rows, arrival, place = _in_order(concat(held)), block["arrival"][0], block["place"][0]
                first, last = (rows["arrival"].searchsorted(arrival, side) for side in ("left", "right"))
                ready = first + rows["place"][first:last].searchsorted(place)
                yield take(rows, slice(ready))
                held, held_over, fresh, size = [take(rows, slice(ready, None))], length(rows) - ready, 0, 0
            held.append(block)
            fresh, size = fresh + length(block), size + _bytes(block)
        if held:
            yield _in_order(concat(held))

    def segment_names(self, rows: Rows) -> dict[int, str]:
        columns = (values for name, values in rows.items() if name.startswith("segment:"))
        hashes = [str(code) for values in columns for code in _distinct(values).tolist()]
        query = "SELECT hash, name FROM names WHERE hash IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(query, (f"[{','.join(hashes)}]",))) if hashes else {}

    def close(self) -> None:
        self._database.close()

    def _add_timed(self, rows: Rows) -> None:
        if length(rows):
            self._run.append(rows)
            self._run_bytes += _bytes(rows)
        if self._run_bytes >= RUN_BYTES:
            self._end_run()

    def _end_run(self) -> None:
        if not self._run:
            return
        rows, blocks = concat(self._run), 1 + BLOCKS_PER_RUN * self._run_bytes // RUN_BYTES
        self._run, self._run_bytes = [], 0
        rows, step = _in_order(rows), -(-length(rows) // blocks)
        self.start, self.end = min(self.start, float(rows["arrival"][0])), max(self.end, float(rows["arrival"][-1]))
        with self._database.transaction():
            for start in range(0, length(rows), step):
                block = take(rows, slice(start, start + step))
                first = float(block["arrival"][0]), int(block["place"][0])
                self._database.execute("INSERT INTO blocks VALUES (?, ?, ?)", (*first, pack(block)))

    def _stored(self, query: str) -> Iterator[Rows]:
        return (unpack(rows) for (rows,) in self._database.execute(query))


def _in_order(rows: Rows) -> Rows:
    gaps = np.diff(rows["arrival"])
    if (gaps >= 0).all() and (np.diff(rows["place"])[gaps == 0] > 0).all():
        return rows
    # Two quick sorts take less time than one that is stable.
    order = np.argsort(rows["arrival"])
    if not (later := np.diff(rows["arrival"][order]) > 0).all():
        order = order[np.argsort(np.append(0, np.cumsum(later)) << 36 | rows["place"][order])]
    return take(rows, order)


def _distinct(values: Column) -> Column:
    ordered = np.sort(values)
    distinct: Column = ordered[run_starts(ordered)]
    return distinct


def _bytes(rows: Rows) -> int:
    held = (
        sum(map(len, filter(None, values))) + 40 * len(values) for values in rows.values() if values.dtype == object
    )
    return sum(values.nbytes for values in rows.values()) + sum(held)


def _gathered(parts: Iterator[Rows], most_bytes: int) -> Iterator[Rows]:
    held, size = [], 0
    for part in parts:
        held.append(part)
        if (size := size + _bytes(part)) >= most_bytes:
            yield concat(held)
            held, size = [], 0
    if held:
        yield concat(held)

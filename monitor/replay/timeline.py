"""Puts any number of events in order of time, in bounded memory: sorted runs on disk, then one merge."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.columns import Column, Rows, concat, length, run_starts, select, size_in_bytes, take
from monitor.decode.features import category_keys
from monitor.join.joiner import STEP_BYTES, STEP_ROWS
from monitor.replay.repeats import Repeats
from monitor.replay.scratch import Scratch
from monitor.roles import Role

RUN_BYTES = 32 << 20  # sorted in memory at once, which takes a few times as much
BLOCKS_PER_RUN = 64  # the merge holds about one block of each run

_OBJECT_BYTES = 40  # what Python adds to the length of a `bytes`
_PLACE_BITS = 36  # enough for 68 billion events, and leaves a run's rank of a moment room in the same integer

_SCHEMA = """
    CREATE TABLE blocks (arrival REAL, place INTEGER, rows BLOB);
    CREATE INDEX blocks_in_order ON blocks (arrival, place);
    CREATE TABLE untimed (rows BLOB);
    CREATE TABLE names (hash INTEGER PRIMARY KEY, name TEXT);
"""


class Timeline:
    """`add` every event, `finish`, and then iterate. `arrival` is NaN where an event has no time.

    Each event gets a `place`, the order in which it was added, which those of one moment keep.
    """

    def __init__(self, path: Path) -> None:
        self.scratch = Scratch(path)
        self.scratch.executescript(_SCHEMA)
        self.repeats = Repeats(self.scratch)
        self._run: list[Rows] = []
        self._run_bytes = 0
        self.size = 0
        self.untimed = 0
        self.start = np.inf
        self.end = -np.inf

    def add(self, rows: Rows, segment_names: dict[int, str]) -> None:
        self.scratch.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", segment_names.items())
        rows = rows | {"place": np.arange(self.size, self.size + length(rows))}
        self.size += length(rows)
        self.repeats.add(rows)
        untimed = np.isnan(rows["arrival"])
        if untimed.any():
            self.scratch.insert("untimed", take(rows, untimed))
            self.untimed += int(untimed.sum())
        self._add_timed(take(rows, ~untimed))

    def finish(self, default: float) -> None:
        """An event without a time takes that of one with its id, or else comes last; at `default` if none has one."""
        self._end_run()
        self.repeats.finish()
        last = self.end if self.size > self.untimed else default
        (timed_blocks,) = self.scratch.execute("SELECT count(*) FROM blocks").fetchone()
        for rows in _gathered(self.scratch.rows("SELECT rows FROM untimed"), RUN_BYTES):
            ids, which = np.unique(rows["id_high"], return_inverse=True)
            earliest = np.full(len(ids), np.inf)
            for timed in self.scratch.rows("SELECT rows FROM blocks WHERE rowid <= ?", timed_blocks):
                at = np.searchsorted(ids, timed["id_high"]).clip(max=len(ids) - 1)
                same = ids[at] == timed["id_high"]
                np.minimum.at(earliest, at[same], timed["arrival"][same])
            self._add_timed(rows | {"arrival": np.minimum(earliest[which], last)})
        self._end_run()

    def __iter__(self) -> Iterator[Rows]:
        """The events in order, in batches of about one step of the join."""
        held: list[Rows] = []
        held_over = 0  # rows that the last batch left behind
        new_rows = 0
        new_bytes = 0
        for block in self.scratch.rows("SELECT rows FROM blocks ORDER BY arrival, place"):
            # With at least as many new rows as old ones, no row is sorted more than a few times.
            if new_rows >= held_over and (new_rows >= STEP_ROWS or new_bytes >= STEP_BYTES):
                ready, later = _split_before(block, _in_order(concat(held)))
                yield ready
                held = [later]
                held_over = length(later)
                new_rows = new_bytes = 0
            held.append(block)
            new_rows += length(block)
            new_bytes += _memory(block)
        if held:
            yield _in_order(concat(held))

    def unordered(self) -> Iterator[Rows]:
        """The events, without the cost of the merge."""
        return self.scratch.rows("SELECT rows FROM blocks")

    def segment_names(self, rows: Rows) -> dict[int, str]:
        """The names of these rows' segment values and categories, by their hash."""
        columns = [*select(rows, Role.SEGMENT).values(), *category_keys(rows)]
        hashes = [code for values in columns for code in _distinct(values).tolist()]
        query = "SELECT hash, name FROM names WHERE hash IN (SELECT value FROM json_each(?))"
        return dict(self.scratch.execute(query, (json.dumps(hashes),)))

    def close(self) -> None:
        self.scratch.close()

    def _add_timed(self, rows: Rows) -> None:
        if length(rows):
            self._run.append(rows)
            self._run_bytes += _memory(rows)
        if self._run_bytes >= RUN_BYTES:
            self._end_run()

    def _end_run(self) -> None:
        """Sorts the rows in memory, and stores them in blocks."""
        if not self._run:
            return
        rows = concat(self._run)
        blocks = 1 + BLOCKS_PER_RUN * self._run_bytes // RUN_BYTES
        self._run = []  # before the sort, which needs the memory
        self._run_bytes = 0
        rows = _in_order(rows)
        self.start = min(self.start, float(rows["arrival"][0]))
        self.end = max(self.end, float(rows["arrival"][-1]))
        block_rows = math.ceil(length(rows) / blocks)
        for start in range(0, length(rows), block_rows):
            block = take(rows, slice(start, start + block_rows))
            self.scratch.insert("blocks", block, float(block["arrival"][0]), int(block["place"][0]))


def _split_before(block: Rows, ordered: Rows) -> tuple[Rows, Rows]:
    """The rows that come before the block's first, and so before all that is still on disk; and the others."""
    moment_start = ordered["arrival"].searchsorted(block["arrival"][0], "left")
    moment_end = ordered["arrival"].searchsorted(block["arrival"][0], "right")
    before = moment_start + ordered["place"][moment_start:moment_end].searchsorted(block["place"][0])
    return take(ordered, slice(before)), take(ordered, slice(before, None))


def _in_order(rows: Rows) -> Rows:
    """Sorted by `arrival`, then by `place`."""
    gaps = np.diff(rows["arrival"])
    if (gaps >= 0).all() and (np.diff(rows["place"])[gaps == 0] > 0).all():
        return rows
    # Two quick sorts take less time than one that is stable.
    order = np.argsort(rows["arrival"])
    is_later = np.diff(rows["arrival"][order]) > 0
    if not is_later.all():
        rank_of_moment = np.append(0, np.cumsum(is_later))
        order = order[np.argsort((rank_of_moment << _PLACE_BITS) | rows["place"][order])]
    return take(rows, order)


def _distinct(values: Column) -> Column:
    """The distinct values, in order."""
    ordered = np.sort(values)
    distinct: Column = ordered[run_starts(ordered)]
    return distinct


def _memory(rows: Rows) -> int:
    objects = sum(len(values) for values in rows.values() if values.dtype == object)
    return size_in_bytes(rows) + _OBJECT_BYTES * objects


def _gathered(parts: Iterator[Rows], most_bytes: int) -> Iterator[Rows]:
    """The same rows, in parts of about `most_bytes`."""
    held = []
    size = 0
    for part in parts:
        held.append(part)
        size += _memory(part)
        if size >= most_bytes:
            yield concat(held)
            held = []
            size = 0
    if held:
        yield concat(held)

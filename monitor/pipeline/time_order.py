"""Puts any number of rows in order of time, in bounded memory: sorted runs on disk, then one merge."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from monitor.columns import Floats, Rows, concat, length, order_by, size_in_bytes, take
from monitor.errors import StoreError
from monitor.join.joiner import STEP_BYTES, STEP_ROWS
from monitor.store.packing import pack, unpack

RUN_BYTES = 8 << 20  # sorted in memory at once, which takes a few times as much
BLOCKS_PER_RUN = 64  # the merge holds about one block of each run

_OBJECT_BYTES = 40  # what Python adds to the length of a `bytes`


class _StoredBlock(NamedTuple):
    """Part of a run: the time and place of its first row, and where it lies in the file."""

    time: float
    place: int
    offset: int
    size: int


class ExternalSort:
    """`add` every row, and then iterate. Rows of one moment go by their column `place`, which must be distinct.

    Its file in `folder` has no name, so not even a crash leaves rows behind.
    """

    def __init__(self, folder: Path, time_of: Callable[[Rows], Floats]) -> None:
        self._folder = folder
        self._time_of = time_of
        with self._naming_errors():
            self._file: IO[bytes] = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._blocks: list[_StoredBlock] = []
        self._run: list[Rows] = []
        self._run_bytes = 0

    def add(self, rows: Rows) -> None:
        if length(rows):
            self._run.append(rows)
            self._run_bytes += memory_of(rows)
        if self._run_bytes >= RUN_BYTES:
            self._end_run()

    def __iter__(self) -> Iterator[Rows]:
        """The rows in order, in batches of about one step of the join."""
        self._end_run()
        held: list[Rows] = []
        held_over = 0  # rows that the last batch left behind
        new_rows = 0
        new_bytes = 0
        for stored in sorted(self._blocks):
            # With at least as many new rows as old ones, no row is sorted more than a few times.
            if new_rows >= held_over and (new_rows >= STEP_ROWS or new_bytes >= STEP_BYTES):
                ready, later = self._split_before(stored, self._in_order(concat(held)))
                yield ready
                held = [later]
                held_over = length(later)
                new_rows = 0
                new_bytes = 0
            held.append(self._read(stored))
            new_rows += length(held[-1])
            new_bytes += memory_of(held[-1])
        if held:
            yield self._in_order(concat(held))

    def unordered(self) -> Iterator[Rows]:
        """The rows added so far, without the cost of the merge."""
        self._end_run()
        return map(self._read, list(self._blocks))

    def close(self) -> None:
        self._file.close()

    def _end_run(self) -> None:
        """Sorts the rows in memory, and stores them in blocks."""
        if not self._run:
            return
        rows = concat(self._run)
        blocks = 1 + BLOCKS_PER_RUN * self._run_bytes // RUN_BYTES
        self._run = []  # before the sort, which needs the memory
        self._run_bytes = 0
        rows = self._in_order(rows)
        block_rows = math.ceil(length(rows) / blocks)
        for start in range(0, length(rows), block_rows):
            block = take(rows, slice(start, start + block_rows))
            packed = pack(block)
            first = float(self._time_of(block)[0])
            self._blocks.append(_StoredBlock(first, int(block["place"][0]), self._file.tell(), len(packed)))
            with self._naming_errors():
                while packed:
                    packed = packed[self._file.write(packed) :]

    def _read(self, stored: _StoredBlock) -> Rows:
        return unpack(os.pread(self._file.fileno(), stored.size, stored.offset))

    def _split_before(self, block: _StoredBlock, ordered: Rows) -> tuple[Rows, Rows]:
        """The rows that come before the block's first, and so before all that is still on disk; and the others."""
        times = self._time_of(ordered)
        moment_start = times.searchsorted(block.time, "left")
        moment_end = times.searchsorted(block.time, "right")
        before = moment_start + ordered["place"][moment_start:moment_end].searchsorted(block.place)
        return take(ordered, slice(before)), take(ordered, slice(before, None))

    def _in_order(self, rows: Rows) -> Rows:
        times = self._time_of(rows)
        gaps = np.diff(times)
        if (gaps >= 0).all() and (np.diff(rows["place"])[gaps == 0] > 0).all():
            return rows
        return take(rows, order_by(times, rows["place"]))

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot sort events in {self._folder}: {error.strerror}") from None


def in_time_order(parts: Iterable[Rows], time_of: Callable[[Rows], Floats], folder: Path) -> Iterator[Rows]:
    """The same rows, in steps. Those of one moment keep their order."""
    with closing(ExternalSort(folder, time_of)) as ordered:
        added = 0
        for rows in filter(length, parts):
            ordered.add(rows | {"place": np.arange(added, added + length(rows))})
            added += length(rows)
        for rows in ordered:
            del rows["place"]
            yield from (take(rows, slice(at, at + STEP_ROWS)) for at in range(0, length(rows), STEP_ROWS))


def memory_of(rows: Rows) -> int:
    objects = sum(len(values) for values in rows.values() if values.dtype == object)
    return size_in_bytes(rows) + _OBJECT_BYTES * objects

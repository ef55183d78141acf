"""The events of some files, in order of time and in bounded memory."""

import json
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from monitor.columns import Rows, concat, distinct, length, select, take
from monitor.decode.batch import PREDICTION
from monitor.decode.features import category_keys
from monitor.pipeline.time_order import RUN_BYTES, ExternalSort, memory_of
from monitor.replay.repeats import Repeats
from monitor.replay.scratch import Scratch
from monitor.roles import Role

_SCHEMA = """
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
        self._sorted = ExternalSort(path.parent, itemgetter("arrival"))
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
        """An event without a time takes that of one with its id, or else comes last; at `default` if none has one.

        A prediction takes the earliest. An outcome takes the latest, so that it answers every prediction of its id.
        """
        self.repeats.finish()
        last = self.end if self.size > self.untimed else default
        for rows in _gathered(self.scratch.rows("SELECT rows FROM untimed"), RUN_BYTES):
            ids, which = np.unique(rows["id_high"], return_inverse=True)
            earliest = np.full(len(ids), np.nan)
            latest = np.full(len(ids), np.nan)
            for timed in self.unordered():
                at = np.searchsorted(ids, timed["id_high"]).clip(max=len(ids) - 1)
                same = ids[at] == timed["id_high"]
                np.fmin.at(earliest, at[same], timed["arrival"][same])
                np.fmax.at(latest, at[same], timed["arrival"][same])
            times = np.where(rows["kind"] & PREDICTION, earliest[which], latest[which])
            self._add_timed(rows | {"arrival": np.fmin(times, last)})

    def __iter__(self) -> Iterator[Rows]:
        """The events in order, in batches of about one step of the join."""
        return iter(self._sorted)

    def unordered(self) -> Iterator[Rows]:
        """The events, without the cost of the merge."""
        return self._sorted.unordered()

    def segment_names(self, rows: Rows) -> dict[int, str]:
        """The names of these rows' segment values and categories, by their hash."""
        columns = [*select(rows, Role.SEGMENT).values(), *category_keys(rows)]
        hashes = [code for values in columns for code in distinct(values).tolist()]
        query = "SELECT hash, name FROM names WHERE hash IN (SELECT value FROM json_each(?))"
        return dict(self.scratch.execute(query, (json.dumps(hashes),)))

    def close(self) -> None:
        self._sorted.close()
        self.scratch.close()

    def _add_timed(self, rows: Rows) -> None:
        if length(rows):
            self._sorted.add(rows)
            self.start = min(self.start, float(rows["arrival"].min()))
            self.end = max(self.end, float(rows["arrival"].max()))


def _gathered(parts: Iterator[Rows], most_bytes: int) -> Iterator[Rows]:
    """The same rows, in parts of about `most_bytes`."""
    held = []
    size = 0
    for part in parts:
        held.append(part)
        size += memory_of(part)
        if size >= most_bytes:
            yield concat(held)
            held = []
            size = 0
    if held:
        yield concat(held)

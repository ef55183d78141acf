"""The rows behind the count windows: the last N overall, and the last N of each segment."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Ints, Rows, concat, length, ranks, take
from monitor.store.pairs import corrected_outcomes
from monitor.windows.segments import GONE


class Recent:
    """One set of rows serves every count window. `slot:K` is a row's segment in the K-th slicing."""

    def __init__(self, most: int, slicings: int) -> None:
        self._most = most
        self._slot_columns = [f"slot:{position}" for position in range(slicings)]
        self._parts: list[Rows] = []
        self._kept = self._added = 0

    def add(self, rows: Rows, slots: list[Ints]) -> None:
        self._parts.append(rows | dict(zip(self._slot_columns, slots, strict=True)))
        self._added += length(rows)
        # Trimming touches every row, so it waits until as many again have come.
        if self._added > self._kept or len(self._parts) > 100:
            self.rows()

    def rows(self) -> Rows:
        if self._added:
            newer = [self._newer(np.concatenate([part[name] for part in self._parts])) for name in self._slot_columns]
            keep = np.zeros(self._kept + self._added, bool)
            keep[-self._most :] = True
            for counts in newer:
                keep |= counts < self._most
            pieces = np.split(keep, np.cumsum([length(part) for part in self._parts[:-1]], dtype=int))
            self._parts = [
                concat(take(part, np.flatnonzero(some)) for part, some in zip(self._parts, pieces, strict=True))
            ]
            self._kept, self._added = length(self._parts[0]), 0
        return self._parts[0] if self._parts else {}

    def last(self, size: int) -> Iterator[tuple[Rows, Ints]]:
        """A window's rows with their slots: first overall (in slot 0), then for each slicing."""
        rows = self.rows()
        yield (overall := take(rows, slice(-size, None))), np.zeros(length(overall), np.uint16)
        for name in self._slot_columns if rows else ():
            chosen = take(rows, self._newer(rows[name]) < size)
            yield chosen, chosen[name]

    def correct(self, corrected: Rows) -> None:
        for part in self._parts:
            part["outcome"] = corrected_outcomes(part, corrected)

    def forget(self, slicing: int, slots: Ints) -> None:
        name = self._slot_columns[slicing]
        for part in self._parts:
            part[name] = np.where(np.isin(part[name], slots), np.uint16(GONE), part[name])

    def restore(self, rows: Rows) -> None:
        self._parts, self._kept, self._added = [rows] if rows else [], length(rows), 0

    @staticmethod
    def _newer(slots: Ints) -> Ints:
        """For each row, how many later ones its segment has."""
        return np.where(slots == GONE, np.iinfo(np.int64).max, ranks(slots[::-1])[::-1])

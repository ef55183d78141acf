"""The rows behind the count windows: the last N overall, and the last N of each segment."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Ints, Rows, concat, length, ranks, take
from monitor.store.pairs import are_among, corrected_outcomes
from monitor.windows.segments import GONE


class Recent:
    """One set of rows serves every count window. `slot:K` is a row's segment in the K-th slicing."""

    def __init__(self, most: int, slicings: int) -> None:
        self._most = most
        self._slot_columns = [f"slot:{position}" for position in range(slicings)]
        self._parts: list[Rows] = []
        self._is_exact = True  # one part, with no row to spare
        self._added = 0  # since spare rows were last dropped

    def add(self, rows: Rows, slots: list[Ints]) -> None:
        self._parts.append(rows | dict(zip(self._slot_columns, slots, strict=True)))
        self._is_exact = False
        self._added = self._added + length(rows)
        if len(self._parts) > 100:
            self.rows()
        elif 3 * self._added > sum(map(length, self._parts)):
            self._drop_spare()

    def rows(self) -> Rows:
        if not self._is_exact:
            self._drop_spare()
            rows = concat(self._parts)
            self._parts = []
            keep = np.zeros(length(rows), bool)
            keep[-self._most :] = True
            for name in self._slot_columns:
                keep |= self._newer(rows[name]) < self._most
            self._parts = [take(rows, keep)]
            self._is_exact = True
        return self._parts[0] if self._parts else {}

    def last(self, size: int) -> Iterator[tuple[Rows, Ints]]:
        """A window's rows with their slots: first overall (in slot 0), then for each slicing."""
        rows = self.rows()
        overall = take(rows, slice(-size, None))
        yield overall, np.zeros(length(overall), np.uint16)
        for name in self._slot_columns if rows else ():
            chosen = take(rows, self._newer(rows[name]) < size)
            yield chosen, chosen[name]

    def correct(self, corrected: Rows) -> None:
        for part in self._parts:
            part["outcome"] = corrected_outcomes(part, corrected)

    def withdraw(self, withdrawn: Rows) -> None:
        self._parts = list(filter(length, (take(part, ~are_among(part, withdrawn)) for part in self._parts if part)))

    def forget(self, slicing: int, slots: Ints) -> None:
        name = self._slot_columns[slicing]
        for part in self._parts:
            part[name] = np.where(np.isin(part[name], slots), np.uint16(GONE), part[name])

    def restore(self, rows: Rows) -> None:
        self._parts = [rows] if rows else []

    def _drop_spare(self) -> None:
        """Drops a part's rows of the segments that later parts have enough of. That takes counts alone, no sorting."""
        size = 1 + max((int(part[name].max()) for part in self._parts for name in self._slot_columns), default=0)
        later = {name: np.zeros(size, np.int64) for name in self._slot_columns}
        later_rows = 0
        for position, part in reversed(list(enumerate(self._parts))):
            keep = np.zeros(length(part), bool)
            keep[max(0, len(keep) + later_rows - self._most) :] = True
            for name, counts in later.items():
                counts[GONE] = self._most
                wanted = counts < self._most
                if wanted.any():
                    keep |= wanted[part[name]]
                    counts += np.bincount(part[name], minlength=size)
            later_rows += len(keep)
            self._parts[position] = take(part, keep)
        self._parts = list(filter(length, self._parts))
        self._added = 0

    @staticmethod
    def _newer(slots: Ints) -> Ints:
        """For each row, how many later ones its segment has."""
        return np.where(slots == GONE, np.iinfo(np.int64).max, ranks(slots[::-1])[::-1])

"""Finds the ids that occur more than once. The others need no place in the join's index, its greatest cost."""

import numpy as np

from monitor.columns import Column, Rows
from monitor.replay.scratch import RowsById, Scratch

# With more, most ids repeat, as when predictions and outcomes come apart, and to look each up would save nothing.
MOST_REPEATS = 200_000


class Repeats:
    """`add` every event, and `finish`, before asking."""

    def __init__(self, scratch: Scratch) -> None:
        self._ids = RowsById(scratch, "ids")
        self._repeated: Column | None = None  # in order; None if there are too many
        self.any_thrice = False  # whether some id has three events or more

    def add(self, rows: Rows) -> None:
        self._ids.add({"id_high": rows["id_high"][rows["id_low"] != 0]})

    def finish(self) -> None:
        found = []
        repeats = 0
        for part in self._ids.parts():
            ids = np.sort(part["id_high"])
            self.any_thrice |= bool((ids[2:] == ids[:-2]).any())
            repeated = ids[1:][ids[1:] == ids[:-1]]
            repeats += len(repeated)
            if repeats <= MOST_REPEATS:
                found.append(repeated)
        if repeats <= MOST_REPEATS:
            self._repeated = np.concatenate([*found, [np.iinfo(np.int64).max]])  # so that every search finds an entry

    def id_low(self, rows: Rows) -> Column:
        """The rows' column `id_low`, with 0, which means no id, for an id that never returns."""
        if self._repeated is None:
            return rows["id_low"]
        nearest = self._repeated[self._repeated.searchsorted(rows["id_high"])]
        return np.where(nearest == rows["id_high"], rows["id_low"], 0)

"""Every pair in the order it formed, with its latest outcome: what the windows are filled and mended from.

A pair has its prediction's columns, `outcome`, and:

- `seq`: that of the event which completed it. Variants that one outcome completes share it
- `event`: the `seq` of its prediction, which no other pair has
- `id_high`: part of its id's hash, where the model has variants
- `outcome_time`, `prediction_time` and `arrival`: the clocks that `window_by` chooses from
"""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Column, Rows, length, take
from monitor.store.blocks import Blocks, chunks
from monitor.store.packing import pack, unpack
from monitor.store.record_file import RecordFile
from monitor.store.records import Extent

CLOCKS = ("outcome_time", "prediction_time", "arrival")


class Pairs:
    def __init__(self, file: RecordFile) -> None:
        self.blocks = Blocks(file, "pair")

    def append(self, pairs: Rows) -> None:
        notes: dict[str, tuple[np.ufunc, Column]] = {"event_from": (np.minimum, pairs["event"])}
        for clock in CLOCKS:
            notes[f"{clock}_from"] = np.minimum, pairs[clock]
            notes[f"{clock}_to"] = np.maximum, pairs[clock]
        self.blocks.append(pairs, notes)

    def correct(self, corrections: Rows) -> Iterator[Rows]:
        """Takes `seq` (ascending), `event` and the new `outcome`. Gives the pairs whose outcome it changed."""
        for last, block, span in self.blocks.holding(corrections["seq"]):
            outcomes = corrected_outcomes(block, take(corrections, span))
            changed = outcomes != block["outcome"]
            if changed.any():
                block["outcome"] = outcomes
                self.blocks.rewrite(last, block)
                yield take(block, changed)

    def after(self, seq: int) -> Iterator[Rows]:
        return self.blocks.after(seq)

    def between(self, clock: str, start: float, end: float) -> Iterator[Rows]:
        """At least the pairs from `start` to `end` on that clock."""
        return self.blocks.where({f"{clock}_to": start}, {f"{clock}_from": end})

    def first_event(self) -> float:
        """The `seq` of the earliest prediction that a stored pair has."""
        return self.blocks.notes.lowest("event_from")

    def newest_first(self) -> Iterator[Rows]:
        """Block by block, for a reader that stops once it has enough."""
        return filter(length, map(self.blocks.read, self.blocks.notes.newest_first()))


class Corrections:
    """The pairs that were corrected after the last snapshot, which holds their old outcomes."""

    _NAME = "corrected_pairs"

    def __init__(self, file: RecordFile) -> None:
        self._file = file
        self._table = file.table(self._NAME)
        self._extent = file.get(Extent, self._NAME) or Extent()

    def append(self, corrected: Rows) -> None:
        self._table.put(self._extent.end, pack(corrected))
        self._extent.end += 1
        self._file.put(self._extent, self._NAME)

    def read(self) -> Iterator[Rows]:
        return chunks(unpack(self._table.get(key)) for key in range(self._extent.first, self._extent.end))

    def clear(self) -> None:
        self._table.delete()
        self._extent.first = self._extent.end
        self._file.put(self._extent, self._NAME)


def corrected_outcomes(pairs: Rows, corrections: Rows) -> Column:
    """The pairs' outcomes, each replaced by its last correction if it has one."""
    order = np.argsort(corrections["event"], kind="stable")
    at = order[np.searchsorted(corrections["event"], pairs["event"], "right", sorter=order) - 1]
    return np.where(corrections["event"][at] == pairs["event"], corrections["outcome"][at], pairs["outcome"])

"""Every pair in the order it formed, with its latest outcome: what the windows are filled and mended from.

A pair has its prediction's columns, `outcome`, and:

- `seq`: that of the event which completed it. Variants that one outcome completes share it
- `event`: the `seq` of its prediction, which no other pair has
- `id_high`: part of its id's hash, where the model has variants
- `outcome_time`, `prediction_time` and `arrival`: the clocks that `window_by` chooses from
"""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, concat, length, mix, take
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

    def amend(self, seqs: Ints, corrections: Rows, withdrawals: Column) -> tuple[Rows, Rows]:
        """Gives the pairs whose outcome it has changed, each with its `former_outcome`, and those that it has removed.

        `corrections` has `event` and the new `outcome`, and `withdrawals` are of `event`. The pairs are at `seqs`.
        """
        corrections = take(corrections, np.argsort(corrections["event"]))
        withdrawals = np.sort(withdrawals)
        corrected = []
        withdrawn = []
        for last, block, _ in self.blocks.holding(seqs):
            outcomes = _outcomes_after(block, corrections)
            is_corrected = outcomes != block["outcome"]
            is_withdrawn = _positions(block["event"], withdrawals) >= 0
            if is_corrected.any():
                corrected.append(take(block | {"outcome": outcomes, "former_outcome": block["outcome"]}, is_corrected))
            block["outcome"] = outcomes
            if is_withdrawn.any():
                withdrawn.append(take(block, is_withdrawn))
            if is_corrected.any() or is_withdrawn.any():
                self.blocks.rewrite(last, take(block, ~is_withdrawn))
        return concat(corrected), concat(withdrawn)

    def after(self, seq: int) -> Iterator[Rows]:
        return self.blocks.after(seq)

    def between(self, clock: str, spans: Iterable[tuple[float, float]]) -> Iterator[Rows]:
        """At least the pairs within these spans of time on that clock. Each block is read once."""
        found = (self.blocks.lasts({f"{clock}_to": start}, {f"{clock}_from": end}) for start, end in spans)
        return self.blocks.read_many(sorted(set().union(*found)))

    def first_event(self) -> float:
        """The `seq` of the earliest prediction that a stored pair has."""
        return self.blocks.notes.lowest("event_from")

    def newest_first(self) -> Iterator[Rows]:
        """Block by block, for a reader that stops once it has enough."""
        return filter(length, map(self.blocks.read, self.blocks.notes.newest_first()))


class Amended:
    """The pairs that were corrected, or withdrawn, after the last snapshot, which holds them as they were."""

    def __init__(self, file: RecordFile, name: str) -> None:
        self._file = file
        self._name = name
        self._table = file.table(name)
        self._extent = file.get(Extent, name) or Extent()

    def append(self, pairs: Rows) -> None:
        if length(pairs):
            self._table.put(self._extent.end, pack(pairs))
            self._extent.end += 1
            self._file.put(self._extent, self._name)

    def read(self) -> Iterator[Rows]:
        return chunks(unpack(self._table.get(key)) for key in range(self._extent.first, self._extent.end))

    def clear(self) -> None:
        self._table.delete()
        self._extent.first = self._extent.end
        self._file.put(self._extent, self._name)


def corrected_outcomes(pairs: Rows, corrections: Rows) -> Column:
    """The pairs' outcomes, each replaced by its last correction if it has one."""
    order = np.argsort(corrections["event"], kind="stable")
    return _outcomes_after(pairs, {name: corrections[name][order] for name in ("event", "outcome")})


def are_among(pairs: Rows, others: Rows) -> Mask:
    """A withdrawn pair and the one that replaces it share their `event`, but not their `seq`."""
    return np.isin(mix(pairs["event"], pairs["seq"]), mix(others["event"], others["seq"]))


def _outcomes_after(pairs: Rows, ordered: Rows) -> Column:
    at = _positions(pairs["event"], ordered["event"])
    return np.where(at >= 0, ordered["outcome"][at], pairs["outcome"]) if length(ordered) else pairs["outcome"]


def _positions(values: Column, ordered: Column) -> Ints:
    """Where each value last occurs among the ordered ones, or -1."""
    at = ordered.searchsorted(values, "right") - 1
    return np.where(ordered[at] == values, at, -1) if len(ordered) else at

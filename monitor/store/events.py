"""The events of the last `max_delay`, kept to join, de-duplicate and correct those that follow."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, column, concat, length, take
from monitor.decode.batch import PREDICTION
from monitor.store.blocks import Blocks
from monitor.store.record_file import RecordFile

BLOCKS_A_SETTLEMENT = 100


class Events:
    """Rows never change once stored. Only a block's note does: how many of its events wait, and what is next due."""

    def __init__(self, file: RecordFile) -> None:
        self.blocks = Blocks(file, "event")
        self._notes = self.blocks.notes

    def append(self, rows: Rows, waiting_predictions: Mask, waiting_outcomes: Mask) -> None:
        notes: dict[str, tuple[np.ufunc, Column]] = {
            "arrival_to": (np.maximum, rows["arrival"]),
            "waiting_predictions": (np.add, waiting_predictions.astype(np.int32)),
            "waiting_outcomes": (np.add, waiting_outcomes.astype(np.int32)),
            "due": (np.fmin, _due(rows)),
        }
        self.blocks.append(rows, notes)

    def read(self, seqs: Ints) -> Rows:
        """The events with these ascending `seqs`, each with its `block`."""
        return concat(self.by_block(seqs))

    def by_block(self, seqs: Ints) -> Iterator[Rows]:
        for last, block, wanted in self.blocks.holding(seqs):
            part = take(block, _positions(block["seq"], seqs[wanted]))
            yield part | {"block": np.full(length(part), last)}

    def count_blocks(self, seqs: Ints) -> int:
        return sum(1 for _ in self._notes.holding(seqs))

    def newest_waiting(self) -> Rows:
        """The last block in which a prediction waits."""
        lasts = self.blocks.lasts({"waiting_predictions": 1}, {})
        return self.blocks.read(lasts[-1]) if lasts else {}

    def count_waiting(self, kind: str, in_blocks: Column, change: int) -> None:
        """`kind` is predictions or outcomes. `in_blocks` has the block of each that starts or stops waiting."""
        lasts, counts = np.unique(in_blocks, return_counts=True)
        self._notes.update(lasts, f"waiting_{kind}", change * counts, add=True)

    def any_due(self, now: float) -> bool:
        return self._notes.any_at_most("due", now)

    def take_due(self, now: float) -> Rows:
        """Some of the predictions whose time to settle has come, in that order. Each is given out once."""
        notes = self._notes.select({}, {"due": now})
        notes = take(notes, np.sort(np.argsort(notes["due"], kind="stable")[:BLOCKS_A_SETTLEMENT]))
        parts = []
        next_due = []
        for last, first_due in zip(notes["last"].tolist(), notes["due"].tolist(), strict=True):
            block = self.blocks.read(last)
            due = _due(block)
            parts.append(take(block, (first_due <= due) & (due <= now)))
            next_due.append(np.fmin.reduce(due[due > now], initial=np.nan))
        self._notes.update(notes["last"], "due", np.array(next_due))
        rows = concat(parts)
        return take(rows, np.lexsort((rows["seq"], rows["due"])))

    def after(self, seq: int) -> Iterator[Rows]:
        return self.blocks.after(seq)

    def seq_before(self, moment: float) -> int:
        """A `seq` up to which every stored event had arrived before then."""
        return self._notes.leading("arrival_to", np.nextafter(moment, -np.inf))

    def drop_through(self, last: int) -> dict[str, int]:
        """Returns how many `predictions` and `outcomes` were still waiting."""
        notes = self._notes.select({}, {"last": last})
        self.blocks.drop_through(last)
        return {kind: int(notes[f"waiting_{kind}"].sum()) for kind in ("predictions", "outcomes")}


def _positions(held: Ints, wanted: Ints) -> Ints:
    """Unless some of a block's events were dropped as duplicates, no search is needed."""
    has_no_gaps = held[-1] - held[0] == len(held) - 1 and wanted[0] >= held[0]
    positions: Ints = wanted - held[0] if has_no_gaps else held.searchsorted(wanted)
    return positions


def _due(rows: Rows) -> Floats:
    """NaN except in predictions that are held."""
    return np.where(rows["kind"] & PREDICTION, rows["due"], np.nan) if "due" in rows else column(rows, "due")

"""The events of the last `max_delay`, kept to join, de-duplicate and correct those that follow."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Column, Mask, Rows, column, concat, length, take
from monitor.decode.batch import PREDICTION
from monitor.store import blocks, index
from monitor.store.database import Database

SCHEMA = (
    blocks.schema("events", "arrival_to REAL, waiting_predictions INTEGER, waiting_outcomes INTEGER, due REAL")
    + "CREATE INDEX IF NOT EXISTS events_due ON events_notes (due) WHERE due IS NOT NULL;"
    + index.SCHEMA
)


class Events:
    """Rows never change once stored. Only the notes do: how many halves of a block still wait, and what is next due."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocks = blocks.Blocks(database, "events")
        self.index = index.IdIndex(database)
        for rows in self.after(self.index.swept_through):
            self._remember(rows)

    def append(self, rows: Rows, waiting_predictions: Mask, waiting_outcomes: Mask) -> None:
        due = np.where(rows["kind"] & PREDICTION, rows["due"], np.nan) if "due" in rows else column(rows, "due")
        waiting = [(np.add, mask.astype(np.int32)) for mask in (waiting_predictions, waiting_outcomes)]
        self._blocks.append(rows, [(np.maximum, rows["arrival"]), *waiting, (np.fmin, due)])
        self._remember(rows)

    def history(self, rows: Rows, first_seq: int, last_seq: int) -> Rows:
        """In order, the stored events that share an id with these (and a few that do not), each with its `block`."""
        seqs = self.index.find(rows["id_high"][(rows["id_low"] != 0) | ("settles" in rows)], last_seq)
        seqs = seqs[seqs >= first_seq]
        parts = []
        for last, block, wanted in self._blocks.holding(seqs):
            is_wanted = np.zeros(length(block), bool)
            is_wanted[block["seq"].searchsorted(seqs[wanted])] = True
            part = take(block, is_wanted)
            parts.append(part | {"block": np.full(length(part), last)})
        return concat(parts)

    def stop_waiting(self, half: str, in_blocks: Column) -> None:
        lasts, counts = np.unique(in_blocks, return_counts=True)
        update = f"UPDATE events_notes SET waiting_{half} = waiting_{half} - ? WHERE last = ?"
        self._database.executemany(update, zip(counts.tolist(), lasts.tolist(), strict=True))

    def any_due(self, now: float) -> bool:
        return self._database.one("SELECT 1 FROM events_notes WHERE due <= ?", now) is not None

    def take_due(self, now: float, most_blocks: int = 100) -> Rows:
        """Predictions whose time to settle has come, in that order. Each is given out once."""
        parts = []
        query = f"SELECT last, due FROM events_notes WHERE due <= ? ORDER BY due LIMIT {most_blocks}"
        for last, next_due in self._database.execute(query, (now,)).fetchall():
            block = self._blocks.read(last)
            due = np.where(block["kind"] & PREDICTION, block["due"], np.nan)
            parts.append(take(block, (next_due <= due) & (due <= now)))
            later = due[due > now]
            self._database.execute(
                "UPDATE events_notes SET due = ? WHERE last = ?", (later.min() if len(later) else None, last)
            )
        rows = concat(parts)
        return take(rows, np.lexsort((rows["seq"], rows["due"])))

    def after(self, seq: int) -> Iterator[Rows]:
        return (take(rows, rows["seq"] > seq) for rows in self._blocks.where("last > ?", seq))

    def last_arrived_by(self, moment: float) -> int:
        return self._blocks.last_arrived_by(moment)

    def seq_before(self, moment: float) -> int:
        """A `seq` up to which every stored event had arrived by then."""
        first = self._database.one("SELECT min(last) FROM events_notes WHERE arrival_to >= ?", moment) or 1 << 62
        return self._database.one("SELECT max(last) FROM events_notes WHERE last < ?", first) or 0

    def drop_through(self, last: int) -> tuple[int, int]:
        """Returns how many predictions and outcomes were still waiting."""
        query = "SELECT total(waiting_predictions), total(waiting_outcomes) FROM events_notes WHERE last <= ?"
        predictions, outcomes = self._database.execute(query, (last,)).fetchone()
        self._blocks.drop_through(last)
        return int(predictions), int(outcomes)

    def _remember(self, rows: Rows) -> None:
        # An event without an id is only ever sought again to settle it.
        sought = (rows["id_low"] != 0) | ("due" in rows)
        self.index.add(rows["id_high"][sought], rows["seq"][sought])

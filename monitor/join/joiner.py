"""Moves events from the inbox through the join into the ledger, one transaction a step."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec
import numpy as np

from monitor.columns import Rows, concat, length
from monitor.decode.batch import OUTCOME, PREDICTION
from monitor.decode.events import Decoder
from monitor.join.match import DEFAULTED, MARKER, match
from monitor.store.inbox import Inbox
from monitor.store.ledger import Ledger

STEP_ROWS, STEP_BYTES = 65_536, 8 << 20


class Progress(msgspec.Struct):
    """Committed with each step."""

    joined: int = 0  # the inbox's number of the last event taken
    first_seq: int = 1  # earlier events have expired
    last_seq: int = 0
    counts: dict[str, int] = {}
    times: dict[str, float] = {}  # of arrival: first_prediction, last_prediction, last_outcome


@dataclass
class Step:
    """What one step gave, for the stages that follow."""

    events: Rows = field(default_factory=dict)
    pairs: Rows = field(default_factory=dict)
    corrected: Rows = field(default_factory=dict)


class Joiner:
    """Call its methods inside a transaction. If that fails, memory is ahead of the disk: open everything again."""

    def __init__(self, inbox: Inbox, ledger: Ledger, decoder: Decoder) -> None:
        self._inbox, self._ledger, self._decoder = inbox, ledger, decoder
        self.progress = msgspec.convert(ledger.get("progress", {}), Progress)

    def take_accepted(self) -> Step:
        waiting = self._inbox.after(self.progress.joined, STEP_ROWS, STEP_BYTES)
        rows, progress = waiting.rows, self.progress
        texts = ((progress.last_seq + end, packed) for end, packed in waiting.texts)
        self._ledger.add_texts(texts, float(rows["arrival"].max()))
        progress.joined += length(rows)
        for half, name in (PREDICTION, "prediction"), (OUTCOME, "outcome"):
            if len(arrivals := rows["arrival"][rows["kind"] & half != 0]):
                progress.times.setdefault(f"first_{name}", float(arrivals[0]))
                progress.times[f"last_{name}"] = float(arrivals[-1])
        return self._join(rows)

    def settle(self, now: float) -> Step:
        """Sends a marker through the join for each prediction that is due."""
        due = self._ledger.events.take_due(now)
        size, default = length(due), self._decoder.default_outcome
        markers = {"id_high": due["id_high"], "id_low": due["id_low"], "due": due["due"], "settles": due["seq"]}
        markers["kind"] = np.full(size, MARKER if default is None else MARKER | DEFAULTED, np.uint8)
        markers["arrival"] = np.full(size, now)
        return self._join(markers if default is None else markers | {"outcome": default.repeat(size)})

    def expire_through(self, last: int) -> None:
        expired = dict(zip(("predictions", "outcomes"), self._ledger.events.drop_through(last), strict=True))
        self.progress.first_seq = last + 1
        self.count({f"expired_{half}": count for half, count in expired.items()})
        self.count({f"pending_{half}": -count for half, count in expired.items()})

    def count(self, changes: dict[str, int]) -> None:
        totals = Counter(self.progress.counts)
        totals.update(changes)
        self.progress.counts = dict(totals)
        self._ledger.put("progress", self.progress)

    def _join(self, rows: Rows) -> Step:
        progress, ledger = self.progress, self._ledger
        rows["seq"] = np.arange(progress.last_seq + 1, progress.last_seq + 1 + length(rows))
        history = ledger.events.history(rows, progress.first_seq, progress.last_seq)
        matched = match(history, rows, progress.first_seq, self._decoder.task.combine_outcomes)

        ledger.events.append(matched.kept, matched.waiting["predictions"], matched.waiting["outcomes"])
        for half, blocks in matched.freed.items():
            ledger.events.stop_waiting(half, blocks)
            matched.counts[f"pending_{half}"] = int(matched.waiting[half].sum()) - len(blocks)
        if corrected := concat(ledger.pairs.correct(matched.corrections)):
            ledger.note_corrections(corrected)
        ledger.pairs.append(matched.pairs)
        progress.last_seq += length(rows)
        self.count(matched.counts)
        return Step(matched.kept, matched.pairs, corrected)

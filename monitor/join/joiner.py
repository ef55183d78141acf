"""Moves events from the inbox through the join into the ledger, one transaction a step."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.columns import Mask, Rows, column, concat, length, take
from monitor.decode.batch import OUTCOME, PREDICTION
from monitor.decode.events import Decoder
from monitor.join.match import DEFAULTED, MARKER, Matched, match
from monitor.store.inbox import Inbox
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger

STEP_ROWS = 65_536
STEP_BYTES = 8 << 20


@dataclass
class Step:
    """What one step gave, for the stages that follow."""

    events: Rows
    pairs: Rows
    corrected: Rows
    through: int  # the last `seq` that it covers


def stored_steps(ledger: Ledger, after: int) -> Iterator[Step]:
    """The stored events and pairs after a `seq`, as steps. Pairs have their latest outcome."""
    chunks_of_pairs = filter(length, ledger.pairs.after(after))
    pairs = next(chunks_of_pairs, {})
    for events in filter(length, ledger.events.after(after)):
        through = int(events["seq"][-1])
        while length(pairs) and pairs["seq"][-1] <= through:
            # Pairs may outlast their events, so a step ends with a chunk of either.
            last = int(pairs["seq"][-1])
            yield Step(take(events, events["seq"] <= last), pairs, {}, last)
            events = take(events, events["seq"] > last)
            pairs = next(chunks_of_pairs, {})
        formed = int(pairs["seq"].searchsorted(through, "right")) if pairs else 0
        yield Step(events, take(pairs, slice(formed)), {}, through)
        pairs = take(pairs, slice(formed, None))
    while length(pairs):
        yield Step({}, pairs, {}, int(pairs["seq"][-1]))
        pairs = next(chunks_of_pairs, {})


def is_censored(rows: Rows) -> Mask:
    censored: Mask = column(rows, "censored") == 1
    return censored


def _count_censored_apart(matched: Matched, history: Rows) -> None:
    """No outcome is expected for a censored prediction, so it counts neither as waiting nor, later, as expired."""
    if "censored" in matched.kept:
        censored = is_censored(matched.kept) & (matched.kept["kind"] & PREDICTION != 0)
        matched.counts["censored"] = int(censored.sum())
        matched.waiting["predictions"] &= ~censored
    if "censored" in history:
        waited = np.isin(history["seq"], matched.pairs["event"]) & ~is_censored(history)
        matched.freed["predictions"] = history["block"][waited]


class Joiner:
    """Call its methods inside a transaction. If that fails, memory is ahead of the disk: open everything again."""

    def __init__(self, inbox: Inbox, ledger: Ledger, index: IdIndex, decoder: Decoder) -> None:
        self._inbox = inbox
        self._ledger = ledger
        self._index = index
        self._decoder = decoder
        self.progress = ledger.progress

    def take_accepted(self) -> Step:
        progress = self.progress
        waiting = self._inbox.after(progress.joined, STEP_ROWS, STEP_BYTES)
        rows = waiting.rows
        ends = np.array(waiting.batch_ends)
        self._ledger.texts.add(progress.last_seq + ends, waiting.texts, np.full(len(ends), rows["arrival"].max()))
        progress.joined += length(rows)
        for kind, name in (PREDICTION, "prediction"), (OUTCOME, "outcome"):
            arrivals = rows["arrival"][rows["kind"] & kind != 0]
            if len(arrivals):
                progress.times.setdefault(f"first_{name}", float(arrivals[0]))
                progress.times[f"last_{name}"] = float(arrivals[-1])
        return self._join(rows)

    def settle(self, now: float) -> Step:
        """Sends a marker through the join for each prediction that is due."""
        due = self._ledger.events.take_due(now)
        size = length(due)
        default = self._decoder.default_outcome
        markers = {"id_high": due["id_high"], "id_low": due["id_low"], "due": due["due"], "settles": due["seq"]}
        takes_default = ~is_censored(due) & (default is not None)
        markers["kind"] = np.where(takes_default, MARKER | DEFAULTED, MARKER).astype(np.uint8)
        markers["arrival"] = np.full(size, now)
        return self._join(markers if default is None else markers | {"outcome": default.repeat(size)})

    def expire_through(self, last: int) -> None:
        expired = self._ledger.events.drop_through(last)
        self.progress.first_seq = last + 1
        self.count({f"expired_{kind}": count for kind, count in expired.items()})
        self.count({f"pending_{kind}": -count for kind, count in expired.items()})

    def count(self, changes: dict[str, int]) -> None:
        totals = Counter(self.progress.counts)
        totals.update(changes)
        self.progress.counts = dict(totals)
        self._ledger.put(self.progress)

    def _join(self, rows: Rows) -> Step:
        progress = self.progress
        ledger = self._ledger
        rows["seq"] = np.arange(progress.last_seq + 1, progress.last_seq + 1 + length(rows))
        history = ledger.events.read(self._index.find(rows))
        matched = match(history, rows, progress.first_seq, self._decoder.task.combine_outcomes)
        _count_censored_apart(matched, history)

        ledger.events.append(matched.kept, matched.waiting["predictions"], matched.waiting["outcomes"])
        self._index.add(matched.kept)
        for kind, blocks in matched.freed.items():
            ledger.events.stop_waiting(kind, blocks)
            matched.counts[f"pending_{kind}"] = int(matched.waiting[kind].sum()) - len(blocks)
        corrected = concat(ledger.pairs.correct(matched.corrections))
        if corrected:
            ledger.corrections.append(corrected)
        ledger.pairs.append(matched.pairs)
        progress.last_seq += length(rows)
        self.count(matched.counts)
        return Step(matched.kept, matched.pairs, corrected, progress.last_seq)

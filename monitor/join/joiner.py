"""Moves events from the inbox through the join into the ledger, one transaction a step."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.columns import Ints, Rows, concat, length, size_in_bytes, split_by, take
from monitor.decode.batch import DEFAULTED, MARKER, OUTCOME, PREDICTION, Batch, Texts, is_censored
from monitor.decode.events import Decoder
from monitor.join.former_ids import with_stored_ids
from monitor.join.losses import LateOutcomes, note_loss
from monitor.join.match import Matched, match, merged
from monitor.join.predictions import predictions_in
from monitor.join.read_ahead import ReadAhead
from monitor.store.inbox import Inbox
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger
from monitor.store.set_aside import set_aside_next

STEP_ROWS = 65_536
STEP_BYTES = 8 << 20
PAIR_BYTES = 16 << 20  # of a step: small outcomes may complete large predictions
MOST_VARIANTS = 32  # by which a step shrinks
HISTORY_ROWS = 200_000  # stored events that are matched at once. An id that is predicted daily has dozens


@dataclass
class Step:
    """What one step gave, for the stages that follow."""

    events: Rows
    pairs: Rows
    corrected: Rows
    through: int  # the last `seq` that it covers
    withdrawn: Rows = field(default_factory=dict)  # stored pairs that are none any more. `pairs` may replace them

    @cached_property
    def predictions(self) -> Rows:
        return predictions_in(self.events)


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


def _count_variants(events: Rows) -> int:
    return min(len(np.unique(events["variant"])), MOST_VARIANTS) if length(events) and "variant" in events else 1


def _bytes_a_row(rows: Rows) -> int:
    return size_in_bytes(rows) // max(length(rows), 1) + 1


class Joiner:
    """Call its methods inside a transaction. If that fails, memory is ahead of the disk: open everything again."""

    def __init__(self, inbox: Inbox, ledger: Ledger, index: IdIndex, decoder: Decoder) -> None:
        self._inbox = inbox
        self._ledger = ledger
        self._index = index
        self._decoder = decoder
        self._late_outcomes = LateOutcomes(ledger, index, decoder.model.max_delay)
        self._read_ahead = ReadAhead(ledger.events)
        self._row_bytes = _bytes_a_row(ledger.events.newest_waiting())  # about, of a stored prediction
        self._variants = _count_variants(ledger.events.newest_waiting())  # an outcome may complete a pair with each
        self.progress = ledger.progress

    def take_accepted(self, most: int = STEP_ROWS) -> Step:
        progress = self.progress
        most_rows = min(most, PAIR_BYTES // (self._row_bytes * self._variants) + 1)
        waiting = self._inbox.after(progress.joined, most_rows, STEP_BYTES)
        rows = waiting.rows
        ends = np.array(waiting.batch_ends)
        self._ledger.texts.add(progress.last_seq + ends, waiting.texts, np.full(len(ends), rows["arrival"].max()))
        progress.joined += length(rows)
        for kind, name in (PREDICTION, "prediction"), (OUTCOME, "outcome"):
            arrivals = rows["arrival"][rows["kind"] & kind != 0]
            if len(arrivals):
                progress.times.setdefault(f"first_{name}", float(arrivals[0]))
                progress.times[f"last_{name}"] = float(arrivals[-1])
        step = self._join(rows)
        if progress.joined == self._inbox.accepted:
            self._read_ahead.release()
        return step

    def set_aside(self, now: float) -> str | None:
        """Keeps the next event out of the join. Returns its id, if that is stored."""
        event = set_aside_next(self._inbox, self._ledger)
        self.progress.times["last_set_aside"] = now
        self.count({"set_aside": 1})
        return next(iter(event.texts.ids), None)

    def settle(self, now: float) -> Step:
        """Sends a marker through the join for each prediction that is due."""
        return self._join(self._due_markers(now))

    def settle_later(self, now: float) -> None:
        """As `settle`, but the markers wait in the inbox, from which a step can take as few as it likes."""
        self._inbox.append([Batch(self._due_markers(now), Texts([], {}))])

    def expire_through(self, last: int) -> None:
        self._late_outcomes.sample_expiring(last)
        expired = self._ledger.events.drop_through(last)
        self.progress.first_seq = last + 1
        self.count({f"expired_{kind}": count for kind, count in expired.items()})
        self.count({f"pending_{kind}": -count for kind, count in expired.items()})

    def count(self, changes: dict[str, int]) -> None:
        totals = Counter(self.progress.counts)
        totals.update(changes)
        self.progress.counts = dict(totals)
        self._ledger.put(self.progress)

    def _due_markers(self, now: float) -> Rows:
        due = self._ledger.events.take_due(now)
        size = length(due)
        default = self._decoder.default_outcome
        markers = {"id_high": due["id_high"], "id_low": due["id_low"], "due": due["due"], "settles": due["seq"]}
        takes_default = ~is_censored(due) & (default is not None)
        markers["kind"] = np.where(takes_default, MARKER | DEFAULTED, MARKER).astype(np.uint8)
        markers["arrival"] = np.full(size, now)
        if default is not None:
            markers["outcome"] = default.repeat(size)
        return markers

    def _join(self, rows: Rows) -> Step:
        progress = self.progress
        ledger = self._ledger
        rows["seq"] = np.arange(progress.last_seq + 1, progress.last_seq + 1 + length(rows))
        rows = with_stored_ids(rows, ledger.events, self._index)
        matched = self._match(rows)

        ledger.events.append(matched.kept, matched.waiting["predictions"], matched.waiting["outcomes"])
        self._index.add(matched.kept)
        for kind, waiting in matched.waiting.items():
            freed = matched.freed[kind]
            resumed = matched.resumed[kind]
            ledger.events.count_waiting(kind, freed, -1)
            ledger.events.count_waiting(kind, resumed, 1)
            matched.counts[f"pending_{kind}"] = int(waiting.sum()) + len(resumed) - len(freed)
        corrected, withdrawn = ledger.pairs.amend(matched.amended_at, matched.corrections, matched.withdrawals)
        ledger.corrections.append(corrected)
        ledger.withdrawals.append(withdrawn)
        ledger.pairs.append(matched.pairs)
        progress.last_seq += length(rows)
        self._count_step(matched)
        return Step(matched.kept, matched.pairs, corrected, progress.last_seq, withdrawn)

    def _match(self, rows: Rows) -> Matched:
        seqs = self._index.find(rows)
        parts = len(seqs) // HISTORY_ROWS + 1
        if parts == 1:
            return self._match_with(seqs, rows)
        # Neighbours stay together, since their earlier events are likely to share blocks. So do the events of an id.
        _, first, which = np.unique(rows["id_high"], return_index=True, return_inverse=True)
        part_of_row = first[which] * parts // length(rows)
        shares = (take(rows, some) for _, some in split_by(part_of_row))
        return merged([self._match_with(self._index.find(share), share) for share in shares])

    def _match_with(self, seqs: Ints, rows: Rows) -> Matched:
        events_an_id = max(round(len(seqs) / max(length(rows), 1)), 1)
        history = self._read_ahead.read(seqs, lambda room: self._look_ahead(room // events_an_id))
        if history or "prediction" in rows:
            self._row_bytes = max(_bytes_a_row(history), _bytes_a_row(rows), self._row_bytes // 2)
            self._variants = max(_count_variants(history), _count_variants(rows), self._variants // 2)
        return match(history, rows, self.progress.first_seq, self._decoder.task)

    def _look_ahead(self, most: int) -> Ints:
        """The stored events of the ids of the next events in the inbox."""
        ids = []
        joined = self.progress.joined
        while joined < min(self._inbox.accepted, self.progress.joined + most):
            rows = self._inbox.after(joined, STEP_ROWS, STEP_BYTES).rows
            ids.append({name: rows[name] for name in ("id_high", "id_low")})
            joined += length(rows)
        return self._index.find(take(concat(ids), slice(most))) if ids else np.zeros(0, np.int64)

    def _count_step(self, matched: Matched) -> None:
        counts = matched.counts
        totals = dict(self.progress.counts)  # a report may hold the old ones
        self.progress.counts = totals
        note_loss(totals, "conflicts", counts["conflicts"], counts["conflicts"] + counts["predictions"])
        note_loss(totals, "excess", counts["excess"], counts["excess"] + counts["predictions"] + counts["outcomes"])
        self._late_outcomes.look_among(matched.kept, counts["pairs"])
        self.count(counts)

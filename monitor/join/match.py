"""What new events change, as a pure function of them and the stored history of their ids.

Nothing about an id is ever updated in place. Its links are derived again from its events, without the new ones and with
them, and the difference is the result. So the pairs do not depend on how events were batched, or on restarts.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, column, concat, distinct, take
from monitor.decode.batch import AGAIN, ANSWERED, OUTCOME, PREDICTION, REPEAT, STALE, awaits_outcome
from monitor.decode.task import TaskDecoder
from monitor.join.completion import NEVER, Settlements, completing_rows
from monitor.join.corrections import apply_corrections
from monitor.join.delays import count_delays
from monitor.join.links import Links, links_before_and_after
from monitor.join.sifting import Sifted


@dataclass
class Matched:
    kept: Rows  # the new events that changed something
    waiting: dict[str, Mask]  # for `predictions` and for `outcomes`: those of `kept` that now wait
    freed: dict[str, Column]  # likewise: the block of each stored event that waits no longer
    resumed: dict[str, Column]  # and of each that waits again
    pairs: Rows
    corrections: Rows  # `event` and the new `outcome` of stored pairs
    withdrawals: Column  # the `event` of each stored pair whose outcome has turned out to be another prediction's
    amended_at: Column  # every `seq` that those stored pairs may have
    counts: Counter[str]


def match(history: Rows, new: Rows, first_seq: int, task: TaskDecoder) -> Matched:
    """`first_seq` is where the store begins: earlier events have expired."""
    matched = _Match(Sifted(history, new, first_seq, task.has_outcomes), task).result()
    # A column that holds only marks can neither leak nor be corrected.
    if not task.has_predictions:
        del matched.counts["leaks"]
    if not task.has_outcomes:
        del matched.counts["corrections"], matched.counts["stale"]
    return matched


def merged(parts: list[Matched]) -> Matched:
    """The results for events that share no id, as that for all of them."""
    kept = concat(part.kept for part in parts)
    pairs = concat(part.pairs for part in parts)
    order = np.argsort(kept["seq"])
    kinds = parts[0].waiting
    return Matched(
        kept=take(kept, order),
        waiting={kind: np.concatenate([part.waiting[kind] for part in parts])[order] for kind in kinds},
        freed={kind: np.concatenate([part.freed[kind] for part in parts]) for kind in kinds},
        resumed={kind: np.concatenate([part.resumed[kind] for part in parts]) for kind in kinds},
        pairs=take(pairs, np.lexsort((pairs["event"], pairs["seq"]))),
        corrections=concat(part.corrections for part in parts),
        withdrawals=np.concatenate([part.withdrawals for part in parts]),
        amended_at=np.sort(np.concatenate([part.amended_at for part in parts])),
        counts=sum((part.counts for part in parts), Counter()),
    )


class _Match:
    """Arrays go by row, as in `Sifted`. Those about the time before the new events have only the stored rows."""

    def __init__(self, events: Sifted, task: TaskDecoder) -> None:
        self.events = events
        self.rows = events.rows
        self.kind = events.kind
        self.old = slice(events.stored)
        self.new = slice(events.stored, None)

        self.before, self.after = links_before_and_after(events, task.model.settle)
        self.standing, self.outcomes = apply_corrections(events, self.after.group, task.combine_outcomes)
        self.is_prediction = _may_change(events)
        self._mark_new_predictions()
        self.settlements = Settlements.of(events)
        self.was_completed_by = completing_rows(events, self.before, events.was_repeated, self.settlements)
        self.completed_by = completing_rows(events, self.after, events.is_repeated, self.settlements)

    def result(self) -> Matched:
        events = self.events
        was_paired = self.is_prediction[self.old] & (self.was_completed_by < events.stored)
        stays = was_paired & self._keeps_its_place()
        corrected = self._with_new_outcome(np.flatnonzero(stays))
        withdrawn = np.flatnonzero(was_paired & ~stays)

        is_unpaired = self.is_prediction & (self.completed_by == NEVER)
        forms = self.is_prediction & ~is_unpaired
        forms[self.old] &= ~stays
        formed = np.flatnonzero(forms)
        formed = formed[self._outcome_rows(formed) >= 0]
        pairs = self._pairs(formed, withdrawn)
        self._count_predictions(formed)
        self._count_defaults()

        awaits = awaits_outcome(self.rows, self.kind)
        waited = (awaits & self.is_prediction)[self.old] & ~was_paired
        changes = {"predictions": (waited, awaits & is_unpaired), "outcomes": self._waiting_outcomes()}
        block = column(self.rows, "block", 0)[self.old]
        keep = self.kind[self.new] != 0
        return Matched(
            kept=take(self._new_events(), keep),
            waiting={kind: now[self.new][keep] for kind, (_, now) in changes.items()},
            freed={kind: block[then & ~now[self.old]] for kind, (then, now) in changes.items()},
            resumed={kind: block[~then & now[self.old]] for kind, (then, now) in changes.items()},
            pairs=pairs,
            corrections={"event": events.seq[corrected], "outcome": self.outcomes[self._outcome_rows(corrected)]},
            withdrawals=events.seq[withdrawn],
            amended_at=events.seq[self._places_of_stored_pairs(np.concatenate([corrected, withdrawn]))],
            counts=events.counts,
        )

    def _mark_new_predictions(self) -> None:
        events = self.events
        new = events.stored + np.flatnonzero(self.is_prediction[self.new])
        first = self.after.first[new]
        is_repeated = events.is_repeated[new]
        self.kind[new[(first >= 0) & (first <= new) & ~is_repeated]] |= ANSWERED
        self.kind[new[is_repeated]] |= AGAIN
        self.kind[new[self.after.is_repeat[new]]] |= REPEAT

    def _outcome_rows(self, predictions: Ints) -> Ints:
        """The row with the value that each is scored against: its standing outcome, or else its default. Or -1."""
        first = self.after.first[predictions]
        rows = np.where(first >= 0, self.standing[self.after.group[first]], -1)
        if self.settlements:
            takes_default = (rows < 0) & self.settlements.has_default[predictions]
            rows = np.where(takes_default, self.settlements.marker[predictions], rows)
        return rows

    def _keeps_its_place(self) -> Mask:
        """A stored pair has the time of its first outcome, or of its default. With another, it must form again."""
        has_same_time = self.after.first[self.old] == self.before.first
        if self.settlements:
            has_same_time |= self.settlements.has_default[self.old]
        keeps: Mask = ~self.events.is_repeated[self.old] | (has_same_time & (self.completed_by[self.old] != NEVER))
        return keeps

    def _with_new_outcome(self, paired: Ints) -> Ints:
        """Those of these stored predictions whose pair may have another outcome now."""
        events = self.events
        has_new = self._outcome_rows(paired) >= events.stored
        is_repeated = events.is_repeated[paired]
        if is_repeated.any():  # an old outcome stands again if a prediction has come between it and its correction
            was_first = self.before.first[paired]
            first = self.after.first[paired]
            is_resized = _group_sizes(self.before)[was_first] != _group_sizes(self.after)[first]
            has_new |= is_repeated & (is_resized | (first != was_first) | ~events.was_repeated[paired])
        changed: Ints = paired[has_new]
        return changed

    def _places_of_new_pairs(self, predictions: Ints) -> Ints:
        """The row whose `seq` each pair takes: the one that completes it.

        Pairs are stored in that order. So where new events link two stored ones, it is the first new row of their id.
        """
        events = self.events
        places = self.completed_by[predictions]
        is_stored = places < events.stored
        if is_stored.any():
            new = events.stored + np.flatnonzero(self.kind[self.new])
            first_new = events.per_id(new[::-1])
            places[is_stored] = first_new[events.ids[predictions[is_stored]]]
        return places

    def _places_of_stored_pairs(self, predictions: Ints) -> Ints:
        """Every row that `_places_of_new_pairs` may once have given for these."""
        events = self.events
        places = self.was_completed_by[predictions]
        is_repeated = events.is_repeated[predictions]
        if is_repeated.any():
            earliest = np.full(events.size, NEVER)  # by id
            np.minimum.at(earliest, events.ids[predictions[is_repeated]], places[is_repeated])
            later = np.flatnonzero(np.arange(events.stored) >= earliest[events.ids[self.old]])
            places = np.concatenate([places, later])
        return distinct(places)

    def _pairs(self, predictions: Ints, withdrawn: Ints) -> Rows:
        """The new pairs, in the order of their `seq`. One that replaces a `withdrawn` pair is not counted again."""
        events = self.events
        places = self._places_of_new_pairs(predictions)
        order = np.argsort(places, kind="stable")
        places = places[order]
        predictions = predictions[order]

        replaces = np.isin(predictions, withdrawn)
        self._count_pairs(predictions[~replaces])
        events.counts["withdrawn"] = len(withdrawn) - int(replaces.sum())

        pairs = events.content(predictions)
        if "variant" in self.rows:
            pairs["id_high"] = self.rows["id_high"][predictions]
        return pairs | {
            "prediction_time": events.prediction_time[predictions],
            "seq": events.seq[places],
            "event": events.seq[predictions],
            "outcome": self.outcomes[self._outcome_rows(predictions)],
            "outcome_time": self._outcome_times(predictions),
            "arrival": self.rows["arrival"][places],
        }

    def _outcome_times(self, predictions: Ints) -> Floats:
        """That of the first outcome, so that a correction keeps the pair's place. Under `settle`, at least `due`."""
        first = self.after.first[predictions]
        times: Floats = self.events.outcome_time[first]
        if self.settlements:
            due = self.rows["due"][predictions]
            times = np.where((first < 0) | self.settlements.has_default[predictions], due, np.fmax(due, times))
        return times

    def _count_pairs(self, predictions: Ints) -> None:
        events = self.events
        events.counts["pairs"] = len(predictions)
        answered = predictions[self.after.first[predictions] >= 0]
        first = self.after.first[answered]
        events.counts.update(count_delays(events.outcome_time[first] - events.prediction_time[answered]))
        if "prediction_time" in self.rows and "outcome_time" in self.rows:
            events.count("leaks", self.rows["outcome_time"][first] < self.rows["prediction_time"][answered])

    def _count_predictions(self, formed: Ints) -> None:
        events = self.events
        is_repeat = self.kind[self.new] & REPEAT != 0
        is_counted = self.is_prediction[self.new] & ~is_repeat
        events.count("duplicates", self.is_prediction[self.new] & is_repeat)
        events.count("predictions", is_counted)
        if "censored" in self.rows:
            events.count("censored", is_counted & (self.rows["censored"][self.new] == 1))
        # A stored repeat that forms its first pair was a prediction after all.
        stored = formed[: formed.searchsorted(events.stored)]
        repeats = stored[self.kind[stored] & REPEAT != 0]
        events.count("predictions", self.was_completed_by[repeats] >= events.stored)

    def _count_defaults(self) -> None:
        if not self.settlements:
            return
        events = self.events
        first = self.after.first
        marker = self.settlements.marker
        is_answered = (self.kind & ANSWERED != 0) | ((first >= 0) & (first < marker))
        took_default = self.is_prediction & self.settlements.has_default & ~is_answered & ~self.after.is_repeat
        events.count("defaulted", took_default & (marker >= events.stored))
        events.count("corrections", took_default & (first >= events.stored))

    def _waiting_outcomes(self) -> tuple[Mask, Mask]:
        """The outcomes that waited for a prediction, and those that do now."""
        may_wait = (self.kind & (OUTCOME | STALE) == OUTCOME) & (self.events.met == 0)
        self.events.count("outcomes", may_wait[self.new])
        return may_wait[self.old] & (self.before.partner < 0), may_wait & (self.after.partner < 0)

    def _new_events(self) -> Rows:
        """As they are stored: with their final `kind`, and the `seq` of the event that each has `met`."""
        events = self.events
        kind = self.kind[self.new]
        partner = np.where(kind & (OUTCOME | STALE) == OUTCOME, self.after.partner[self.new], -1)
        # A lone prediction meets an outcome that arrived before it, unless that is stamped before it too.
        first = self.after.first[self.new]
        came_first = (first >= 0) & (first < np.arange(events.stored, events.size))
        is_answered = came_first & (kind & (PREDICTION | OUTCOME) == PREDICTION)
        if is_answered.any():
            is_answered &= events.outcome_time[first] >= events.prediction_time[self.new]
            partner[is_answered] = first[is_answered]
        return events.new | {"kind": kind, "met": np.where(partner >= 0, events.seq[partner], 0)}


def _may_change(events: Sifted) -> Mask:
    """The predictions, but for those of a repeated id whose outcome has expired: the next outcome is another's."""
    is_final = events.is_repeated & events.has_lost_partner & (events.kind & OUTCOME == 0)
    may_change: Mask = (events.kind & PREDICTION != 0) & ~is_final
    return may_change


def _group_sizes(links: Links) -> Ints:
    """By row: the size of an outcome's group. A spare last entry is 0, for the row -1."""
    group = np.append(links.group, -1)
    return np.where(group >= 0, np.bincount(group + 1)[group + 1], 0)

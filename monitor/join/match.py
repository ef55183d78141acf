"""What new events change, as a pure function of them and the stored history of their ids.

Nothing about an id is ever updated in place. Its links are derived again from its events, without the new ones and with
them, and the difference is the result. So the pairs do not depend on how events were batched, or on restarts.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, column, concat, distinct, ranks, split_by, take
from monitor.decode.batch import AGAIN, ANSWERED, DEFAULTED, MARKER, OUTCOME, PREDICTION, REPEAT, STALE, awaits_outcome
from monitor.decode.task import Combine, TaskDecoder
from monitor.join.delays import count_delays
from monitor.join.links import Links, links_before_and_after
from monitor.join.sifting import Sifted

_NEVER = np.iinfo(np.int64).max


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
    return _Match(Sifted(history, new, first_seq), task).result()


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
    """An array that is not by row has an entry for each prediction in `made`. The stored ones come first."""

    def __init__(self, events: Sifted, task: TaskDecoder) -> None:
        self.events = events
        self.rows = events.rows
        self.stored = events.stored
        self.kind = events.kind
        self.outcome = column(self.rows, "outcome")
        self.before, self.after = links_before_and_after(events, task.model.settle)
        self.last = self._apply_later_outcomes(task.combine_outcomes)

        made = events.predictions
        if events.is_repeated.any():
            # Once its outcome has expired, a pair must stay as it is: the next outcome is another prediction's.
            made = made[~(events.is_repeated & events.has_lost_partner & (self.kind & OUTCOME == 0))[made]]
        self.made = made
        self.old = made[: made.searchsorted(self.stored)]
        self.first = self.after.first[made]
        self._mark_new_predictions()
        self.marker, self.is_defaulted = self._markers()

    def result(self) -> Matched:
        made = self.made
        old = slice(len(self.old))
        completed = self._completion(made, self.after, self.events.is_repeated)
        was_completed = self._completion(self.old, self.before, self._was_repeated())
        source = np.where(self.first >= 0, self.last[self.after.group[self.first]], -1)
        if "due" in self.rows:
            source = np.where(self.is_defaulted & (source < 0), self.marker, source)
            self._count_defaults()

        was_paired = was_completed < self.stored
        stays = was_paired & self._keeps_its_place(completed[old])
        is_formed = (completed != _NEVER) & (source >= 0)
        is_formed[old] &= ~stays
        is_corrected = stays & self._has_new_value(source[old])
        is_withdrawn = was_paired & ~stays

        formed = np.flatnonzero(is_formed)
        formed_at = self._among_new_rows(completed[formed], made[formed])
        order = np.argsort(formed_at, kind="stable")
        pairs = self._pairs(formed[order], formed_at[order], source)
        self._count_predictions(is_formed[old] & ~was_paired)

        awaits = awaits_outcome(self.rows, self.kind)[made]
        waits = np.zeros(self.events.size, bool)
        waits[made] = awaits & (completed == _NEVER)
        waited = np.zeros(self.stored, bool)
        waited[self.old] = awaits[old] & ~was_paired
        changes = {"predictions": (waited, waits), "outcomes": self._waiting_outcomes()}

        seq = self.events.seq
        block = column(self.rows, "block", 0)[: self.stored]
        keep = self.kind[self.stored :] != 0
        is_amended = is_corrected | is_withdrawn
        return Matched(
            kept=take(self._new_events(), keep),
            waiting={kind: now[self.stored :][keep] for kind, (_, now) in changes.items()},
            freed={kind: block[then & ~now[: self.stored]] for kind, (then, now) in changes.items()},
            resumed={kind: block[~then & now[: self.stored]] for kind, (then, now) in changes.items()},
            pairs=pairs,
            corrections={"event": seq[self.old[is_corrected]], "outcome": self.outcome[source[old][is_corrected]]},
            withdrawals=seq[self.old[is_withdrawn]],
            amended_at=seq[self._places_of_pairs(self.old[is_amended], was_completed[is_amended])],
            counts=self.events.counts,
        )

    def _apply_later_outcomes(self, combine: Combine | None) -> Ints:
        """By group: the outcome that stands after its second, third and further ones."""
        events = self.events
        group = self.after.group
        outcomes = np.flatnonzero(group >= 0)
        present = np.full(events.size, -1)
        present[group[outcomes[::-1]]] = outcomes[::-1]
        later = outcomes[present[group[outcomes]] != outcomes]
        if len(later) and combine:
            present[group[later]] = later
            merged = np.unique(group[later])
            parts = outcomes[np.isin(group[outcomes], merged)]
            self.outcome = self.outcome.copy()
            self.outcome[present[merged]] = combine(self.outcome[parts], merged.searchsorted(group[parts]))
        elif len(later):
            stated = column(self.rows, "outcome_time")
            for _, in_round in split_by(ranks(group[later])):  # a round at a time, across all ids
                rows = later[in_round]
                is_stale = stated[rows] < events.outcome_time[present[group[rows]]]
                is_news = (rows >= self.stored) & (self.kind[rows] & STALE == 0)
                events.count("stale", is_news & is_stale)
                events.count("corrections", is_news & ~is_stale)
                self.kind[rows[is_news & is_stale]] |= STALE
                present[group[rows[~is_stale]]] = rows[~is_stale]
        return present

    def _mark_new_predictions(self) -> None:
        new = self.made[len(self.old) :]
        first = self.first[len(self.old) :]
        is_repeated = self.events.is_repeated[new]
        self.kind[new[(first >= 0) & (first <= new) & ~is_repeated]] |= ANSWERED
        self.kind[new[is_repeated]] |= AGAIN
        self.kind[new[self.after.is_repeat[new]]] |= REPEAT

    def _was_repeated(self) -> Mask:
        return self.events.of_ids_with(np.flatnonzero(self.kind[: self.stored] & AGAIN))

    def _markers(self) -> tuple[Ints, Mask]:
        """The marker that settles each prediction, and whether it brings a default."""
        if "due" not in self.rows:
            return np.zeros(0, np.int64), np.zeros(len(self.made), bool)
        seq = self.events.seq
        markers = np.flatnonzero(self.kind & MARKER)
        settles = column(self.rows, "settles", 0)[markers]
        target = np.searchsorted(seq, settles)
        alive = seq[target] == settles
        marker_of = np.full(self.events.size, _NEVER)
        marker_of[target[alive]] = markers[alive]
        marker = marker_of[self.made]
        is_defaulted = marker != _NEVER
        is_defaulted[is_defaulted] = self.kind[marker[is_defaulted]] & DEFAULTED != 0
        return marker, is_defaulted

    def _completion(self, made: Ints, links: Links, is_repeated: Mask) -> Ints:
        """The row that completes the pair of each of the first predictions.

        A held pair forms at its marker, or at its outcome if that comes later and there is no default.
        """
        first = links.first[made]
        completed = np.where(first >= 0, np.maximum(first, made), _NEVER)
        completed = np.where((self.kind[made] & ANSWERED != 0) & ~is_repeated[made], made, completed)
        if "due" in self.rows:
            marker = self.marker[: len(made)]
            held = np.where(self.is_defaulted[: len(made)], marker, np.maximum(marker, completed))
            completed = np.where(np.isnan(self.rows["due"][made]), completed, held)
        completed[links.is_repeat[made]] = _NEVER
        return completed

    def _keeps_its_place(self, completed: Ints) -> Mask:
        """A stored pair has the time of its first outcome, or of its default. With another, it must form again."""
        old = slice(len(self.old))
        has_same_time = self.is_defaulted[old] | (self.first[old] == self.before.first[self.old])
        keeps: Mask = ~self.events.is_repeated[self.old] | (has_same_time & (completed != _NEVER))
        return keeps

    def _has_new_value(self, source: Ints) -> Mask:
        """For the stored predictions. An old outcome stands again if a prediction comes between it and the next."""
        has_new: Mask = source >= self.stored
        is_repeated = self.events.is_repeated[self.old]
        if is_repeated.any():
            sizes_before = _group_sizes(self.before)[self.before.first[self.old]]
            sizes_after = _group_sizes(self.after)[self.first[: len(self.old)]]
            is_regrouped = (sizes_before != sizes_after) | (self.first[: len(self.old)] != self.before.first[self.old])
            has_new |= is_repeated & (is_regrouped | ~self._was_repeated()[self.old])
        return has_new

    def _among_new_rows(self, completed: Ints, made: Ints) -> Ints:
        """Pairs are stored in the order of their `seq`. So where a new event links two old ones, it gives its own."""
        is_old = completed < self.stored
        if not is_old.any():
            return completed
        new = self.stored + np.flatnonzero(self.kind[self.stored :])
        return np.where(is_old, self.events.per_id(new[::-1])[self.events.ids[made]], completed)

    def _places_of_pairs(self, made: Ints, completed: Ints) -> Ints:
        """The rows at which the stored pairs of these predictions may have formed: see `_among_new_rows`."""
        events = self.events
        is_repeated = events.is_repeated[made]
        if not is_repeated.any():
            return distinct(completed)
        earliest = np.full(events.size, _NEVER)
        np.minimum.at(earliest, events.ids[made[is_repeated]], completed[is_repeated])
        later = np.flatnonzero(np.arange(self.stored) >= earliest[events.ids[: self.stored]])
        return distinct(np.concatenate([completed, later]))

    def _pairs(self, formed: Ints, formed_at: Ints, source: Ints) -> Rows:
        events = self.events
        rows = self.rows
        made = self.made[formed]
        first = self.first[formed]
        pairs = events.content(made)
        if "variant" in rows:
            pairs["id_high"] = rows["id_high"][made]
        # A correction keeps the pair's place, so its time is that of its first outcome.
        observed = events.outcome_time[first]
        pairs["prediction_time"] = events.prediction_time[made]
        events.counts.update(count_delays((observed - pairs["prediction_time"])[first >= 0]))
        if "due" in rows:
            due = rows["due"][made]
            observed = np.where((first < 0) | self.is_defaulted[formed], due, np.fmax(due, observed))
        if "prediction_time" in rows and "outcome_time" in rows:
            events.count("leaks", (first >= 0) & (rows["outcome_time"][first] < rows["prediction_time"][made]))
        return pairs | {
            "seq": events.seq[formed_at],
            "event": events.seq[made],
            "outcome": self.outcome[source[formed]],
            "outcome_time": observed,
            "arrival": rows["arrival"][formed_at],
        }

    def _count_defaults(self) -> None:
        first = self.first
        marker = self.marker
        is_answered = (self.kind[self.made] & ANSWERED != 0) | ((first >= 0) & (first < marker))
        took_default = self.is_defaulted & ~is_answered & ~self.after.is_repeat[self.made]
        self.events.count("defaulted", took_default & (marker >= self.stored))
        self.events.count("corrections", took_default & (first >= self.stored))

    def _count_predictions(self, forms_first_pair: Mask) -> None:
        """`forms_first_pair` is for the stored ones. A repeat among them was a prediction after all."""
        count = self.events.count
        new = self.made[len(self.old) :]
        is_repeat = self.kind[new] & REPEAT != 0
        count("duplicates", is_repeat)
        count("predictions", ~is_repeat)
        count("predictions", self.kind[self.old[forms_first_pair]] & REPEAT != 0)
        if "censored" in self.rows:
            count("censored", (self.rows["censored"][new] == 1) & ~is_repeat)

    def _waiting_outcomes(self) -> tuple[Mask, Mask]:
        """By row: the outcomes that waited for a prediction, and those that do now."""
        may_wait = (self.kind & (OUTCOME | STALE) == OUTCOME) & (self.events.met == 0)
        self.events.count("outcomes", may_wait[self.stored :])
        return may_wait[: self.stored] & (self.before.partner < 0), may_wait & (self.after.partner < 0)

    def _new_events(self) -> Rows:
        """As they are stored: with their final `kind`, and with `met`."""
        events = self.events
        new = slice(self.stored, None)
        kind = self.kind[new]
        partner = np.where(kind & (OUTCOME | STALE) == OUTCOME, self.after.partner[new], -1)
        first = self.after.first[new]
        came_first = (first >= 0) & (first < np.arange(self.stored, events.size))
        is_answered = came_first & (kind & (PREDICTION | OUTCOME) == PREDICTION)
        if is_answered.any():
            is_answered &= events.outcome_time[first] >= events.prediction_time[new]
            partner[is_answered] = first[is_answered]
        return events.new | {"kind": kind, "met": np.where(partner >= 0, events.seq[partner], 0)}


def _group_sizes(links: Links) -> Ints:
    """By row: the size of an outcome's group. A spare last entry is 0, for the row -1."""
    group = np.append(links.group, -1)
    return np.where(group >= 0, np.bincount(group + 1)[group + 1], 0)

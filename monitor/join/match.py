"""The rules of the join, as a pure function of new events and the stored history of their ids.

Nothing about an id is ever updated in place. Its state is derived again from its events, which is why the result does
not depend on how events were batched or on restarts.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import (
    Column,
    Ints,
    Mask,
    Rows,
    column,
    concat,
    filled,
    length,
    mix,
    ranks,
    select,
    split_by,
    stable_order,
    take,
)
from monitor.decode.batch import OUTCOME, PREDICTION, STALE
from monitor.decode.task import Combine
from monitor.join.delays import count_delays
from monitor.roles import Role

# Further bits of `kind`.
MARKER = 4
DEFAULTED = 8  # a marker whose `outcome` stands in until a real one comes
ANSWERED = 16  # a prediction whose outcome was there first: it stays paired after that outcome expires

# More than this many variants, or outcomes, for one id is a mistake in the ids, and would slow every join.
MAX_PER_ID = 1000

_NEVER = np.iinfo(np.int64).max
_OF_OUTCOME = ("outcome", "outcome_time")


@dataclass
class Matched:
    kept: Rows  # the new events that changed something
    waiting: dict[str, Mask]  # for `predictions` and for `outcomes`: those of `kept` that now wait
    freed: dict[str, Column]  # likewise: the block of each stored event that waits no longer
    pairs: Rows
    corrections: Rows
    counts: Counter[str]


def match(history: Rows, new: Rows, first_seq: int, combine: Combine | None) -> Matched:
    """`first_seq` is where the store begins: earlier events have expired."""
    return _Match(history, new, first_seq, combine).result()


class _Match:
    def __init__(self, history: Rows, new: Rows, first_seq: int, combine: Combine | None) -> None:
        self.rows = rows = concat([history, new])
        self.size = length(rows)
        self.stored = length(history)
        self.seq = rows["seq"]
        self.kind = rows["kind"].copy()
        self.ids = _number_ids(rows["id_high"], rows["id_low"])
        self.sent = filled(rows, "sent", rows["arrival"])
        self.met = column(rows, "met", 0)
        self.counts: Counter[str] = Counter()
        is_spent = (self.met != 0) & (self.met < first_seq)
        if "deadline" in rows and (rows["deadline"] < rows["arrival"].max()).any():
            self.ids, overdue = _renumber_overdue(self.ids, rows["arrival"], rows["deadline"])
            is_spent |= np.isin(self.met, self.seq[overdue])
        self.outcome = column(rows, "outcome")

        self.predictions = self._standing_predictions()
        outcomes = self._distinct_outcomes()
        # An outcome whose predictions have expired only serves to recognise its own retries.
        self.outcomes = outcomes[~is_spent[outcomes]]
        self.first_outcome = self._per_id(self.outcomes[::-1])
        self.last_outcome = self._apply_later_outcomes(combine)

    def _standing_predictions(self) -> Ints:
        rows = np.flatnonzero(self.kind & PREDICTION)
        crowded = self._crowded(rows)
        if len(crowded):
            first = crowded[_first_alike(self.ids[crowded], column(self.rows, "variant", 0)[crowded])]
            is_repeat = first != crowded
            again = crowded[is_repeat]
            variants = crowded[~is_repeat]
            first = first[is_repeat]
            content = list(_of_prediction(self.rows))
            same = _digest(self.rows, content, again) == _digest(self.rows, content, first)
            self._drop(again[same], PREDICTION, "duplicates")
            self._drop(again[~same], PREDICTION, "conflicts")
            self._drop(variants[ranks(self.ids[variants]) >= MAX_PER_ID], PREDICTION, "excess")
        return np.flatnonzero(self.kind & PREDICTION)

    def _distinct_outcomes(self) -> Ints:
        crowded = self._crowded(np.flatnonzero(self.kind & OUTCOME))
        if len(crowded):
            first = crowded[_first_alike(self.ids[crowded], _digest(self.rows, _OF_OUTCOME, crowded))]
            self._drop(crowded[first != crowded], OUTCOME, "duplicates")
            distinct = crowded[first == crowded]
            self._drop(distinct[ranks(self.ids[distinct]) >= MAX_PER_ID], OUTCOME, "excess")
        return np.flatnonzero(self.kind & (OUTCOME | STALE) == OUTCOME)

    def _apply_later_outcomes(self, combine: Combine | None) -> Ints:
        """Each id's outcome after its second, third and further ones, taken a round at a time across all ids."""
        present = self.first_outcome.copy()
        later = self.outcomes[present[self.ids[self.outcomes]] != self.outcomes]
        if not len(later):
            return present
        stated = column(self.rows, "outcome_time")
        moment = filled(self.rows, "outcome_time", self.sent)
        self.outcome = self.outcome.copy()
        for _, in_round in split_by(ranks(self.ids[later])):
            rows = later[in_round]
            before = present[self.ids[rows]]
            if combine:
                self.outcome[rows] = combine(self.outcome[before], self.outcome[rows])
            else:
                stale = (stated[rows] < moment[before]) & (rows >= self.stored)
                self.kind[rows[stale]] |= STALE
                self._count("stale", stale)
                rows = rows[~stale]
                self._count("corrections", rows >= self.stored)
            present[self.ids[rows]] = rows
        self.outcomes = self.outcomes[self.kind[self.outcomes] & STALE == 0]
        return present

    def result(self) -> Matched:
        made = self.predictions
        ids = self.ids[self.predictions]
        first = self.first_outcome[ids]
        last = self.last_outcome[ids]
        self.kind[made[(first >= 0) & (first <= made)]] |= ANSWERED

        # The row that completes each prediction's pair, and the row that gives its outcome.
        completed = np.where(self.kind[made] & ANSWERED, made, np.where(first >= 0, first, _NEVER))
        source = last
        if "due" in self.rows:
            completed, source = self._settle(completed, first, last)
        formed = np.flatnonzero((completed >= self.stored) & (completed != _NEVER) & (source >= 0))
        formed = formed[np.argsort(completed[formed], kind="stable")]
        changed = np.flatnonzero((completed < self.stored) & (source >= self.stored))
        changed = changed[np.argsort(completed[changed], kind="stable")]

        pairs = self._pairs(made[formed], completed[formed], first[formed], source[formed])
        corrections = {"seq": self.seq[completed[changed]], "event": self.seq[made[changed]]}
        corrections["outcome"] = self.outcome[source[changed]]
        return self._bookkeeping(made[completed == _NEVER], made[formed], pairs, corrections)

    def _settle(self, completed: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """A held pair forms at its marker, or at its outcome if that comes later and there is no default."""
        made = self.predictions
        marker_of = np.full(self.size, _NEVER)
        markers = np.flatnonzero(self.kind & MARKER)
        settles = column(self.rows, "settles", 0)[markers]
        target = np.searchsorted(self.seq, settles)
        alive = self.seq[target] == settles
        marker_of[target[alive]] = markers[alive]
        marker = marker_of[made]
        defaulted = marker != _NEVER
        defaulted[defaulted] = self.kind[marker[defaulted]] & DEFAULTED != 0

        self._count("defaulted", defaulted & (marker >= self.stored) & (completed > marker))
        self._count("corrections", defaulted & (first > marker) & (first >= self.stored) & (completed > marker))
        held = np.where(defaulted, marker, np.maximum(marker, completed))
        completed = np.where(np.isnan(self.rows["due"][made]), completed, held)
        return completed, np.where(defaulted & (last < 0), marker, last)

    def _pairs(self, made: Ints, completed: Ints, first: Ints, source: Ints) -> Rows:
        rows = self.rows
        arrival = self.rows["arrival"]
        pairs = take(_of_prediction(rows), made)
        if "variant" in rows:
            pairs["id_high"] = rows["id_high"][made]
        # A correction keeps the pair's place, so its time is that of its first outcome.
        observed = filled(rows, "outcome_time", self.sent)[first]
        pairs["prediction_time"] = filled(rows, "prediction_time", self.sent)[made]
        self.counts.update(count_delays((observed - pairs["prediction_time"])[first >= 0]))
        if "due" in rows:
            due = rows["due"][made]
            on_time = (first < 0) | (self.kind[completed] & DEFAULTED != 0)
            observed = np.where(on_time, due, np.fmax(due, observed))
        if "prediction_time" in rows and "outcome_time" in rows:
            self._count("leaks", (first >= 0) & (rows["outcome_time"][first] < rows["prediction_time"][made]))
        self.counts["pairs"] = len(made)
        return pairs | {
            "seq": self.seq[completed],
            "event": self.seq[made],
            "outcome": self.outcome[source],
            "outcome_time": observed,
            "arrival": arrival[completed],
        }

    def _bookkeeping(self, unpaired: Ints, paired: Ints, pairs: Rows, corrections: Rows) -> Matched:
        stored = self.stored
        outcomes = self.outcomes
        partner = self._per_id(self.predictions)[self.ids[outcomes]]
        first_partner = self._per_id(self.predictions[::-1])[self.ids[outcomes]]
        found = outcomes[(outcomes < stored) & (self.met[outcomes] == 0) & (first_partner >= stored)]
        block = column(self.rows, "block", 0)
        freed = {"predictions": block[paired[paired < stored]], "outcomes": block[found]}

        if "deadline" in self.rows:  # a step may then span days, so an outcome has not met the predictions after it
            between = (first_partner <= outcomes) & (outcomes < partner)
            partner[between] = self._prediction_before(outcomes[between])
        met = np.zeros(self.size, np.int64)
        met[outcomes] = np.where(partner >= 0, self.seq[partner], 0)
        waiting = {kind: np.zeros(self.size, bool) for kind in freed}
        waiting["predictions"][unpaired] = waiting["outcomes"][outcomes[partner < 0]] = True
        self._count("predictions", self.predictions >= stored)
        self._count("outcomes", outcomes >= stored)

        events = {name: values for name, values in self.rows.items() if name != "block"}
        keep = self.kind[stored:] != 0
        kept = take(take(events | {"kind": self.kind, "met": met}, slice(stored, None)), keep)
        waiting = {kind: mask[stored:][keep] for kind, mask in waiting.items()}
        return Matched(kept, waiting, freed, pairs, corrections, self.counts)

    def _per_id(self, rows: Ints) -> Ints:
        """For each id, the last of these rows that has it, or -1."""
        found = np.full(self.size, -1)
        found[self.ids[rows]] = rows
        return found

    def _prediction_before(self, rows: Ints) -> Ints:
        """For each of these rows, the last prediction of its id that does not come after it. Each must have one."""
        keys = np.sort(self.ids[self.predictions] * self.size + self.predictions)
        found: Ints = keys[keys.searchsorted(self.ids[rows] * self.size + rows, "right") - 1] % self.size
        return found

    def _crowded(self, rows: Ints) -> Ints:
        """Those that share their id with another of these rows."""
        ids = self.ids[rows]
        return rows[np.bincount(ids)[ids] > 1]

    def _drop(self, rows: Ints, bit: int, why: str) -> None:
        self.kind[rows] &= ~np.uint8(bit)
        self._count(why, rows >= self.stored)

    def _count(self, what: str, where: Mask) -> None:
        self.counts[what] += int(np.count_nonzero(where))


def _of_prediction(rows: Rows) -> Rows:
    return select(rows, Role.PREDICTION | Role.SEGMENT, "prediction_time")


def _number_ids(high: Column, low: Column) -> Ints:
    """A small number for each row, equal where the 128-bit hashes are."""
    order = np.argsort(high)
    new_high = np.diff(high[order]) != 0
    new_low = np.diff(low[order]) != 0
    if (new_low & ~new_high).any():
        order = np.lexsort((low, high))
        new_low = np.diff(low[order]) != 0
    numbers = np.zeros(len(high), np.int64)
    numbers[order[1:]] = np.cumsum(new_high | new_low)
    return numbers


def _renumber_overdue(ids: Ints, arrival: Column, deadline: Column) -> tuple[Ints, Ints]:
    """New numbers for the ids, under which no event meets one that has expired; and the rows that are overdue.

    An event that comes after the deadline of its id's previous one starts a new run. Within a run, those whose deadline
    passed before its last event are overdue, and stand alone. So do markers, which have no deadline and need no id.
    The caller must not bring two new events of a run in one step if a deadline of that run lies between them.
    """
    events = np.flatnonzero(~np.isnan(deadline))
    events = events[stable_order(ids[events])]
    ends_run = np.append((np.diff(ids[events]) != 0) | (arrival[events[1:]] > deadline[events[:-1]]), True)
    last_of_run = events[ends_run][np.cumsum(ends_run) - ends_run]
    is_overdue = deadline[events] < arrival[last_of_run]
    numbers = np.arange(len(ids))
    numbers[events] = np.where(is_overdue, events, last_of_run)
    return numbers, events[is_overdue]


def _first_alike(ids: Ints, hashes: Column) -> Ints:
    """For each row, the first one with its id and its hash."""
    _, first, which = np.unique(mix(ids + 1, hashes), return_index=True, return_inverse=True)
    return first[which]


def _digest(rows: Rows, names: list[str] | tuple[str, ...], which: Ints) -> Column:
    """A hash of the content of some rows."""
    digest = np.zeros(len(which), np.int64)
    for values in (rows[name][which] for name in names if name in rows):
        if values.dtype == object:
            digest = mix(digest, np.array([xxh3_64_intdigest(value or b"") >> 1 for value in values], np.int64))
            continue
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.nan, values).astype(float).view(np.int64)
        for part in values.T if values.ndim > 1 else [values]:
            digest = mix(digest, part)
    return digest

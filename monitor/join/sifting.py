"""Puts new events after the stored ones of their ids, and drops the duplicates, the conflicts and the excess."""

from collections import Counter
from functools import cached_property

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, column, concat, length, mix, ranks, select, take
from monitor.decode.batch import AGAIN, OUTCOME, PREDICTION, STALE
from monitor.join.ids import digest, first_alike, number_ids, renumber_overdue
from monitor.join.stamps import StampOrder, stamps
from monitor.roles import Role

# More than this for one id within `max_delay` is a mistake in the ids, and would slow every join.
MAX_PER_ID = 1000  # variants, or outcomes
MAX_PER_REPEATED_ID = 10_000  # predictions, or outcomes, of an id that is predicted again

_CONTENT = Role.PREDICTION | Role.SEGMENT


class Sifted:
    """Its arrays have an entry for each row: first the `stored` ones, then the new, in the order of arrival."""

    def __init__(self, history: Rows, new: Rows, first_seq: int, has_outcomes: bool = True) -> None:
        """`first_seq` is where the store begins: earlier events have expired."""
        self.new = new
        self._has_outcomes = has_outcomes  # see `TaskDecoder`
        self._contents = select(history, _CONTENT), select(new, _CONTENT)
        # Features may be many, so they are not copied until a pair needs them.
        rows = concat(select(part, ~_CONTENT, "censored") for part in (history, new))
        self.rows = rows
        self.size = length(rows)
        self.stored = length(history)
        self.seq = rows["seq"]
        self.kind = rows["kind"].copy()
        self.ids = number_ids(rows["id_high"], rows["id_low"])
        self.met = column(rows, "met", 0)  # the `seq` of the event that each was paired with when it came
        self.counts: Counter[str] = Counter()

        self.has_lost_partner = (self.met != 0) & (self.met < first_seq)
        if "deadline" in rows and (rows["deadline"] < rows["arrival"].max()).any():
            self.ids, overdue = renumber_overdue(self.ids, rows["arrival"], rows["deadline"])
            self.has_lost_partner |= np.isin(self.met, self.seq[overdue])

        self._sift_predictions()
        self.predictions = np.flatnonzero(self.kind & PREDICTION)
        again = np.flatnonzero(self.kind & AGAIN)
        self.is_repeated = self.of_ids_with(again)  # whether a row's id is predicted again
        self.was_repeated = self.of_ids_with(again[again < self.stored])  # and was so before the new events
        self._sift_outcomes()

    @cached_property
    def prediction_time(self) -> Floats:
        return stamps(self.rows, "prediction_time")

    @cached_property
    def outcome_time(self) -> Floats:
        return stamps(self.rows, "outcome_time")

    @cached_property
    def stamp_order(self) -> StampOrder:
        """Of the ids that are predicted again. It may hold outcomes that have been dropped since."""
        predictions = self.predictions[self.is_repeated[self.predictions]]
        outcomes = np.flatnonzero(self.is_repeated & (self.kind & OUTCOME != 0))
        times = np.concatenate([self.prediction_time[predictions], self.outcome_time[outcomes]])
        return StampOrder.of(predictions, outcomes, times, self.ids)

    def content(self, rows: Ints) -> Rows:
        """What the predictions in these rows say, with their segments and features."""
        stored, new = self._contents
        is_new = rows >= self.stored
        if not is_new.any():
            return take(stored, rows)
        if is_new.all():
            return take(new, rows - self.stored)
        both = concat([take(stored, rows[~is_new]), take(new, rows[is_new] - self.stored)])
        places = np.where(is_new, np.count_nonzero(~is_new) + np.cumsum(is_new), np.cumsum(~is_new)) - 1
        return take(both, places)

    def say_the_same(self, these: Ints, those: Ints) -> Mask:
        """Whether these predictions have the content of those. Their times may differ."""
        hashes = digest(self.content(np.concatenate([these, those])).values(), 2 * len(these))
        same: Mask = hashes[: len(these)] == hashes[len(these) :]
        return same

    def of_ids_with(self, rows: Ints) -> Mask:
        """Which rows share their id with one of these."""
        has_one = np.zeros(self.size, bool)
        has_one[self.ids[rows]] = True
        return has_one[self.ids] if len(rows) else has_one

    def per_id(self, rows: Ints) -> Ints:
        """For each id, the last of these rows that has it, or -1."""
        found = np.full(self.size, -1)
        found[self.ids[rows]] = rows
        return found

    def count(self, what: str, where: Mask) -> None:
        self.counts[what] += int(np.count_nonzero(where))

    def _sift_predictions(self) -> None:
        rows = self._crowded(np.flatnonzero(self.kind & PREDICTION))
        if not len(rows):
            return
        first = rows[first_alike(self.ids[rows], column(self.rows, "variant", 0)[rows])]  # of its id and variant
        # A prediction is a new one if it states a time of its own. Any other is held against its rival.
        stated = column(self.rows, "prediction_time")
        first_with_its_time = rows[first_alike(first, digest([stated[rows]], len(rows)))]
        rival = np.where(np.isnan(stated[rows]), first, first_with_its_time)
        loses = rival != rows
        same = self.say_the_same(rows[loses], rival[loses])
        self._drop(rows[loses][same], PREDICTION, "duplicates")
        self._drop(rows[loses][~same], PREDICTION, "conflicts")

        variants = rows[first == rows]
        surplus = variants[ranks(self.ids[variants]) >= MAX_PER_ID]
        self._drop(rows[np.isin(first, surplus) & ~loses], PREDICTION, "excess")
        standing = rows[self.kind[rows] & PREDICTION != 0]
        self._drop(standing[ranks(self.ids[standing]) >= MAX_PER_REPEATED_ID], PREDICTION, "excess")

        is_again = (first != rows) & (self.kind[rows] & PREDICTION != 0)
        self.kind[rows[is_again]] |= AGAIN

    def _sift_outcomes(self) -> None:
        rows = self._crowded(np.flatnonzero(self.kind & OUTCOME))
        if not len(rows):
            return
        stated = column(self.rows, "outcome_time")
        content = digest([self.rows["outcome"][rows], stated[rows]], len(rows))
        # Without a stamp, today's outcome may look like yesterday's. The prediction between them tells them apart.
        is_unstamped = np.isnan(stated[rows]) & self.is_repeated[rows]
        if is_unstamped.any():
            follows = self.stamp_order.predictions_before(self.size)[rows]
            content = np.where(is_unstamped, mix(content, follows), content)
        is_distinct = rows[first_alike(self.ids[rows], content)] == rows

        copies = rows[~is_distinct]
        in_whole_pair = self.kind[copies] & PREDICTION != 0
        self._drop(copies[~in_whole_pair], OUTCOME, "duplicates")
        if self._has_outcomes:
            self.count("duplicates", copies[in_whole_pair] >= self.stored)
        self.kind[copies[in_whole_pair]] |= STALE

        distinct = rows[is_distinct]
        limit = np.where(self.is_repeated[distinct], MAX_PER_REPEATED_ID, MAX_PER_ID)
        self._drop(distinct[ranks(self.ids[distinct]) >= limit], OUTCOME, "excess")

    def _crowded(self, rows: Ints) -> Ints:
        """Those that share their id with another of these rows."""
        ids = self.ids[rows]
        return rows[np.bincount(ids)[ids] > 1]

    def _drop(self, rows: Ints, bit: int, why: str) -> None:
        self.kind[rows] &= ~np.uint8(bit)
        self.count(why, rows >= self.stored)

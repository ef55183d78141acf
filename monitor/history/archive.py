"""Keeps the totals of pairs as they expire. By then they cannot be corrected, so the totals only ever grow."""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import tzinfo
from functools import partial

import numpy as np

from monitor.columns import Rows, take
from monitor.config.values import DAY
from monitor.history.calendar import By, Calendar
from monitor.history.totals import Adder
from monitor.store.blocks import BLOCKS_A_SLICE
from monitor.store.history import ArchivedPeriods, Totals
from monitor.store.ledger import Ledger
from monitor.windows.layout import Layout

KEPT_DAYS = 401  # the latest that have pairs: 400 and today
KEPT_HOURS_SECONDS = 14 * DAY  # before the latest pair

# A day's totals are written whole, so pairs that are due wait until there is a slice of them, or for this long.
WAIT_SECONDS = 600.0
MOST_BLOCKS = 8 * BLOCKS_A_SLICE  # in one transaction

_MOST_COUNTED = 10_000  # periods of one unit that are remembered to have lost pairs


class Archive:
    def __init__(self, ledger: Ledger, layout: Layout, zone: tzinfo) -> None:
        self._ledger = ledger
        self._layout = layout
        self._zone = zone
        self._caught_up_at = -math.inf

    def expire_through(self, last: int, latest_time: float, now: float) -> None:
        """Moves pairs up to this `seq` into the totals: now, or in later calls. `latest_time` is the newest pair's."""
        blocks = self._ledger.pairs.blocks
        due = blocks.lasts({}, {"last": last})
        if not due or (len(due) < BLOCKS_A_SLICE and abs(now - self._caught_up_at) < WAIT_SECONDS):
            return
        taken = due[:MOST_BLOCKS]
        with self._ledger.transaction():
            self._add("day", blocks.read_many(taken), -math.inf)
            self._add("hour", blocks.read_many(taken), latest_time - KEPT_HOURS_SECONDS)
            blocks.drop_through(taken[-1])
        self._caught_up_at = now if taken == due else -math.inf

    def counts(self, unit: By) -> dict[int, int]:
        """By period: how many of its pairs have expired."""
        return self._periods(unit).pairs

    def totals(self, unit: By, period: int, field: str) -> Totals | None:
        return self._ledger.get(Totals, _key(unit, period, field))

    def _periods(self, unit: By) -> ArchivedPeriods:
        return self._ledger.get(ArchivedPeriods, unit) or ArchivedPeriods()

    def _add(self, unit: By, chunks: Iterable[Rows], kept_from: float) -> None:
        """Pairs of periods before the moment `kept_from` are only counted."""
        ledger = self._ledger
        calendar = Calendar(self._zone, unit)
        first = calendar.at(max(kept_from, 0)) if unit == "hour" else -math.inf
        slicings = [(), *self._layout.slicings]
        adders = {",".join(fields): Adder(self._layout, fields, ledger.segment_names) for fields in slicings}
        changed: dict[tuple[int, str], Totals] = {}

        def totals_of(field: str, period: int) -> Totals:
            if (period, field) not in changed:
                changed[period, field] = self.totals(unit, period, field) or adders[field].new_totals()
            return changed[period, field]

        archived = self._periods(unit)
        counts = Counter(archived.pairs)
        for pairs in chunks:
            periods = calendar.keys(pairs[self._layout.clock])
            distinct, sizes = np.unique(periods, return_counts=True)
            counts.update(dict(zip(distinct.tolist(), sizes.tolist(), strict=True)))
            is_kept = periods >= first
            if is_kept.any():
                kept_pairs = take(pairs, is_kept)
                for field, adder in adders.items():
                    adder.add(kept_pairs, periods[is_kept], partial(totals_of, field))

        for (period, field), totals in changed.items():
            ledger.put(totals, _key(unit, period, field))
            archived.fields[period] = list(dict.fromkeys([*archived.fields.get(period, ()), field]))
        kept = {period for period in sorted(archived.fields)[-KEPT_DAYS:] if period >= first}
        for period in archived.fields.keys() - kept:
            for field in archived.fields.pop(period):
                ledger.delete(Totals, _key(unit, period, field))
        archived.pairs = dict(sorted(counts.items())[-_MOST_COUNTED:])
        ledger.put(archived, unit)


def _key(unit: By, period: int, field: str) -> str:
    return f"{unit}/{period}/{field}"

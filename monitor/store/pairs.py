"""Every pair in the order it formed, with its latest outcome: what the windows are filled and mended from.

A pair has its prediction's columns, `outcome`, and:

- `seq`: that of the event which completed it. Variants that one outcome completes share it
- `event`: the `seq` of its prediction, which no other pair has
- `key`: part of its id's hash, where the model has variants
- `outcome_time`, `prediction_time` and `arrival`: the clocks that `window_by` chooses from
"""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Column, Rows, take
from monitor.store import blocks
from monitor.store.database import Database

CLOCKS = ("outcome_time", "prediction_time", "arrival")
SCHEMA = blocks.schema("pairs", ", ".join(f"{clock}_from REAL, {clock}_to REAL" for clock in CLOCKS))


class Pairs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocks = blocks.Blocks(database, "pairs")

    def append(self, pairs: Rows) -> None:
        self._blocks.append(pairs, [(end, pairs[clock]) for clock in CLOCKS for end in (np.minimum, np.maximum)])

    def correct(self, corrections: Rows) -> Iterator[Rows]:
        """Takes `seq` (ascending), `event` and the new `outcome`. Gives the pairs whose outcome it changed."""
        for last, block, span in self._blocks.holding(corrections["seq"]):
            outcomes = corrected_outcomes(block, take(corrections, span))
            if (changed := outcomes != block["outcome"]).any():
                block["outcome"] = outcomes
                self._blocks.rewrite(last, block)
                yield take(block, changed)

    def after(self, seq: int) -> Iterator[Rows]:
        return (take(pairs, pairs["seq"] > seq) for pairs in self._blocks.where("last > ?", seq))

    def between(self, clock: str, start: float, end: float) -> Iterator[Rows]:
        """At least the pairs from `start` to `end` on that clock."""
        return self._blocks.where(f"{clock}_to >= ? AND {clock}_from <= ?", start, end)

    def newest_first(self) -> Iterator[Rows]:
        """Block by block, for a reader that stops once it has enough."""
        last = 1 << 62
        while last := self._database.one("SELECT max(last) FROM pairs_notes WHERE last < ?", last):
            yield self._blocks.read(last)

    def last_arrived_by(self, moment: float) -> int:
        return self._blocks.last_arrived_by(moment)

    def drop_through(self, last: int) -> None:
        self._blocks.drop_through(last)


def corrected_outcomes(pairs: Rows, corrections: Rows) -> Column:
    """The pairs' outcomes, each replaced by its last correction if it has one."""
    order = np.argsort(corrections["event"], kind="stable")
    at = order[np.searchsorted(corrections["event"], pairs["event"], "right", sorter=order) - 1]
    return np.where(corrections["event"][at] == pairs["event"], corrections["outcome"][at], pairs["outcome"])

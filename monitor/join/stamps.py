"""When predictions and outcomes happened, and their order in that time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, filled


def stamps(events: Rows, name: str) -> Floats:
    """Each event's `prediction_time` or `outcome_time`. Where it states none: when it was sent, or else arrived."""
    return filled(events, name, filled(events, "sent", events["arrival"]))


@dataclass(frozen=True)
class StampOrder:
    """Sorted by id, then by time. At one moment predictions come first. A whole pair's row occurs twice."""

    row: Ints
    is_outcome: Mask
    id: Ints
    time: Floats

    @classmethod
    def of(cls, predictions: Ints, outcomes: Ints, times: Floats, ids: Ints) -> Self:
        """`times` are those of the predictions, then those of the outcomes."""
        row = np.concatenate([predictions, outcomes])
        order = np.lexsort((times, ids[row]))
        return cls(row[order], order >= len(predictions), ids[row[order]], times[order])

    def only(self, kept: Mask) -> "StampOrder":
        return StampOrder(self.row[kept], self.is_outcome[kept], self.id[kept], self.time[kept])

    def outcomes_after(self, size: int) -> Ints:
        """By row: for a prediction, the next outcome of its id. Otherwise -1."""
        end = len(self.row) - 1
        following = np.minimum.accumulate(np.where(self.is_outcome, np.arange(end + 1), end)[::-1])[::-1]
        return self._by_row(~self.is_outcome, following, size)

    def predictions_before(self, size: int) -> Ints:
        """By row: for an outcome, the previous prediction of its id. Otherwise -1."""
        previous = np.maximum.accumulate(np.where(self.is_outcome, 0, np.arange(len(self.row))))
        return self._by_row(self.is_outcome, previous, size)

    def _by_row(self, asks: Mask, nearest: Ints, size: int) -> Ints:
        has_one = asks & ~asks[nearest] & (self.id[nearest] == self.id)
        found = np.full(size, -1)
        found[self.row[has_one]] = self.row[nearest[has_one]]
        return found

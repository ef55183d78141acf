"""Learns the usual range of the predictions' signal, and tells which predictions lie far outside it."""

import math

import numpy as np

from monitor.columns import Floats, Mask
from monitor.store.detection import RangeState

DAYS = 28  # the usual range is the one that three in four of the latest so many healthy days kept within
FEWEST_DAYS = 2  # the first may have been a few hours of the night

# Far is this many widths of the range beyond it: more than a peak season, less than a wrong unit. Below a range that
# is positive, far is under this share of its lowest value.
WIDTHS = 3.0
SHARE = 0.1
YOUNG_FACTOR = 10.0  # on both, until a week has been seen


class Range:
    def __init__(self, state: RangeState) -> None:
        self._state = state

    @property
    def usual(self) -> tuple[float, float]:
        lows, highs = (sorted(ends) for ends in zip(*self._state.days, strict=True))
        odd_days = len(lows) // 4
        return lows[odd_days], highs[-1 - odd_days]

    def add(self, signal: Floats, is_young: bool) -> Mask:
        """Returns which are far out of range."""
        state = self._state
        state.today = min(state.today[0], float(signal.min())), max(state.today[1], float(signal.max()))
        low, high = self.usual if len(state.days) >= FEWEST_DAYS else (0.0, 0.0)
        if low == high:
            return np.zeros(len(signal), bool)
        factor = YOUNG_FACTOR if is_young else 1.0
        reach = factor * WIDTHS * max(high - low, abs(high) / 2)  # a narrow range may still move by its own size
        is_far: Mask = (signal > high + reach) | (signal < (SHARE / factor * low if low > 0 else low - reach))
        return is_far

    def taint(self) -> None:
        """Today is not to be learned from."""
        self._state.is_tainted = True

    def end_day(self) -> None:
        state = self._state
        if state.today[0] <= state.today[1] and not state.is_tainted:
            state.days = [*state.days[1 - DAYS :], state.today]
        state.today = math.inf, -math.inf
        state.is_tainted = False

    def forget(self) -> None:
        self.taint()
        self.end_day()
        self._state.days = []

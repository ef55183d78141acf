"""How much worse than its average a healthy model is at its worst time of day."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats

FEWEST_ROWS = 24 * 30  # with under 30 rows an hour, the hours of a baseline are noise

# A stretch of whole hours stands for a window once it holds this share of its rows. Asking for all of them would
# often add one more hour, and so dilute a peak that the window can fit exactly.
_ENOUGH = 0.75

# In standard errors.
_Z_NOISE = 3.0  # allowed on top of a bad stretch, as on top of the baseline's average
_Z_LUCK = 1.5  # about what the worst of a day's stretches shows by luck alone


class Hours(NamedTuple):
    """A baseline by hour of the day."""

    badness: Floats  # its value, on a scale where higher is worse
    kept: Floats  # the rows behind each value
    share: float  # all the kept rows, as a share of a day's traffic


def cycle_allowance(by_chance: float, hours: Hours, size: float, error: float, z_clear: float) -> float:
    """How far above the baseline `size` rows may lie: `by_chance`, or more for the time of day.

    `error` is the standard error of `size` rows. A stretch of hours stands out by `z_clear` standard errors.
    """
    known = np.isfinite(hours.badness) & (hours.kept > 0)
    badness = hours.badness[known]
    kept = hours.kept[known]
    spans_a_day = size * hours.share >= kept.sum()
    if spans_a_day or kept.sum() < FEWEST_ROWS or len(kept) < 2:
        return by_chance

    # From each hour on, round the clock, the fewest hours that hold the rows.
    rows = np.append(0, np.cumsum(np.tile(kept, 2)))
    totals = np.append(0, np.cumsum(np.tile(kept * (badness - np.average(badness, weights=kept)), 2)))
    starts = np.arange(len(kept))
    ends = np.maximum(np.searchsorted(rows, rows[starts] + _ENOUGH * size * hours.share), starts + 1)
    held = rows[ends] - rows[starts]
    excess = (totals[ends] - totals[starts]) / held
    errors = error * np.sqrt(size / held)

    stands_out = excess > z_clear * errors
    if stands_out.any():
        return max(by_chance, float((excess + _Z_NOISE * np.hypot(error, errors))[stands_out].max()))
    # In a small baseline a bad hour may not stand out, so what luck alone seldom gives counts too.
    return by_chance + float(np.max(excess - _Z_LUCK * errors, initial=0.0))

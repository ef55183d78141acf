"""How much worse than its average a healthy model is at its worst time of day."""

import numpy as np

from monitor.columns import Floats

FEWEST_ROWS = 24 * 30  # with fewer, the hours of a baseline are noise


def cycle_allowance(
    by_chance: float, worse: Floats, kept: Floats, share: float, size: float, error: float, clear: float
) -> float:
    """How far above the baseline `size` rows may lie: `by_chance`, or more for the time of day.

    By hour of the day, `worse` is the baseline's value and `kept` the rows behind it, which are `share` of a day's.
    `error` is the standard error of `size` rows. A stretch of hours stands out by `clear` standard errors.
    """
    known = np.isfinite(worse) & (kept > 0)
    worse, kept = worse[known], kept[known]
    if kept.sum() < FEWEST_ROWS or size * share >= kept.sum() or len(kept) < 2:
        return by_chance
    # From each hour on, round the clock, the fewest hours that hold `size` rows.
    rows = np.append(0, np.cumsum(np.tile(kept, 2)))
    totals = np.append(0, np.cumsum(np.tile(kept * (worse - np.average(worse, weights=kept)), 2)))
    starts = np.arange(len(kept))
    ends = np.maximum(np.searchsorted(rows, rows[starts] + 0.75 * size * share), starts + 1)
    held = rows[ends] - rows[starts]
    excess, errors = (totals[ends] - totals[starts]) / held, error * np.sqrt(size / held)
    if (stands_out := excess > clear * errors).any():
        return max(by_chance, float((excess + 3 * np.hypot(error, errors))[stands_out].max()))
    # In a small baseline a bad hour may not stand out, so what luck alone seldom gives counts too.
    return by_chance + float(np.max(excess - 1.5 * errors, initial=0.0))

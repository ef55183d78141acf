"""How much worse than its average a healthy model is at its worst time of day."""

import numpy as np

from monitor.columns import Floats

FEWEST_ROWS = 24 * 30  # with fewer, the hours of a baseline are noise


def cycle_allowance(worse: Floats, kept: Floats, share: float, size: float, error: float, clear: float) -> float:
    """How far above the baseline `size` rows may lie by the time of day; 0 if no time of day stands out.

    By hour of the day, `worse` is the baseline's value and `kept` the rows behind it, which are `share` of a day's.
    `error` is the standard error of `size` rows. A stretch of hours stands out by `clear` standard errors.
    """
    known = np.isfinite(worse) & (kept > 0)
    worse, kept = worse[known], kept[known]
    if kept.sum() < FEWEST_ROWS or size * share >= kept.sum() or len(kept) < 2:
        return 0.0
    # From each hour on, round the clock, the fewest hours that hold `size` rows.
    rows = np.append(0, np.cumsum(np.tile(kept, 2)))
    totals = np.append(0, np.cumsum(np.tile(kept * (worse - np.average(worse, weights=kept)), 2)))
    starts = np.arange(len(kept))
    ends = np.maximum(np.searchsorted(rows, rows[starts] + 0.75 * size * share), starts + 1)
    held = rows[ends] - rows[starts]
    excess, errors = (totals[ends] - totals[starts]) / held, error * np.sqrt(size / held)
    return float(np.max(excess + 3 * np.hypot(error, errors), where=excess > clear * errors, initial=0.0))

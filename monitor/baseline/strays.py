"""Strays: a few rows stamped long before the real traffic, such as a trial by hand or a timestamp of 0."""

import numpy as np

from monitor.columns import Floats
from monitor.config.values import HOUR

MOST_STRAYS = 10

# The pace of the traffic is taken from this many rows. They are twice as many as the strays, so that no batch of a
# model that runs in small batches looks stray.
PACE_ROWS = 2 * MOST_STRAYS

# It takes this many rows to tell, so no baseline of a span of time has fewer. Alerts need as many by default.
FEWEST_ROWS = MOST_STRAYS + PACE_ROWS

# A shorter gap takes little from a baseline of a day.
SHORTEST_GAP = HOUR


def count_strays(times: Floats, weights: Floats) -> int:
    """How many of the first rows are strays. `times` ascend, and `weights` say how many rows each stands for.

    Strays are followed by a gap over twice as long as the next `PACE_ROWS` take. If rows come at random, the chance of
    such a gap is 3 to the power of -`PACE_ROWS`.
    """
    counts = np.cumsum(weights)
    candidates = np.flatnonzero((counts <= MOST_STRAYS) & (counts + PACE_ROWS <= counts[-1]))
    resumed = times[candidates + 1]
    pace = times[counts.searchsorted(counts[candidates] + PACE_ROWS)] - resumed
    is_last_stray = resumed - times[candidates] > np.maximum(2 * pace, SHORTEST_GAP)
    return int(candidates[is_last_stray].max(initial=-1)) + 1

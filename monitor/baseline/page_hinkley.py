"""The two-sided Page-Hinkley test for a change of mean.

It gives the verdicts of river's `PageHinkley` with `alpha=1`. Importing that would bring in scipy.stats, at 1 s and
70 MB.
"""

import numpy as np

from monitor.columns import Floats


def first_change(values: Floats, min_instances: int, delta: float, threshold: float) -> int | None:
    """The position of the first value that shows a change.

    It sums each value's deviation from the running mean, less `delta`, in both directions. A change is a sum that has
    moved `threshold` away from its extreme.
    """
    counts = np.arange(1, len(values) + 1)
    deviations = values - values.cumsum() / counts
    rise = (deviations - delta).cumsum()
    fall = (deviations + delta).cumsum()
    moved = np.maximum(rise - np.minimum.accumulate(rise), np.maximum.accumulate(fall) - fall)
    is_change = (counts >= min_instances) & (moved > threshold)
    return int(is_change.argmax()) if is_change.any() else None

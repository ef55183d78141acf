"""The two-sided Page-Hinkley test for a change of mean.

It gives the verdicts of river's `PageHinkley` with `alpha=1`. Importing that would bring in scipy.stats, at 1 s and
70 MB.
"""

import math


class PageHinkley:
    """Sums each value's deviation from the running mean, less `delta`, in both directions.

    A change is a sum that has moved `threshold` away from its extreme.
    """

    def __init__(self, min_instances: int, delta: float, threshold: float) -> None:
        self._min_instances = min_instances
        self._delta = delta
        self._threshold = threshold
        self._reset()

    def _reset(self) -> None:
        self._count = 0
        self._mean = 0.0
        self._rise = 0.0
        self._fall = 0.0
        self._lowest_rise = math.inf
        self._highest_fall = -math.inf

    def update(self, value: float) -> bool:
        """Whether this value shows a change. The test then starts afresh."""
        self._count += 1
        self._mean += (value - self._mean) / self._count
        deviation = value - self._mean
        self._rise = self._rise + deviation - self._delta
        self._fall = self._fall + deviation + self._delta
        self._lowest_rise = min(self._lowest_rise, self._rise)
        self._highest_fall = max(self._highest_fall, self._fall)
        moved = max(self._rise - self._lowest_rise, self._highest_fall - self._fall)
        is_change = self._count >= self._min_instances and moved > self._threshold
        if is_change:
            self._reset()
        return is_change

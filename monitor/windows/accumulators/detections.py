"""Each class's detections from the most confident down, with whether they hit: all that average precision needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Ints, Rows, run_starts, take
from monitor.windows.accumulators.base import Accumulator
from monitor.windows.accumulators.scores import Curves

# A group is exact up to this many detections. Past that, its classes share about half as many points.
OVERALL_POINTS = 8192
SEGMENT_POINTS = 2048
FEWEST_POINTS = 16  # of one class
_BY_HITS = 0.75  # the share of the points that go where the hits are, since only there does recall change


@dataclass(frozen=True)
class Detections(Accumulator):
    """Keeps each class's detections in order of confidence.

    `points` gives `curve` (the class), `score`, `event`, `count` (1), and the weights `hit` and `miss`.
    Those two have a column for each IoU threshold. Equal scores go by `event`, as COCO's go by image.
    """

    name: str
    points: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.points(pairs)

    def merge(self, table: Rows, group: Ints) -> Rows:
        table = table | {"group": group.astype(np.int32, copy=False)}
        return take(table, np.lexsort((table["event"], -table["score"], table["curve"], table["group"])))

    def compact(self, table: Rows) -> Rows:
        """Pools neighbours, most finely where the hits are."""
        group = table["group"]
        limit = np.where(group == 0, OVERALL_POINTS, SEGMENT_POINTS)
        crowded = np.bincount(group)[group] > limit
        if not crowded.any():
            return table
        curves = Curves(table)
        points = np.maximum(limit // 2 // np.bincount(group[curves.starts])[group], FEWEST_POINTS)
        hits = table["hit"].sum(axis=1, dtype=float)
        share = _BY_HITS * curves.share(hits) + (1 - _BY_HITS) * curves.share(table["count"])
        crowded &= curves.spread(curves.sizes) > points
        bins = np.where(crowded, np.floor((np.cumsum(share) - share / 2) * points), np.arange(len(group)))
        starts = run_starts(group, table["curve"], bins)
        counted = np.cumsum(table["count"], dtype=float)
        ends = np.append(starts[1:], len(group)) - 1
        middle = (counted[starts] - table["count"][starts] + counted[ends]) / 2
        sums = {name: np.add.reduceat(table[name], starts) for name in ("count", "hit", "miss")}
        return take(table, np.searchsorted(counted, middle)) | sums

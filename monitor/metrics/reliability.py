"""The bins of a reliability diagram."""

import numpy as np

from monitor.columns import Floats

BINS = 10  # the customary deciles


class ReliabilityBins:
    """Bins of about equal size, so that tiny or bunched scores show their shape too. Equal scores stay together.

    `sizes` says how much each score counts towards its bin's size.
    """

    def __init__(self, scores: Floats, sizes: Floats) -> None:
        order = np.argsort(scores)
        cumulative = np.cumsum(sizes[order])
        firsts = np.searchsorted(cumulative, np.arange(BINS) * cumulative[-1] / BINS, "right")
        self.lowest_scores = np.unique(scores[order[firsts]])
        self._bin = np.searchsorted(self.lowest_scores[1:], scores, "right")

    def total(self, values: Floats) -> Floats:
        """Per bin, the sum of a value for each score."""
        return np.bincount(self._bin, values).astype(float)

"""Gives a loss that has neither a zero nor a known scale both, by its rank among healthy ones."""

import numpy as np

from monitor.columns import Floats

MOST_SURPRISE = 5.0  # that of the worst 0.7%
KEPT_LOSSES = 1024


def order_statistics(healthy: Floats) -> Floats:
    """Evenly spaced ones, ascending."""
    count = min(len(healthy), KEPT_LOSSES)
    return np.sort(healthy)[(2 * np.arange(count) + 1) * len(healthy) // (2 * count)]


def share_below(values: Floats, ordered: Floats) -> Floats:
    """Ties count as halves."""
    shares: Floats = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))
    return shares


def surprise(losses: Floats, ordered: Floats) -> Floats:
    """Minus the log of the share of the healthy losses that are worse: Savage's scores.

    They weigh the bad tail more than plain ranks do. For two values, such as thumbs, they are as good as the mean.
    """
    surprises: Floats = -np.log(np.maximum(1 - share_below(losses, ordered), np.exp(-MOST_SURPRISE)))
    return surprises

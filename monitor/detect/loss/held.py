"""Holds a stretch of several days to the limit from before it began.

Otherwise a mild fault would be learned day by day, and raise its own limit faster than the evidence for it grows.
"""

import numpy as np

from monitor.columns import Floats, padded
from monitor.detect.loss.stretches import size_of
from monitor.store.detection import HeldLimits

SLACK = 1.25  # a limit may still rise by this factor meanwhile, since it is itself an estimate
SHORTEST_DAYS = 0.5  # a shorter stretch is hardly learned from before it ends
LONGEST = 4096  # pairs. A longer stretch is so exact that it would hold a model to the season in which it began


def note_limits(held: HeldLimits, limit: Floats, positions: Floats) -> None:
    """A level's limit is noted, and takes effect once a stretch's worth of the group's pairs has passed."""
    held.active = padded(held.active, limit.shape, np.inf)
    held.noted = padded(held.noted, limit.shape, np.inf)
    held.noted_at = padded(held.noted_at, limit.shape[:2], -np.inf)
    is_due = positions[:, None] - held.noted_at >= size_of(np.arange(limit.shape[1]))
    held.active[is_due] = held.noted[is_due]
    held.noted[is_due] = limit[is_due]
    held.noted_at = np.where(is_due, positions[:, None], held.noted_at)


def held_down(held: HeldLimits, limit: Floats, daily_pairs: Floats) -> Floats:
    """The limits, by group, level and score, each no higher than it was before its stretch."""
    size = size_of(np.arange(limit.shape[1]))
    is_held = (size > SHORTEST_DAYS * daily_pairs[:, None]) & (size <= LONGEST)
    return np.where(is_held[..., None], np.minimum(limit, SLACK * padded(held.active, limit.shape, np.inf)), limit)


def release(held: HeldLimits, groups: slice) -> None:
    held.active[groups] = np.inf
    held.noted[groups] = np.inf
    held.noted_at[groups] = -np.inf

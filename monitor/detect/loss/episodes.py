"""Follows one group through its stretches: when a breach opens, when it gets much worse, and when it has ended."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask
from monitor.detect.loss.scores import LOSS, SPIKE, Sizes
from monitor.detect.loss.stretches import POSITION, SHORTEST
from monitor.store.detection import Episode

# The columns of a group's totals, after `POSITION`.
ACTUAL = 1  # the sum of the losses
EXPECTED = 2  # and of those that a healthy model would have had
SCORES = slice(3, -3)  # the sum of each score's excess over its healthy mean
TIME = -3  # of the last pair
ALL_PAIRS = -2  # by then, in all groups together
ALL_SCORE = -1  # the sum of their excesses in `LOSS`

# A breach ends with a stretch of at least this many pairs that is within this many spreads of the healthy mean.
FEWEST_HEALTHY = 16
HEALTHY_SPREADS = 2.0
RECOVERY_SPREADS = 2.0  # by which that stretch must also be better than the breach has been
BROKEN_SPREAD = 1.25  # times the healthy one: a broken model varies more

# To be much worse, a stretch must exceed the breach so far, of at least so many pairs, by this many limits.
ESCALATION_LIMITS = 1.5
ESCALATION_AFTER = 32


class Evidence(NamedTuple):
    """One group's stretches, in the order of their last rows and then the strongest first."""

    row: Ints
    start: Floats  # totals
    end: Floats
    excess: Floats  # by score: the stretch's mean, less the healthy one
    strength: Floats  # by score: that, in limits
    limit: Floats
    spread: Floats

    @property
    def size(self) -> Floats:
        return self.end[:, POSITION] - self.start[:, POSITION]


class Turn(NamedTuple):
    row: int
    is_escalation: bool
    opened: Episode | None  # None where one closes
    healthy_from: float = 0.0  # where one closes: the position at which the recovery began


def follow(episodes: list[Episode], seen: Evidence, since: float, limits: Floats, sizes: Sizes) -> Iterator[Turn]:
    """Changes `episodes`, which has the open breach and then its escalation, if there are such.

    Stretches that begin before the position `since` belong to an earlier breach. `limits` goes by level and score.
    """
    row = -1
    while True:
        if episodes:
            ends = _has_recovered(episodes[0], seen, limits)
            turns = _has_recovered(episodes[1], seen, limits) if episodes[1:] else _rise(episodes[0], seen, sizes) > 1
        else:
            ends = np.zeros(len(seen.row), bool)
            turns = (seen.strength > 1).any(axis=1) & (seen.start[:, POSITION] >= since)
        found = np.flatnonzero((ends | turns) & (seen.row > row))
        if not len(found):
            return
        at = int(found[0])
        row = int(seen.row[at])

        if episodes[1:]:
            episodes.pop()
            yield Turn(row, True, None)
        elif not episodes:
            score = int(seen.strength[at].argmax())
            # `SPIKE` varies too much in a broken model to tell when that has been mended.
            episodes.append(_episode(seen, at, LOSS if score == SPIKE else score))
            yield Turn(row, False, episodes[0])
        elif not ends[at]:
            episodes.append(_episode(seen, at, LOSS, float(_excess_so_far(episodes[0], seen)[at])))
            yield Turn(row, True, episodes[1])
        if ends[at]:
            episodes.pop()
            since = float(seen.start[at, POSITION])
            yield Turn(row, False, None, healthy_from=since)


def _episode(seen: Evidence, at: int, score: int, base: float | None = None) -> Episode:
    return Episode(score, int(seen.size[at]), seen.start[at].copy(), seen.end[at].copy(), base)


def _mean_excess(start: Floats, end: Floats, score: int) -> Floats:
    sums = end - start
    return sums[:, SCORES][:, score] / np.maximum(sums[:, POSITION], 1)


def _excess_so_far(episode: Episode, seen: Evidence) -> Floats:
    """From the breach's opening to the start of each stretch."""
    return np.maximum(_mean_excess(episode.opened, seen.start, LOSS), 0)


def _rise(episode: Episode, seen: Evidence, sizes: Sizes) -> Floats:
    """How much worse each stretch is than the breach so far, where 1 is much worse."""
    rise = seen.excess[:, LOSS] - _excess_so_far(episode, seen)
    lasted = seen.start[:, POSITION] - episode.opened[POSITION]
    is_known = lasted >= np.maximum(seen.size, ESCALATION_AFTER)
    much = np.maximum(ESCALATION_LIMITS * seen.limit[:, LOSS], sizes.much)
    return np.where(is_known, rise / much, 0)


def _has_recovered(episode: Episode, seen: Evidence, limits: Floats) -> Mask:
    """A stretch after the opening looks healthy, and either is clearly better or follows a breach that faded."""
    score = episode.score
    if episode.base is None:
        spread = seen.spread[:, score]
        looks_healthy = (seen.excess <= HEALTHY_SPREADS * seen.spread).all(axis=1)
    else:
        spread = BROKEN_SPREAD * seen.spread[:, score]
        looks_healthy = seen.excess[:, LOSS] - episode.base <= HEALTHY_SPREADS * spread

    # The longer a breach lasts, the more stretches have had the luck to look better, so the more is asked of one.
    tries = np.maximum((seen.start[:, POSITION] - episode.onset[POSITION]) / seen.size, 1)
    gain = _mean_excess(episode.onset, seen.start, score) - seen.excess[:, score]
    is_clearly_better = gain >= (RECOVERY_SPREADS + BROKEN_SPREAD * np.sqrt(2 * np.log(tries))) * spread

    known = limits[np.isfinite(limits[:, score]), score]
    lasted = np.maximum(seen.end[:, POSITION] - episode.opened[POSITION], SHORTEST)
    limit = known[np.log2(lasted / SHORTEST).astype(int).clip(max=len(known) - 1)] if len(known) else np.inf
    has_faded = _mean_excess(episode.opened, seen.end, score) - (episode.base or 0) < limit / 2

    is_after = (seen.start[:, POSITION] >= episode.opened[POSITION]) & (seen.size >= FEWEST_HEALTHY)
    recovered: Mask = is_after & looks_healthy & (is_clearly_better | (has_faded & (seen.size >= episode.size)))
    return recovered

"""Follows one group through its stretches: when a breach opens, when it gets much worse, and when it has ended."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask
from monitor.detect.loss.scores import LOSS, SPIKE, Sizes
from monitor.detect.loss.stretches import POSITION
from monitor.store.detection import Episode

# The columns of a group's totals, after `POSITION`.
ACTUAL = 1  # the sum of the losses
EXPECTED = 2  # and of those that a healthy model would have had
SCORES = slice(3, -3)  # the sum of each score's excess over its healthy mean
TIME = -3  # of the last pair
ALL_PAIRS = -2  # by then, in all groups together
ALL_SCORE = -1  # the sum of their excesses in `LOSS`

# A breach ends with a stretch that is within this many spreads of the healthy mean.
HEALTHY_SPREADS = 2.0
FEWEST_HEALTHY = 16, 64  # the least length of that stretch lies between these. It is that of the one which opened it,
MOST_TRIES = 64  # or else one in so many of the breach's pairs
MOST_HEALTHY = 256  # it also holds an hour's pairs, up to these: a fault in some of the traffic spares short stretches
RECOVERY_SPREADS = 2.0  # by which that stretch must also be better than the breach has been
BROKEN_SPREAD = 1.25  # times the healthy one: a broken model varies more

# To be much worse, a stretch must exceed the breach so far, of at least so many pairs, by this many limits.
ESCALATION_LIMITS = 1.5
ESCALATION_AFTER = 32

MOST_UNEXCUSED = 64  # a stretch of so many pairs can always end an excuse


class GroupStretches(NamedTuple):
    """One group's stretches, in the order of their last rows and then the strongest first."""

    row: Ints
    start: Floats  # totals
    end: Floats
    excess: Floats  # by score: the stretch's mean, less the healthy one
    strength: Floats  # by score: that, in limits
    limit: Floats
    spread: Floats
    hourly_pairs: float
    is_excused: Mask  # by a benchmark that suffers too

    @property
    def size(self) -> Floats:
        return self.end[:, POSITION] - self.start[:, POSITION]


class Turn(NamedTuple):
    row: int
    is_escalation: bool
    opened: Episode | None  # None where one closes
    healthy_from: float = 0.0  # where one closes: the position at which the recovery began


def follow(episodes: list[Episode], seen: GroupStretches, since: float, sizes: Sizes) -> Iterator[Turn]:
    """Changes `episodes`, which has the open breach and then its escalation, if there are such.

    Stretches that begin before the position `since` belong to an earlier breach. One that a benchmark excuses opens
    all the same, so that it is not learned from. It opens anew with the first stretch inside it that has no excuse.
    """
    row = -1
    while True:
        if episodes and episodes[0].is_excused:
            ends = _has_recovered(episodes[0], seen)
            turns = _has_no_excuse(episodes[0], seen) & ~ends
        elif episodes:
            ends = _has_recovered(episodes[0], seen)
            turns = _has_recovered(episodes[1], seen) if episodes[1:] else _rise(episodes[0], seen, sizes) > 1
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
        elif not episodes or (episodes[0].is_excused and not ends[at]):
            score = int(seen.strength[at].argmax())
            # `SPIKE` varies too much in a broken model to tell when that has been mended.
            episodes[:] = [_episode(seen, at, LOSS if score == SPIKE else score)]
            yield Turn(row, False, episodes[0])
        elif not ends[at]:
            episodes.append(_episode(seen, at, LOSS, float(_excess_so_far(episodes[0], seen)[at])))
            yield Turn(row, True, episodes[1])
        if ends[at]:
            episodes.pop()
            since = float(seen.start[at, POSITION])
            yield Turn(row, False, None, healthy_from=since)


def _episode(seen: GroupStretches, at: int, score: int, base: float | None = None) -> Episode:
    is_excused = bool(seen.is_excused[at])
    return Episode(score, int(seen.size[at]), seen.start[at].copy(), seen.end[at].copy(), base, is_excused)


def _mean_excess(start: Floats, end: Floats, score: int) -> Floats:
    sums = end - start
    return sums[:, SCORES][:, score] / np.maximum(sums[:, POSITION], 1)


def _excess_so_far(episode: Episode, seen: GroupStretches) -> Floats:
    """From the breach's opening to the start of each stretch."""
    return np.maximum(_mean_excess(episode.opened, seen.start, LOSS), 0)


def _rise(episode: Episode, seen: GroupStretches, sizes: Sizes) -> Floats:
    """How much worse each stretch is than the breach so far, where 1 is much worse."""
    rise = seen.excess[:, LOSS] - _excess_so_far(episode, seen)
    lasted = seen.start[:, POSITION] - episode.opened[POSITION]
    is_known = lasted >= np.maximum(seen.size, ESCALATION_AFTER)
    much = np.maximum(ESCALATION_LIMITS * seen.limit[:, LOSS], sizes.much)
    return np.where(is_known & ~seen.is_excused, rise / much, 0)


def _has_no_excuse(excused: Episode, seen: GroupStretches) -> Mask:
    """The longer hard times last, the more short stretches have had a lucky benchmark, so the longer one must be."""
    lasted = seen.end[:, POSITION] - excused.onset[POSITION]
    is_telling = (seen.size <= lasted) & (seen.size >= np.minimum(lasted / 4, MOST_UNEXCUSED))
    unexcused: Mask = is_telling & (seen.strength > 1).any(axis=1) & ~seen.is_excused
    return unexcused


def _has_recovered(episode: Episode, seen: GroupStretches) -> Mask:
    """A stretch after the opening looks healthy, and is either clearly better than the breach has been, or long."""
    score = episode.score
    is_escalation = episode.base is not None
    spread = seen.spread * (BROKEN_SPREAD if is_escalation else 1)
    is_low = seen.excess - (episode.base or 0) <= HEALTHY_SPREADS * spread
    looks_healthy = is_low[:, LOSS] & is_low[:, score] & (is_escalation | is_low[:, SPIKE:].all(axis=1))

    # The longer a breach lasts, the more stretches have had the luck to look better, so the more is asked of one.
    tries = np.maximum((seen.start[:, POSITION] - episode.onset[POSITION]) / seen.size, 1)
    gain = _mean_excess(episode.onset, seen.start, score) - seen.excess[:, score]
    is_clearly_better = gain >= (RECOVERY_SPREADS + BROKEN_SPREAD * np.sqrt(2 * np.log(tries))) * spread[:, score]

    # A mild breach is never clearly over. It ends with a stretch that is long enough to have shown it.
    lasted = seen.end[:, POSITION] - episode.opened[POSITION]
    is_long = seen.size >= np.maximum(episode.size / 2, lasted / 4)

    fewest = np.clip(np.maximum(episode.size, lasted / MOST_TRIES), *FEWEST_HEALTHY)
    fewest = np.maximum(fewest, min(seen.hourly_pairs, MOST_HEALTHY))
    is_after = (lasted >= seen.size) & (seen.size >= fewest)
    recovered: Mask = is_after & looks_healthy & (is_clearly_better | is_long)
    return recovered

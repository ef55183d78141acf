"""How far a stretch's mean score may exceed the healthy mean, judging by how far it has in healthy history.

The limit is the highest of four: what chance gives, what correlated scores give, what bad days give, and the margin.
The factors were chosen together on real logs of prices, solar power, demand, games and flights, and checked on others.
"""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Mask
from monitor.detect.loss.history import Sums
from monitor.detect.loss.scores import LOSS, NAIVE, SPIKE, Sizes
from monitor.detect.loss.stretches import OVERLAP, size_of
from monitor.detect.periods import MATURE_DAYS

# Chance may pass the limit of one length of stretch about once in e**this years, among all groups together.
CHANCE_RARITY = 5.0
BUSY_PAIRS = 256  # a day. Beyond this it is rarer in proportion, since more certainty then costs only minutes

# Real scores are correlated and heavy-tailed, so their limit is a multiple of the spread that stretches have had: this
# one, by score, at 730 stretches a year. It grows with their number as a normal quantile does.
SPREADS = np.array([5.3, 4.1, 4.2, 6.0])
SEGMENT_SPREADS = 4.2  # lower, since a segment's score is net of what the others suffer too
SPREAD_RARITY = 3.4
_AT_730 = np.sqrt(2 * (np.log(730) + SPREAD_RARITY))
PRIOR_STRETCHES = 8  # the weight of the guess that a spread continues the trend of the shorter stretches

# The limit is also above the mean of each day's worst stretch, by this many of their standard deviations.
BAD_DAYS = np.array([4.0, 3.0, 3.4, 6.0])
SEGMENT_BAD_DAYS = 3.0
BAD_DAYS_PER_LOG_SEGMENTS = 0.3
FEWEST_BAD_DAYS = 4

# A slow decay would raise those two limits as it goes. So a week's is at most this many times the change between days.
DECAY_CEILING = 4.0
DECAY_DAYS = 21  # of history, before that change is known

SEGMENT_MARGINS = 2.0  # segments drift apart with the seasons more than the whole does
SPIKE_MARGIN = 1.0  # a doubled loss: milder faults are for the `LOSS` score

# A model is steady if its days differ by under this many times what its stretches of under an hour imply. Its long
# stretches then vary as the means of independent hours do, and are held to this many standard errors.
STEADY_DAYS = 1.35
STEADY_ERRORS = 3.2  # about 4 true ones, since a spread is estimated on the safe side
STEADY_FROM_DAYS = 3

# Ranks have no heavy tail to guard against, so their limits are lower by this factor. Where they are few, a fall takes
# days to show, and would widen its own limit meanwhile. So stretches of days are held to so many standard errors, if
# days differ by under so many times what chance gives.
RANK_CAUTION = 0.75
RANK_ERRORS = 3.0
RANK_STEADY_DAYS = 1.4

WORST_PAIRS = 2.2  # two pairs alone never breach, however bad

# A history is young until it has shown a whole week. Its limits are then higher by this factor, and at least gross.
MATURE_PAIRS = 100
YOUNG_FACTOR = 1.3
GROSS_ERRORS = 4.0  # standard errors, so that a stretch is surely gross
UNSEEN_PAIRS = 6.0  # of the worst kind, which a short history may lack by luck where positives are rare

# With less history than this nothing is judged: either so many pairs, or a day with fewer.
FEWEST_PAIRS = 150
FEWEST_PAIRS_IN_A_DAY = 16


class Limits(NamedTuple):
    limit: Floats  # by group, level and score; infinite where nothing can be said
    spread: Floats  # likewise: the standard deviation of a healthy stretch's excess
    is_mature: Mask  # by group


class Learned(NamedTuple):
    """All but the last go by group, level and score."""

    usual: Floats  # what correlated scores and bad days give
    ceiling: Floats  # on that, for stretches of days
    floor: Floats  # what chance gives, and the margin; infinite where nothing can be said
    spread: Floats
    is_mature: Mask  # by group


@np.errstate(all="ignore")
def learn_limits(history: Sums, sizes: Sizes, by_segment: bool) -> Learned:
    _, levels, scores = history["upper_squares"].shape
    size = size_of(np.arange(levels))[:, None]
    pairs = history["pairs"][:, None, None]
    days = history["days"][:, None, None]
    daily_pairs = pairs / np.maximum(days, 1)
    groups = max(1, int(np.count_nonzero(pairs)))
    log_trials = np.log(groups * (365 * daily_pairs / size + 1))  # the stretches of a year, over which risk is shared
    variance = history["squares"][:, None] / pairs
    unsure_mean = np.sqrt(1 + size / history["mean_pairs"][:, None, None])
    standard_error = np.sqrt(variance / size)
    spread = _spreads(history, variance[:, 0]) * unsure_mean

    caution = RANK_CAUTION if sizes.is_ranked else 1.0
    factor = SEGMENT_SPREADS if by_segment else SPREADS[:scores]
    by_spread = factor * np.sqrt(2 * (log_trials + SPREAD_RARITY)) / _AT_730 * spread
    factor = SEGMENT_BAD_DAYS + BAD_DAYS_PER_LOG_SEGMENTS * np.log(groups) if by_segment else BAD_DAYS[:scores]
    usual = np.maximum(caution * by_spread, _by_bad_days(history, caution * factor))
    days_long = (size / daily_pairs)[..., 0]
    ceiling = np.full(usual.shape, np.inf)
    ceiling[..., LOSS] = _decay_ceiling(history, days_long, sizes)
    if not by_segment:
        steady = _steady_ceiling(history, days_long, spread[..., LOSS]) * unsure_mean[..., 0]
        ceiling[..., LOSS] = np.minimum(ceiling[..., LOSS], steady)
        if sizes.is_ranked:
            day_to_day = _day_to_day(history)
            is_like_chance = day_to_day < RANK_STEADY_DAYS * np.sqrt(variance / daily_pairs)[..., LOSS]
            of_days = RANK_ERRORS * day_to_day / np.sqrt(days_long) * unsure_mean[..., 0]
            of_days = np.where(is_like_chance & (days_long >= 1), of_days, np.inf)
            usual[..., LOSS] = np.minimum(usual[..., LOSS], of_days)

    # A normal quantile, and Cornish and Fisher's term for the skew, which matters where errors are rare.
    z = caution * np.sqrt(2 * (log_trials + CHANCE_RARITY + np.log1p(daily_pairs / BUSY_PAIRS)))
    skew = np.nan_to_num(history["upper_cubes"] / history["squares"])[:, None]
    floor = z * standard_error * unsure_mean + z**2 * skew / (6 * size)
    floor = np.maximum(floor, WORST_PAIRS * np.array(sizes.one_pair[:scores]) / size)
    floor[..., LOSS] = np.maximum(floor[..., LOSS], sizes.margin * (SEGMENT_MARGINS if by_segment else 1))
    if not sizes.beats_naive:
        floor[..., NAIVE : NAIVE + 1] = np.inf
    floor[..., SPIKE:] = np.maximum(floor[..., SPIKE:], SPIKE_MARGIN)

    is_young = (history["days"] < MATURE_DAYS) | (history["pairs"] < MATURE_PAIRS)
    young_floor = np.maximum(YOUNG_FACTOR * np.maximum(usual, floor), sizes.gross + GROSS_ERRORS * standard_error)
    young_floor += UNSEEN_PAIRS * sizes.one_pair[LOSS] / pairs
    young_floor[..., LOSS + 1 :] = np.inf
    floor[is_young] = young_floor[is_young]
    usual[is_young] = np.inf
    is_known = (size <= pairs) & (pairs >= np.where(days >= 1, FEWEST_PAIRS_IN_A_DAY, FEWEST_PAIRS)) & (floor > 0)
    floor = np.where(is_known, floor, np.inf)
    return Learned(np.where(is_known, usual, np.inf), ceiling, floor, np.nan_to_num(spread, nan=np.inf), ~is_young)


def _spreads(history: Sums, variance: Floats) -> Floats:
    """By group, level and score. Only excesses count, so that a spell of good luck does not widen it."""
    squares = 2 * history["upper_squares"] / OVERLAP
    counts = history["stretches"][..., None] / OVERLAP
    variances = [variance, variance / 2]  # of the means of one pair and of two
    for level in range(squares.shape[1]):
        last = variances[-1]
        # Doubling a stretch halves the variance of its mean if scores are independent, and else does less.
        decay = np.fmin(np.fmax(np.sqrt(last / variances[-3]), 0.5), 0.9) if level else 0.5
        blended = (squares[:, level] + PRIOR_STRETCHES * decay * last) / (counts[:, level] + PRIOR_STRETCHES)
        variances.append(np.maximum(blended, last / 2))
    spreads: Floats = np.sqrt(np.stack(variances[2:], axis=1))
    return spreads


def _by_bad_days(history: Sums, factor: Floats | float) -> Floats:
    days = history["peak_days"][..., None]
    mean = history["peaks"] / days
    variance = np.maximum(history["peak_squares"] / days - mean**2, 0)
    few_days = 1 + 6 / days  # widens it about as Student's t would
    return np.where(days >= FEWEST_BAD_DAYS, mean + factor * np.sqrt(variance * few_days), 0)


def _decay_ceiling(history: Sums, days_long: Floats, sizes: Sizes) -> Floats:
    """By group and level."""
    weeks = days_long / 7
    ceiling = np.maximum(DECAY_CEILING * _day_to_day(history) * weeks**-0.25, 1.5 * sizes.margin)
    return np.where((weeks >= 1) & (history["days"][:, None] >= DECAY_DAYS), ceiling, np.inf)


def _steady_ceiling(history: Sums, days_long: Floats, spread: Floats) -> Floats:
    """By group and level. It rests on short stretches, which a mild fault hardly widens while it is being learned."""
    short = np.abs(np.log(days_long * 32)).argmin(axis=1, keepdims=True)  # the level nearest to 45 minutes
    of_a_day = np.take_along_axis(spread * np.sqrt(days_long), short, axis=1)
    is_busy = history["pairs"] >= BUSY_PAIRS * history["days"]  # or an hour holds too few to tell
    is_steady = is_busy[:, None] & (_day_to_day(history) < STEADY_DAYS * of_a_day)
    return np.where(is_steady & (days_long >= STEADY_FROM_DAYS), STEADY_ERRORS * of_a_day / np.sqrt(days_long), np.inf)


def _day_to_day(history: Sums) -> Floats:
    """By group: the Allan deviation of the daily means, which neither a trend nor one step raises much."""
    deviation: Floats = np.sqrt(history["step_squares"] / np.maximum(history["steps"], 1) / 2)[:, None]
    return deviation

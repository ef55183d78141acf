"""Finds the slices whose pairs did worse than such pairs used to, and clearly more so than the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitor.causes.fields import Binned
from monitor.causes.losses import SURE, FoundSlice, Losses
from monitor.causes.search import Search, Slice, rise
from monitor.columns import Floats, Ints, Mask, length

SEARCHES = 4
LEAST_SHARE = 0.1  # of the whole rise

# By how much more than the others' a slice's loss must have grown: always; if it often swings by as much; and if it
# was worse for only part of the time, unless its score is overwhelming.
LEAST_FACTOR = 1.3
LEAST_FACTOR_IF_UNSTEADY = 1.5
LEAST_FACTOR_IF_PASSING = 2.0
LASTING = 0.15  # its lead in its mildest third of the time, as a share of that in the whole
OVERWHELMING = 150.0

# A fault in all rows hits some harder. So once the others' loss has grown by this factor, a slice must dwarf them.
# One that has most of the rows must do so from `LEAST_FACTOR` on.
GENERAL_FACTOR = 1.8

_CAP = 5.0  # times the expected loss
_SHRINKAGE = 30  # rows
_NEIGHBOURS = 16


def worse_slices(losses: Losses, fields: Sequence[Binned], kept: Mask, are_scores: bool) -> Iterator[FoundSlice]:
    """Each slice's lead is taken out of the target before the next is sought.

    If the predictions `are_scores`, one fault harms a slice unevenly: most where the model was surest.
    """
    sides = losses.sides
    now = sides.is_now
    target = _surprise(losses.capped, fields, length(sides.before.rows))
    earlier = np.zeros(len(now), bool)
    for _ in range(SEARCHES):
        found = Search(fields, now, kept, target, rise).best()
        if found.score - found.cost < SURE:
            return
        found = _widened(found, losses, target, kept & now, 1 / 6 if are_scores else 1 / 3)
        inside = found.holds(sides.rows) & kept
        outside = kept & ~inside
        lead = target[inside & now].mean() - target[outside & now].mean()
        persistence = _persistence(target[now], inside[now], outside[now], lead)
        unsteadiness = _unsteadiness(target[~now], inside[~now], outside[~now], sides.stretches)
        factor = LEAST_FACTOR if found.score / unsteadiness > found.cost + SURE else LEAST_FACTOR_IF_UNSTEADY
        if persistence < LASTING and found.score < OVERWHELMING:
            factor = LEAST_FACTOR_IF_PASSING

        # Where losses are rare, a few of them would score far too high.
        is_sure = found.score / max(target[inside & now].var() / 3, 1) - found.cost >= SURE
        is_new = earlier[inside & now].mean() < 0.8 and inside[earlier & now].sum() < (inside & now).sum() / 2
        excess = losses.excess(inside)
        if is_sure and is_new and excess >= LEAST_SHARE * losses.rise and _stands_out(losses, inside, outside, factor):
            certainty = (found.score - found.cost) * max(persistence, 0.1) / np.sqrt(unsteadiness)
            yield FoundSlice(found, inside, excess, certainty)
            earlier |= inside
        target = target - lead * (inside & now)


def _surprise(loss: Floats, fields: Sequence[Binned], first_now: int) -> Floats:
    """Each loss over what its bins lead one to expect, so that a harder mix does not look worse. Its variance is 1."""
    before = slice(first_now)
    relative = loss / (loss[before].mean() or loss.mean() or 1.0)
    expected = np.ones(len(loss))
    for one in [*fields, *fields]:  # two rounds of proportional fitting
        sums = [np.bincount(one.bins[before], values[before], one.field.size) for values in (relative, expected)]
        expected *= ((sums[0] + _SHRINKAGE) / (sums[1] + _SHRINKAGE))[one.bins]
    surprise = relative / (expected + 0.1)
    surprise = np.minimum(surprise, max(_CAP, np.quantile(surprise[before], 0.98)))
    before_and_now = surprise[before], surprise[first_now:]
    strength = _likeness(surprise[before])
    whitened = [side - strength * _local_means(side) for side in before_and_now]
    return np.concatenate(whitened) / (max(side.std() for side in whitened) or 1.0)


def _local_means(side: Floats) -> Floats:
    runs = np.arange(len(side)) // _NEIGHBOURS
    means: Floats = (np.bincount(runs, side - side.mean()) / np.bincount(runs))[runs]
    return means


def _likeness(healthy: Floats) -> float:
    """How much of its neighbours' mean to take from a value, so that one bad hour does not count as that many pairs.

    It is the factor by which a random-effects regression demeans its groups: 0 for independent rows.
    """
    local = _local_means(healthy)
    between = (_NEIGHBOURS - 1) * local.var()
    return 1 - float(np.sqrt(min((healthy - local).var() / between, 1))) if between else 0.0


def _widened(found: Slice, losses: Losses, target: Floats, present: Mask, least: float) -> Slice:
    """The slice without one of its conditions, if the pairs that this shuts out have this share of its lead too."""
    rows = losses.sides.rows
    if len(found.conditions) < 2:
        return found
    inside = found.holds(rows)
    for condition in found.conditions:
        wider = replace(found, conditions=(condition,))
        around = wider.holds(rows)
        own, shut_out, rest = (target[one & present] for one in (inside, around & ~inside, ~around))
        if len(shut_out) and len(rest):
            error = np.sqrt(1 / len(shut_out) + 1 / len(rest))
            if shut_out.mean() - rest.mean() >= max((own.mean() - rest.mean()) * least, 4 * error):
                return wider
    return found


def _stands_out(losses: Losses, inside: Mask, outside: Mask, least_factor: float) -> bool:
    """Both in proportion to its loss and in plain amounts, since a fault in all rows may be alike in either."""
    before, now = losses.capped_means(inside)
    rest_before, rest_now = losses.capped_means(outside)
    floor = 1e-3 * now or 1.0
    rest_factor = max((rest_now + floor) / (rest_before + floor), 1.0)
    is_general = rest_factor >= (LEAST_FACTOR if losses.portions(inside)[1] > 0.5 else GENERAL_FACTOR)
    times = 8 if is_general else 2
    is_larger = now - before >= times * (rest_now - rest_before)
    return is_larger and (now + floor) / (before + floor) >= least_factor * rest_factor


def _leads(target: Floats, inside: Mask, outside: Mask, parts: Ints) -> tuple[Floats, Floats]:
    """In each part, by how much the slice's mean exceeds the others', and the variance of that. NaN without rows."""
    counts = np.array([np.bincount(parts, rows) for rows in (inside, outside)])
    sums = np.array([np.bincount(parts, rows * target) for rows in (inside, outside)])
    with np.errstate(all="ignore"):
        means = sums / counts
        return means[0] - means[1], (1 / counts).sum(axis=0)


def _persistence(target: Floats, inside: Mask, outside: Mask, lead: float) -> float:
    """From 0 to 1: how much of its `lead` the slice had in every third of the time. A storm passes; a fault stays."""
    leads, _ = _leads(target, inside, outside, np.arange(len(target)) * 3 // len(target))
    return float(np.clip(np.nan_to_num(leads).min() / lead, 0, 1)) if lead > 0 else 0.0


def _unsteadiness(target: Floats, inside: Mask, outside: Mask, stretches: Ints) -> float:
    """How much more the slice's lead varied between healthy stretches than chance would have it."""
    leads, variances = _leads(target, inside, outside, stretches)
    seen = np.isfinite(leads)
    if np.count_nonzero(seen) < 2:
        return 1.0
    weights = 1 / variances[seen]
    squares = weights * (leads[seen] - np.average(leads[seen], weights=weights)) ** 2
    return max(float(squares.sum() / (len(squares) - 1)), 1.0)

"""Finds the slices whose pairs did worse, and the hard one that has grown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.causes.evidence import FEWEST_ROWS, Sides
from monitor.causes.fields import Binned
from monitor.causes.search import Search, Slice, Totals, rise
from monitor.columns import Floats, Mask, filled

MOST_WORSE = 3

# A slice is named if its score, discounted by its usual ups and downs, exceeds that of chance by this much.
SURE = 8.0

# Worse rows stand out if their loss has grown by this factor beyond that of the others, and twice as much as theirs.
LEAST_FACTOR = 1.25
TIMES_THE_REST = 2.0

# A harder mix is named if the whole loss has grown by this factor, and the mix explains this share of that.
LEAST_RISE = 1.1
LEAST_MIX_SHARE = 0.5

_OFFSET = 0.5  # times the mean loss: added before the logarithm, so that tiny losses do not decide
_CAP = 0.999  # the quantile of the loss at which it is capped for tests, though not for the figures that are given
_SHRINKAGE = 20  # rows


@dataclass(frozen=True)
class Finding:
    slice: Slice
    inside: Mask
    excess: float  # how much of the rise in the mean loss of all pairs it accounts for
    certainty: float


class Losses:
    """The loss of the pairs on both sides."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self._loss = sides.rows["loss"]
        self._weight = filled(sides.rows, "weight", 1.0)
        self._now = sides.is_now
        self._capped = np.minimum(self._loss, np.quantile(self._loss[self._loss > 0], _CAP) if self._loss.any() else 0)
        self.everything = np.ones(len(self._loss), bool)
        self.baseline, self.value = self.means(self.everything)

    def means(self, inside: Mask) -> tuple[float, float]:
        """The mean loss before and now. A slice that is new is compared with all healthy pairs."""
        return self._means(self._loss, inside)

    def excess(self, inside: Mask) -> float:
        before, now = self.means(inside)
        return self.portions(inside)[1] * (now - before)

    def portions(self, inside: Mask) -> tuple[float, float]:
        """The slice's share of the pairs, before and now."""
        before, now = (float(np.average(inside[side], weights=self._weight[side])) for side in (~self._now, self._now))
        return before, now

    def has_risen(self, inside: Mask) -> bool:
        """Whether the loss of these pairs has grown by more than a little, and by more than chance."""
        before, now = self._means(self._capped, inside)
        count = np.count_nonzero(inside & self._now)
        error = self._capped[inside].std() * np.sqrt(1 / count + 1 / np.count_nonzero(~self._now)) if count else np.inf
        return bool(now > LEAST_RISE * before and now - before > 3 * error)

    def worse(self, fields: Sequence[Binned], kept: Mask) -> Iterator[Finding]:
        """Each slice is set aside before the next is sought. One that is often worse is not named."""
        target = self._surprise(fields)
        for _ in range(MOST_WORSE):
            found = Search(fields, self._now, kept, target, rise).best()
            if found.score - found.cost < SURE:
                return
            inside = found.holds(self.sides.rows) & kept
            certainty = found.score / self._unsteadiness(target, inside, kept) - found.cost
            if certainty >= SURE and self._stands_out(inside, kept & ~inside):
                yield Finding(found, inside, self.excess(inside), certainty)
            kept = kept & ~inside

    def harder_mix(self, fields: Sequence[Binned], kept: Mask) -> Finding | None:
        if min(np.count_nonzero(kept & side) for side in (self._now, ~self._now)) < FEWEST_ROWS:
            return None
        if not self.has_risen(kept):
            return None
        found = Search(fields, self._now, kept, self._capped, _growth).best()
        if not found.conditions:
            return None
        inside = found.holds(self.sides.rows) & kept
        certainty = found.score / self._unsteadiness_of_share(inside) - found.cost
        before, now = self.portions(inside)
        excess = (now - before) * (self.means(inside)[0] - self.means(~inside)[0])
        is_large = excess >= LEAST_MIX_SHARE / 2 * (self.value - self.baseline)
        return Finding(found, inside, excess, certainty) if certainty >= SURE and is_large else None

    def _means(self, loss: Floats, inside: Mask) -> tuple[float, float]:
        before = inside & ~self._now
        sides = before if np.count_nonzero(before) >= FEWEST_ROWS else ~self._now, inside & self._now
        first, second = (np.average(loss[one], weights=self._weight[one]) if one.any() else np.nan for one in sides)
        return float(first), float(second)

    def _surprise(self, fields: Sequence[Binned]) -> Floats:
        """The log of each loss, less what its bins lead one to expect, so that a harder mix does not look worse."""
        before = slice(np.count_nonzero(~self._now))
        usual = self._capped[before].mean() or self._capped.mean() or 1.0
        surprise: Floats = np.log(self._capped / usual + _OFFSET)
        surprise -= surprise[before].mean()
        counts = [np.bincount(one.bins[before], minlength=one.field.size) + _SHRINKAGE for one in fields]
        for _ in range(2):
            for one, count in zip(fields, counts, strict=True):
                surprise -= (np.bincount(one.bins[before], surprise[before], len(count)) / count)[one.bins]
        return surprise / (max(surprise[before].std(), surprise[self._now].std()) or 1.0)

    def _stands_out(self, inside: Mask, outside: Mask) -> bool:
        """A fault in all rows hits some harder, in proportion to their loss or in plain amounts. Neither counts."""
        before, now = self._means(self._capped, inside)
        rest_before, rest_now = self._means(self._capped, outside)
        floor = 1e-3 * now
        factor = (now + floor) / (before + floor) if now else 0.0
        rest_factor = max((rest_now + floor) / (rest_before + floor), 1.0) if now else 1.0
        is_larger = now - before >= TIMES_THE_REST * (rest_now - rest_before)
        return is_larger and factor >= max(LEAST_FACTOR * rest_factor, rest_factor**TIMES_THE_REST)

    def _unsteadiness(self, target: Floats, inside: Mask, kept: Mask) -> float:
        """How much more the slice's lead over the others varied between healthy stretches than chance would have it."""
        stretches = self.sides.stretches
        before = slice(len(stretches))
        means = []
        variance = np.zeros(stretches[-1] + 1)
        with np.errstate(all="ignore"):
            for rows in inside[before], (kept & ~inside)[before]:
                count = np.bincount(stretches, rows)
                means.append(np.bincount(stretches, rows * target[before]) / count)
                variance += 1 / count
        seen = np.isfinite(variance)
        if np.count_nonzero(seen) < 2:
            return 1.0
        leads = (means[0] - means[1])[seen]
        leads -= np.average(leads, weights=1 / variance[seen])
        own_variance = target[before][inside[before]].var()
        return max(float((leads**2 / variance[seen]).sum() / (len(leads) - 1)), float(own_variance), 1.0)

    def _unsteadiness_of_share(self, inside: Mask) -> float:
        stretches = self.sides.stretches
        healthy = inside[: len(stretches)]
        sizes = np.bincount(stretches)
        usual = healthy.mean()
        squares = (np.bincount(stretches, healthy) - sizes * usual) ** 2 / (sizes * usual * (1 - usual))
        return max(float(squares.sum() / max(len(sizes) - 1, 1)), 1.0)


def _growth(inside: Totals, whole: Totals) -> Floats:
    """Scores the growth of a slice's share, if that explains much of the rise in the loss."""
    outside = whole - inside
    grown = inside[1] / whole[1] - inside[0] / whole[0]
    harder = inside[2] / inside[0] - outside[2] / outside[0]
    explains = grown * harder >= LEAST_MIX_SHARE * (whole[3] / whole[1] - whole[2] / whole[0])
    share = (inside[0] + inside[1]) / (whole[0] + whole[1])
    score = 0.0
    for side in 0, 1:
        for count, expected in (inside[side], share), (outside[side], 1 - share):
            score += count * np.log(np.maximum(count, 1) / whole[side] / expected)
    return np.where((grown > 0) & explains & (inside[0] >= FEWEST_ROWS), 2 * score, 0.0)

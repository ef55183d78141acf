"""The weight of positives and of negatives at each score: all that a rank-based metric needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, concat, run_starts, stable_order, take
from monitor.windows.accumulators.base import MOST_WEAR, Accumulator, InexactError

# A curve is exact up to this many distinct scores. Past that, it is thinned to about half as many.
OVERALL_POINTS = 4096
SEGMENT_POINTS = 384

_MOST_ROUNDS = 16  # in which removed weight moves on to the next score that has some


@dataclass(frozen=True)
class Scores(Accumulator):
    """Sums the weight of positives and of negatives at each score.

    `points` gives `score`, `positive` and `negative`; and `curve`, if a group has several (one a class, say).

    Merged rows are in order of group, curve and score.
    """

    name: str
    points: Callable[[Rows], Rows]

    def add(self, pairs: Rows) -> Rows:
        return self.points(pairs)

    def merge(self, table: Rows, group: Ints) -> Rows:
        table = _sorted(table | {"group": group.astype(np.int32, copy=False)})
        starts = run_starts(*_curve_keys(table), table["score"])
        return table if len(starts) == len(group) else _pooled(table, starts, starts)

    def compact(self, table: Rows) -> Rows:
        """Pools neighbouring scores into bins of equal weight, each at its median score.

        Only the order of scores matters, so tiny or bunched ones fare no worse. The classes weigh the same, so a rare
        one keeps its detail. A score that many pairs share gets a bin to itself, so ties stay ties.
        """
        curves = Curves(table)
        group = table["group"][curves.starts]
        limits = np.where(group == 0, OVERALL_POINTS, SEGMENT_POINTS)
        if "curve" in table:  # their errors average out, so each of many needs fewer points
            siblings = np.bincount(group)[group]
            limits = np.clip(2 * limits // np.sqrt(siblings), limits // 4, limits)
        if (curves.sizes <= limits).all():
            return table
        # Mostly the curves of all pairs alone are crowded, and they come first.
        last = np.flatnonzero(curves.sizes > limits)[-1]
        end = curves.starts[last] + curves.sizes[last]
        return concat([_binned(take(table, slice(end)), limits[: last + 1]), take(table, slice(end, None))])

    def retract(self, table: Rows, removed: Rows) -> tuple[Rows, Rows]:
        """Where a score has been pooled, its weight comes from the nearest one, which is at most a bin away."""
        left = dict(table)
        wear = {"group": removed["group"]}
        for name in "positive", "negative":
            left[name], is_pooled = _drain(_places(table), table[name], _places(removed), removed[name])
            wear[name] = MOST_WEAR * removed[name] * is_pooled  # so at most half of a pane's weight goes this way
        occurs = left["positive"] + left["negative"] > 0
        return take(left, occurs) if occurs.any() else {}, wear


class Curves:
    """Arithmetic along each curve of a merged table, for all curves at once."""

    def __init__(self, table: Rows) -> None:
        self.starts = run_starts(*_curve_keys(table))
        self.sizes = np.append(self.starts[1:], len(table["group"])) - self.starts

    def total(self, values: Column) -> Floats:
        totals: Floats = np.add.reduceat(values, self.starts)
        return totals

    def share(self, values: Column) -> Floats:
        """Each value as a share of its curve's total; 0 if that is 0."""
        totals = self.total(values)
        shares: Floats = values / np.repeat(np.where(totals > 0, totals, 1), self.sizes)
        return shares

    def share_below(self, values: Column) -> Floats:
        """The share of its curve's total at lower scores. Summing shares keeps a light curve exact after heavy ones."""
        shares = self.share(values)
        before = np.cumsum(shares) - shares
        below: Floats = before - np.repeat(before[self.starts], self.sizes)
        return below

    def below(self, values: Column) -> Floats:
        """The sum of its curve's values at lower scores. Whole numbers are summed several times as quickly."""
        with np.errstate(invalid="ignore"):
            counts = values.astype(np.int32)
        if not (counts == values).all():
            return self.share_below(values) * self.spread(self.total(values))
        before = np.cumsum(counts, dtype=np.int64) - counts
        before -= self.spread(before[self.starts])
        return before.astype(float)

    def above(self, values: Column) -> Floats:
        """The sum of its curve's values at this score or higher."""
        shares = self.share(values)
        through = np.cumsum(shares[::-1])[::-1]
        later = np.append(through[self.starts[1:]], 0)
        sums: Floats = (through - self.spread(later)) * self.spread(self.total(values))
        return sums

    def so_far(self, values: Column) -> Floats:
        """The sum of its curve's values up to this row. Exact for whole numbers."""
        through = np.cumsum(values, dtype=float)
        sums: Floats = through - self.spread((through - values)[self.starts])
        return sums

    def precision(self, positive: Column, negative: Column) -> Floats:
        """The precision with each score as the threshold."""
        caught = self.above(positive)
        return np.divide(caught, caught + self.above(negative), out=np.zeros(len(caught)), where=caught > 0)

    def spread(self, per_curve: Column) -> Column:
        """Each row's value, from one for each curve."""
        return np.repeat(per_curve, self.sizes, axis=0)


def _curve_keys(table: Rows) -> list[Column]:
    return [table[name] for name in ("group", "curve") if name in table]


def _binned(table: Rows, limits: Column) -> Rows:
    """Each curve with more points than its limit gets half as many bins."""
    curves = Curves(table)
    negative = curves.share(table["negative"])
    share = (curves.share(table["positive"]) + negative) / 2
    # Precision hangs on the few negatives with the highest scores, so a fifth of the bins go there.
    width = 0.8 * share + 0.2 * curves.share(negative / (1 - curves.share_below(negative) + 1e-9))
    through = np.cumsum(share)
    bins = np.floor((np.cumsum(width) - width / 2) * curves.spread(limits // 2))
    bins = np.where(curves.spread(curves.sizes > limits), bins, np.arange(len(bins)))
    starts = run_starts(*_curve_keys(table), bins)
    ends = np.append(starts[1:], len(bins)) - 1
    middle = (through[starts] - share[starts] + through[ends]) / 2
    # Of two medians, bins take the lower and the upper in turn: always the lower would shift a whole class down.
    middle += share[starts] * np.where(np.arange(len(starts)) % 2, 1e-3, -1e-3)
    return _pooled(table, starts, np.clip(np.searchsorted(through, middle), starts, ends))


def _sorted(table: Rows) -> Rows:
    """By group, curve and score.

    Sorting one integer a row is three times as quick as `argsort`. It holds the curve, as much of the score as there is
    room for, and the row. Scores that are too close for that are sorted again.
    """
    curve = table["group"].astype(np.uint64)
    if "curve" in table:
        curve = curve * (int(table["curve"].max()) + 1) + table["curve"].astype(np.uint64)
    row_bits = len(curve).bit_length()
    score_bits = 64 - row_bits - int(curve.max()).bit_length()
    keys = _leading_bits(table["score"], score_bits)
    keys |= curve << score_bits
    keys <<= row_bits
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    table = take(table, (keys & ((1 << row_bits) - 1)).view(np.int64))

    keys >>= row_bits
    is_tied = keys[1:] == keys[:-1]
    if (is_tied & (table["score"][1:] < table["score"][:-1])).any():
        tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
        run = np.append(0, np.cumsum(np.diff(keys[tied]) > 0))
        by_score = np.argsort(table["score"][tied])
        order = tied[by_score[stable_order(run[by_score])]]
        for values in table.values():
            values[tied] = values[order]
    return table


def _leading_bits(values: Floats, count: int) -> Column:
    """Unsigned integers of so many bits that never descend where the values ascend."""
    bits = np.asarray(values, float).view(np.int64)
    if bits.min() < 0:  # the bits of negative floats descend
        bits = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    offsets: Column = (bits - bits.min()).view(np.uint64)
    offsets >>= max(0, int(offsets.max()).bit_length() - count)
    return offsets


def _places(table: Rows) -> Column:
    """Each row's curve and score as one complex number, since numpy orders those by one part and then the other."""
    places: Column = table["group"] * 2.0**32 + table.get("curve", 0) + 1j * table["score"]
    return places


def _drain(places: Column, held: Floats, wanted_at: Column, wanted: Floats) -> tuple[Floats, Mask]:
    """Takes each wanted weight from the nearest places on its curve. Gives what is left, and which were moved."""
    held = held.copy()
    wanted = wanted.astype(float)
    is_moved = np.zeros(len(wanted), bool)
    for _ in range(_MOST_ROUNDS):
        open_rows = np.flatnonzero(wanted)
        if not len(open_rows):
            return held, is_moved
        holders = np.flatnonzero(held)
        at = holders[_nearest(places[holders], wanted_at[open_rows])]
        is_moved[open_rows] |= places[at] != wanted_at[open_rows]
        asked = np.bincount(at, wanted[open_rows], len(held))
        left = held - asked
        left[np.abs(left) < 1e-12 * asked] = 0  # the same weights, summed in another order
        wanted[open_rows] *= (-left[at]).clip(min=0) / asked[at]
        held = left.clip(min=0)
    raise InexactError


def _nearest(places: Column, wanted: Column) -> Ints:
    """For each wanted place, the nearest one on the same curve."""
    if not len(places):
        raise InexactError
    after = places.searchsorted(wanted)
    around = np.stack([after - 1, after]).clip(0, len(places) - 1)
    gaps = places[around] - wanted
    distances = np.where(gaps.real == 0, np.abs(gaps.imag), np.inf)
    if np.isinf(distances.min(axis=0)).any():
        raise InexactError
    nearest: Ints = np.where(distances[0] <= distances[1], around[0], around[1])
    return nearest


def _pooled(table: Rows, starts: Ints, standing_for: Ints) -> Rows:
    sums = {name: np.add.reduceat(table[name], starts) for name in ("positive", "negative")}
    return {name: sums[name] if name in sums else values[standing_for] for name, values in table.items()}

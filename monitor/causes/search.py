"""Finds the slice of one or two conditions that scores best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from monitor.causes.evidence import FEWEST_ROWS, TextFinder
from monitor.causes.fields import Binned, Field
from monitor.columns import Floats, Ints, Mask, Rows
from monitor.store.causes import Where

PAIRED_FIELDS = 8  # all pairs of conditions are tried on those that score best alone
MOST_LISTED = 8

# What is left of the score of a less plain slice. Real rows are not independent, so with enough of them any detail
# would seem to matter. Segments come first, since the config names them as the ways in which rows differ.
FOR_A_FEATURE = 0.85
FOR_A_PAIR = 0.95
FOR_A_SECOND_BOUND = 0.88
FOR_A_FURTHER_TEXT = 0.75

# A slice without healthy rows is taken to have been like the others, as surely as if it had this many.
PRIOR_ROWS = 50

# Along the first axis: the number of healthy rows, that of present ones, and the sum of the target in each.
Totals = Floats
BEFORE, NOW, SUM_BEFORE, SUM_NOW = range(4)

# Twice the log-likelihood ratio of slices, from the totals inside each and those of all rows. 0 for one of no interest.
Scorer = Callable[[Totals, Totals], Floats]


@dataclass(frozen=True)
class BinCondition:
    field: Field
    bins: Mask
    discount: float = 1.0


@dataclass(frozen=True)
class Slice:
    conditions: tuple[BinCondition, ...] = ()  # with none, it is all rows
    score: float = 0.0
    cost: float = 0.0  # the score that the best of so many slices would reach by chance

    def holds(self, rows: Rows) -> Mask:
        inside = np.ones(len(rows["time"]), bool)
        for condition in self.conditions:
            inside &= condition.bins[condition.field.bins_of(rows)]
        return inside

    def describe(self, rows: Rows, find_texts: TextFinder) -> Where:
        """Categories come before ranges."""
        where = {one.field.name: one.field.describe(one.bins, rows, find_texts) for one in self.conditions}
        return dict(sorted(where.items(), key=lambda item: isinstance(item[1], dict)))


ALL_ROWS = Slice()


@dataclass(frozen=True)
class _Options:
    """Conditions on one field."""

    bins: Floats  # a row for each
    costs: Floats
    discounts: Floats


class Search:
    """Over the rows that are `kept`, each with a `target`."""

    def __init__(self, fields: Sequence[Binned], is_now: Mask, kept: Mask, target: Floats, scorer: Scorer) -> None:
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        self._fields = [one.field for one in fields]
        self._bins = [one.bins[rows] for one in fields]
        self._target = target[rows]
        self._first_now = np.count_nonzero(kept & ~is_now)
        self._scorer = scorer
        self._all = self._totals(np.zeros(len(self._target), np.int32), 1)[:, 0]
        self._field_cost = 2 * np.log(max(len(fields), 1))

    def best(self, pairs_from: float = 0.0) -> Slice:
        """Pairs of conditions are tried only if a single one scores at least `pairs_from`."""
        singles = [
            self._best_on(field, self._totals(bins, field.size))
            for field, bins in zip(self._fields, self._bins, strict=True)
        ]
        promising = sorted(range(len(singles)), key=lambda at: singles[at].cost - singles[at].score)[:PAIRED_FIELDS]
        if all(one.score < pairs_from for one in singles):
            promising = []
        pairs = [self._best_pair(*two) for two in combinations(sorted(promising), 2)]
        return max([ALL_ROWS, *singles, *pairs], key=_merit)

    def _best_on(self, field: Field, totals: Totals) -> Slice:
        options = self._options(field, totals)
        if not len(options.costs):
            return Slice(cost=np.inf)
        scores = self._score(totals @ options.bins.T) * options.discounts
        at = np.argmax(scores - options.costs)
        condition = BinCondition(field, options.bins[at] > 0, options.discounts[at])
        return Slice((condition,), scores[at], options.costs[at])

    def _best_pair(self, first: int, second: int) -> Slice:
        """Tries all plain conditions together, and then each field's finer ones with the other's held."""
        fields = self._fields[first], self._fields[second]
        cells = self._bins[first] * fields[1].size + self._bins[second]
        table = self._totals(cells, fields[0].size * fields[1].size).reshape(4, fields[0].size, -1)
        rows, columns = (self._options(field) for field in fields)
        if not (len(rows.costs) and len(columns.costs)):
            return ALL_ROWS
        scores = self._score(rows.bins @ table @ columns.bins.T)
        _, column = np.unravel_index(np.argmax(scores - rows.costs[:, None] - columns.costs), scores.shape)
        one = self._best_on(fields[0], table @ columns.bins[column])
        other = self._best_on(fields[1], one.conditions[0].bins.astype(float) @ table)
        score = other.score * one.conditions[0].discount * FOR_A_PAIR
        return Slice(one.conditions + other.conditions, score, one.cost + other.cost)

    def _options(self, field: Field, totals: Totals | None = None) -> _Options:
        """One-sided ranges and single categories. With the `totals` of its bins, two-sided ranges and lists too."""
        ranges = field.ranges(two_sided=totals is not None)
        lists = field.categories
        if totals is not None and len(lists) > 2:
            order = np.argsort(-self._score(totals @ lists.T), kind="stable")[: min(MOST_LISTED, len(lists) - 1)]
            lists = np.vstack([lists, np.logical_or.accumulate(lists[order])[1:]])
        bounds = np.count_nonzero(~ranges[:, [0, max(len(field.edges) - 1, 0)]], axis=1)
        listed = lists.sum(axis=1)
        costs = np.append(bounds * np.log(max(len(field.edges), 2)), listed * np.log(max(len(field.keys), 2)))
        bins = np.vstack([ranges, lists]).astype(float)
        discounts = np.append(FOR_A_SECOND_BOUND ** (bounds - 1), FOR_A_FURTHER_TEXT ** np.sqrt(listed - 1))
        return _Options(bins, 2 * costs + self._field_cost, discounts)

    def _score(self, inside: Totals) -> Floats:
        whole = self._all.reshape(4, *[1] * (inside.ndim - 1))
        is_fair = (inside[NOW] >= FEWEST_ROWS) & (whole[NOW] - inside[NOW] >= FEWEST_ROWS)
        with np.errstate(all="ignore"):
            return np.where(is_fair, np.nan_to_num(self._scorer(inside, whole)), 0.0)

    def _totals(self, bins: Ints, size: int) -> Totals:
        sides = slice(self._first_now), slice(self._first_now, None)
        counts = [np.bincount(bins[side], minlength=size) for side in sides]
        sums = [np.bincount(bins[side], self._target[side], size) for side in sides]
        return np.array(counts + sums, float)


def rise(inside: Totals, whole: Totals) -> Floats:
    """Scores a target with a variance of 1 that has risen more inside the slice than outside it."""
    usual = whole[SUM_BEFORE] / whole[BEFORE]
    changes = []
    variance = 0.0
    for before, now, sum_before, sum_now in inside, whole - inside:
        changes.append(sum_now / now - (sum_before + PRIOR_ROWS * usual) / (before + PRIOR_ROWS))
        variance += 1 / now + 1 / (before + PRIOR_ROWS)
    return np.asarray(np.maximum(changes[0] - changes[1], 0) ** 2 / variance)


def _merit(found: Slice) -> float:
    has_feature = any(one.field.is_feature for one in found.conditions)
    return found.score * (FOR_A_FEATURE if has_feature else 1) - found.cost

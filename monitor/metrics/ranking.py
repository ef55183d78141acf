"""Ranking metrics. Each is the mean of a score per pair, which is NaN where the pair is left out."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from monitor.columns import Column, Floats, Ints, Rows, length, run_starts
from monitor.decode.tasks.nested import MAX_ITEMS
from monitor.decode.tasks.ranking import GRADED, RANKED
from monitor.metrics.overlap import Shared, find, row_f1
from monitor.metrics.registry import Parameter, metric
from monitor.ragged import places, row_starts, unpack_lists
from monitor.windows.accumulators.sums import Mean, mean


class Hits:
    """The relevant items in each pair's list, best first: their `row`, `rank` (from 1) and `grade`."""

    def __init__(self, pairs: Rows) -> None:
        self.size = length(pairs)
        ranked, self.graded = unpack_lists(pairs["prediction"], RANKED), unpack_lists(pairs["outcome"], GRADED)
        self._keys, self._ranked_row = self._key(ranked), ranked["row"]
        found, at = find(self._keys, self._key(self.graded))
        first = np.sort(np.unique(at, return_index=True)[1])  # a repeated item counts once
        found, at = found[first], at[first]
        self.row, self.grade = ranked["row"][found], self.graded["grade"][at]
        self.rank = found + 1 - row_starts(ranked["row"])[self.row]
        self.relevant = np.bincount(self.graded["row"], minlength=self.size)

    def total(self, values: Column) -> Floats:
        return np.bincount(self.row, values, self.size).astype(float)

    def over(self, totals: Floats, divisor: Column) -> Floats:
        """NaN for a pair with nothing relevant."""
        return totals / np.where(self.relevant > 0, divisor, np.nan)

    def distinct(self) -> Ints:
        """How many different items each list has."""
        return np.bincount(self._ranked_row[run_starts(np.sort(self._keys))], minlength=self.size)

    def _key(self, items: Rows) -> Ints:
        """The row, then as much of the item's hash as fits: ascending for outcomes, so that they need no sorting."""
        bits = self.size.bit_length()
        keys: Ints = items["row"] << (63 - bits) | items["item"] >> bits
        return keys


_hits = Shared(Hits)


def ranking(**entry: Any) -> Callable[[Callable[..., Floats]], None]:
    """Registers the mean of a function that scores each pair."""

    def register(score: Callable[..., Floats]) -> None:
        def needs(_: object, **given: int) -> list[Mean]:
            return [Mean(f"{score.__name__}({given})", lambda pairs: score(_hits(pairs), **given))]

        named = {"name": score.__name__, "help": score.__doc__, "unit": "ratio", "better": "higher"}
        metric("ranking", needs=needs, **named | entry)(lambda scores, **_: mean(scores))

    return register


at_k = partial(ranking, parameters={"k": Parameter(Annotated[int, Field(ge=1, le=MAX_ITEMS)], 10)})
_IF_RELEVANT = {"undefined": "no pair has a relevant item", "excludes": True}


@at_k(formula="mean of Σ precision at each hit in the top k / min(k, relevant)", usual=True, **_IF_RELEVANT)
def map_at_k(hits: Hits, k: int) -> Floats:
    """Mean average precision of the top k items."""
    precision = (places(hits.row) + 1) / hits.rank
    return hits.over(hits.total(precision * (hits.rank <= k)), np.minimum(hits.relevant, k))


@at_k(formula="mean of Σ grade / log₂(rank+1) in the top k / the same in the best order", usual=True, **_IF_RELEVANT)
def ndcg_at_k(hits: Hits, k: int) -> Floats:
    """Normalised discounted cumulative gain of the top k items."""
    row, grade = hits.graded["row"], hits.graded["grade"]
    best = grade if (grade == grade[:1]).all() else grade[np.lexsort((-grade, row))]
    ideal = np.bincount(row, _gain(best, places(row) + 1, k), hits.size)
    return hits.over(hits.total(_gain(hits.grade, hits.rank, k)), ideal)


def _gain(grade: Floats, rank: Ints, k: int) -> Floats:
    return np.where(rank <= k, grade / np.log2(rank + 1), 0)


@at_k(formula="mean of hits in the top k / k")
def precision_at_k(hits: Hits, k: int) -> Floats:
    """Share of the top k places that hold a relevant item."""
    return hits.total(hits.rank <= k) / k


@at_k(formula="mean of hits in the top k / relevant", **_IF_RELEVANT)
def recall_at_k(hits: Hits, k: int) -> Floats:
    """Share of the relevant items that are in the top k."""
    return hits.over(hits.total(hits.rank <= k), hits.relevant)


@at_k(formula="share of pairs with a hit in the top k", usual=True)
def hit_rate_at_k(hits: Hits, k: int) -> Floats:
    """Share of lists with a relevant item in the top k."""
    return np.minimum(hits.total(hits.rank <= k), 1)


@ranking(formula="mean of 1 / rank of the first hit, or 0", usual=True, **_IF_RELEVANT)
def mrr(hits: Hits) -> Floats:
    """Mean reciprocal rank of the first relevant item."""
    return hits.over(hits.total((places(hits.row) == 0) / hits.rank), np.ones(hits.size))


@ranking(formula="mean of each row's F1 over its whole list; empty against empty scores 1")
def mean_f1(hits: Hits) -> Floats:
    """Mean F1 between a row's predicted set and its outcome."""
    return row_f1(hits.total(hits.rank > 0), hits.distinct(), hits.relevant)

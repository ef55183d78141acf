"""Models that put items in order. Each metric is the mean of a score per pair, which is NaN where the pair is left out.

`prediction` is a list of `RANKED`, best first, and `outcome` one of `GRADED`. Items are kept as hashes.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from monitor.columns import Column, Floats, Ints, Rows, concat, length, run_starts, take
from monitor.decode.cells import Cells
from monitor.decode.nested import MAX_ITEMS, hashes, in_order, split, write_hashes
from monitor.metrics.overlap import find, once_per_batch, row_f1
from monitor.metrics.registry import SHARE, Metrics, Parameter
from monitor.ragged import as_lists, pack_lists, places, row_starts, unpack_lists
from monitor.tasks.base import Shown, Task
from monitor.windows.accumulators.sums import Mean, mean

RANKED = np.dtype([("item", "<i8")])
GRADED = np.dtype([("item", "<i8"), ("grade", "<f8")])

PairScore = Callable[..., Floats]

METRICS = Metrics()


def _highest_grades(items: Rows) -> Rows:
    """Each relevant item once, in order of row and item."""
    items = in_order(take(items, items["grade"] > 0), "item")
    starts = run_starts(items["row"], items["item"])
    return take(items, starts) | {"grade": np.maximum.reduceat(items["grade"], starts)}


def _merged(outcomes: Column, groups: Ints) -> Column:
    items = unpack_lists(outcomes, GRADED)
    items["row"] = groups[items["row"]]
    return pack_lists(_highest_grades(items), GRADED, int(groups.max()) + 1)


class Ranking(Task):
    combine_outcomes = staticmethod(_merged)
    metrics = METRICS
    main_metrics = ("ndcg_at_k", "hit_rate_at_k")
    loss_name = "1 − NDCG@10"
    spellings = {"f1": "F1", "map_at_k": "MAP", "mrr": "MRR", "ndcg": "NDCG"}
    pictures = ("first_hits", "pair_scores")
    pair_metrics = ("ndcg_at_k",)
    pair_score_name = "NDCG"

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        nested = split(given)
        nested.refuse(nested.mappings, expected='a list of items, best first, as in ["a", "b"]')
        return {"prediction": nested.pack({"row": nested.lists.row, "item": hashes(nested.lists.items())}, RANKED)}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(expected='a list of relevant items, as in ["a"], or {item: grade}')
        lists = nested.lists
        mappings = nested.mappings
        listed: Rows = {"row": lists.row, "item": hashes(lists.items()), "grade": np.ones(len(lists.row))}
        graded: Rows = {"row": mappings.row, "item": hashes(mappings.items()), "grade": mappings.values().numbers()}
        return nested.pack(_highest_grades(concat([listed, graded])), GRADED)

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        items = unpack_lists(rows["prediction"], RANKED)
        return {"prediction": as_lists(rows["prediction"], write_hashes(items["item"]), items["row"])}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        items = unpack_lists(outcomes, GRADED)
        entries = list(zip(write_hashes(items["item"]), items["grade"].tolist(), strict=True))
        return [dict(one or ()) for one in as_lists(outcomes, entries, items["row"])]

    def loss(self, pairs: Rows) -> Floats:
        """1 − NDCG@10, and 1 for a pair with nothing relevant, so that a loss of all clicks shows."""
        return np.maximum(1 - np.nan_to_num(ndcg_at_k(_hits(pairs), 10)), 0)  # rounding can lift a perfect NDCG above 1

    def example_events(self) -> list[dict[str, Any]]:
        return [self._event(["a", "b", "c"], ["b"])]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        listed = unpack_lists(pair["prediction"], RANKED)["item"]
        relevant = unpack_lists(pair["outcome"], GRADED)["item"]
        ranks = ", ".join(map(str, np.flatnonzero(np.isin(listed, relevant))[:5] + 1))
        return f"{len(listed)} items", f"{len(relevant)} relevant, " + (f"at {ranks}" if ranks else "none listed")


class Hits:
    """The relevant items in each pair's list, best first: their `row`, `rank` (from 1) and `grade`."""

    def __init__(self, pairs: Rows) -> None:
        self.size = length(pairs)
        ranked = unpack_lists(pairs["prediction"], RANKED)
        self.graded = unpack_lists(pairs["outcome"], GRADED)
        self._keys = self._key(ranked)
        self._ranked_row = ranked["row"]
        found, at = find(self._keys, self._key(self.graded))
        first = np.sort(np.unique(at, return_index=True)[1])  # a repeated item counts once
        found = found[first]
        at = at[first]
        self.row = ranked["row"][found]
        self.grade = self.graded["grade"][at]
        self.rank = found + 1 - row_starts(ranked["row"])[self.row]
        self.relevant = np.bincount(self.graded["row"], minlength=self.size)

    def total(self, values: Column) -> Floats:
        return np.bincount(self.row, values, self.size).astype(float)

    def over(self, totals: Floats, divisor: Column) -> Floats:
        """Each pair's total over its divisor; NaN for a pair with nothing relevant."""
        return totals / np.where(self.relevant > 0, divisor, np.nan)

    def distinct(self) -> Ints:
        """How many different items each list has."""
        return np.bincount(self._ranked_row[run_starts(np.sort(self._keys))], minlength=self.size)

    def _key(self, items: Rows) -> Ints:
        """The row, then as much of the item's hash as fits: ascending for outcomes, so that they need no sorting."""
        bits = self.size.bit_length()
        keys: Ints = items["row"] << (63 - bits) | items["item"] >> bits
        return keys


_hits = once_per_batch(Hits)


def ranking(**entry: Any) -> Callable[[PairScore], PairScore]:
    """Registers the mean of a function that scores each pair."""

    def register(score: PairScore) -> PairScore:
        def needs(_: object, **given: int) -> list[Mean]:
            return [Mean(f"{score.__name__}({given})", lambda pairs: score(_hits(pairs), **given))]

        named = {"name": score.__name__, "help": score.__doc__}
        add = METRICS.add(unit="ratio", better="higher", range=SHARE, needs=needs, **named, **entry)
        add(lambda scores, **_: mean(scores))
        return score

    return register


at_k = partial(ranking, parameters={"k": Parameter(Annotated[int, Field(ge=1, le=MAX_ITEMS)], 10)})
_IF_RELEVANT = {"undefined": "no pair has a relevant item", "excludes": True}


@at_k(formula="mean of Σ precision at each hit in the top k / min(k, relevant)", default=True, **_IF_RELEVANT)
def map_at_k(hits: Hits, k: int) -> Floats:
    """Mean average precision of the top k items."""
    precision = (places(hits.row) + 1) / hits.rank
    return hits.over(hits.total(np.where(hits.rank <= k, precision, 0)), np.minimum(hits.relevant, k))


@at_k(formula="mean of Σ grade / log₂(rank+1) in the top k / the same in the best order", default=True, **_IF_RELEVANT)
def ndcg_at_k(hits: Hits, k: int) -> Floats:
    """Normalised discounted cumulative gain of the top k items."""
    row = hits.graded["row"]
    grade = hits.graded["grade"]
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


@at_k(formula="share of pairs with a hit in the top k", default=True)
def hit_rate_at_k(hits: Hits, k: int) -> Floats:
    """Share of lists with a relevant item in the top k."""
    return np.minimum(hits.total(hits.rank <= k), 1)


@ranking(formula="mean of 1 / rank of the first hit, or 0", default=True, **_IF_RELEVANT)
def mrr(hits: Hits) -> Floats:
    """Mean reciprocal rank of the first relevant item."""
    return hits.over(hits.total(np.where(places(hits.row) == 0, 1 / hits.rank, 0)), np.ones(hits.size))


@ranking(formula="mean of each row's F1 over its whole list; empty against empty scores 1")
def mean_f1(hits: Hits) -> Floats:
    """Mean F1 between a row's predicted set and its outcome."""
    return row_f1(hits.total(hits.rank > 0), hits.distinct(), hits.relevant)

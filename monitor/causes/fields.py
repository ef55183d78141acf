"""Puts the values of each segment field and feature into bins, and says which sets of bins make a condition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.causes.evidence import Sides, TextFinder
from monitor.columns import Column, Floats, Ints, Mask, Rows, column, take
from monitor.config import ModelConfig
from monitor.decode.batch import segment_column
from monitor.decode.features import CATEGORY, feature_column
from monitor.windows.segments import MISSING, natural_order

MOST_CATEGORIES = 250
UNNAMED = "__unknown__"  # a category whose text is not stored

_LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
_FITTED_ROWS = 5000  # of each side, for the edges
_NO_VALUE = 0  # the key of a missing value, as in a segment's column


@dataclass(frozen=True)
class Field:
    """Its bins are those of numbers, if it has any; then one for each category; then one for all rarer categories."""

    name: str
    source: str  # the column
    edges: Floats  # a number's bin includes its lower edge. The first is -inf
    keys: Ints  # of the categories, ascending

    @property
    def is_feature(self) -> bool:
        return self.source == feature_column(self.name)

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.keys) + 1

    def bins_of(self, rows: Rows) -> Ints:
        numbers, is_number, keys = _split(rows, self.source)
        at = np.searchsorted(self.keys, keys)
        bins = np.empty(len(is_number), np.int32)
        bins[~is_number] = len(self.edges) + np.where(np.append(self.keys, -1)[at] == keys, at, len(self.keys))
        bins[is_number] = np.searchsorted(self.edges, numbers, "right") - 1
        return bins

    def ranges(self, two_sided: bool) -> Mask:
        """A row of bins for each range of numbers."""
        count = len(self.edges)
        first, last = np.triu_indices(count)
        sides = (first > 0).astype(int) + (last < count - 1)
        wanted = (sides == 1) | ((sides == 2) & two_sided)
        bins = np.arange(self.size)
        return (first[wanted, None] <= bins) & (bins <= last[wanted, None])

    @cached_property
    def categories(self) -> Mask:
        """A row of bins for each category."""
        return np.eye(self.size, dtype=bool)[len(self.edges) : -1]

    def describe(self, bins: Mask, rows: Rows, find_texts: TextFinder) -> str | list[str] | dict[str, float]:
        """A condition as `where` gives it. The texts of categories are looked up with some of `rows`."""
        chosen = np.flatnonzero(bins)
        if chosen[0] >= len(self.edges):
            keys = self.keys[chosen - len(self.edges)].tolist()
            texts = sorted((text_of(key, rows, self.source, find_texts) for key in keys), key=natural_order)
            return texts if len(texts) > 1 else texts[0]
        edges = np.append(self.edges, np.inf)
        bounds = {"from": edges[chosen[0]], "to": edges[chosen[-1] + 1]}
        return {name: plain(bound) for name, bound in bounds.items() if np.isfinite(bound)}


@dataclass(frozen=True)
class Binned:
    field: Field
    bins: Ints  # of each row on both sides


def binned_fields(model: ModelConfig, sides: Sides) -> list[Binned]:
    """The fields whose values differ. One that is both a segment field and a feature counts as the first."""
    sources = {name: segment_column(name) for slicing in model.slicings for name in slicing}
    sources |= {name: feature_column(name) for name in model.features if name not in sources}
    # A field that no healthy row has was listed later, and nothing is known of it.
    fields = [fit_field(name, source, sides) for name, source in sources.items() if source in sides.before.rows]
    binned = [Binned(field, field.bins_of(sides.rows)) for field in fields]
    return [one for one in binned if np.ptp(one.bins)]


def fit_field(name: str, source: str, sides: Sides, levels: Floats = _LEVELS, most: int = MOST_CATEGORIES) -> Field:
    """Edges lie at these quantiles of either side. The `most` categories with the largest shares get a bin."""
    samples = []
    keys = []
    shares = []
    for side in sides.before, sides.now:
        numbers, is_number, own_keys = _split(side.rows, source)
        samples.append(np.sort(numbers[:: 1 + len(numbers) // _FITTED_ROWS]))
        distinct, counts = np.unique(own_keys, return_counts=True)
        keys.append(distinct)
        shares.append(counts / max(len(is_number), 1))
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    commonest = np.argsort(-np.bincount(which, np.concatenate(shares)), kind="stable")[:most]
    return Field(name, source, _edges(samples, levels), np.sort(distinct[commonest]))


def text_of(key: int, rows: Rows, source: str, find_texts: TextFinder) -> str:
    """The text of a category, from the newest row that has it."""
    if key == _NO_VALUE:
        return MISSING
    having = np.flatnonzero(np.ascontiguousarray(rows[source]).view(np.int64) == key)
    return find_texts(take(rows, having[-1:])).get(key, UNNAMED)


def plain(number: float) -> float:
    """For JSON, in which 1400 reads better than 1400.0."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)


def just_above(number: float) -> float:
    """The end of a range that includes this number."""
    return float(number + 1e-12 * (abs(number) or 1))


def _split(rows: Rows, source: str) -> tuple[Floats, Mask, Ints]:
    """The numbers in a column, which rows have them, and the key of each other row."""
    if source.startswith(segment_column("")):
        hashes = column(rows, source, _NO_VALUE)
        return np.zeros(0), np.zeros(len(hashes), bool), hashes
    values = column(rows, source)
    is_number = values < CATEGORY
    others = values[~is_number]
    return values[is_number], is_number, np.where(np.isnan(others), _NO_VALUE, others.view(np.int64))


def _edges(ordered_samples: list[Column], levels: Floats) -> Floats:
    distinct = np.unique(np.concatenate(ordered_samples))
    if not len(distinct):
        return distinct
    marks = distinct
    if len(distinct) > 2 * len(levels):
        quantiles = [one[(levels * len(one)).astype(int)] for one in ordered_samples if len(one)]
        # A value that many rows share, such as 0, needs an edge after it too.
        tied = np.concatenate([one[1:][np.diff(one) == 0] for one in quantiles])
        following = distinct[np.searchsorted(distinct, tied, "right").clip(max=len(distinct) - 1)]
        marks = np.unique(np.concatenate([distinct[:1], following, *quantiles]))
    edges = map(_rounded, marks[1:].tolist(), np.diff(marks).tolist())
    return np.unique([-np.inf, *edges])


def _rounded(mark: float, gap: float) -> float:
    """A round number at most half the gap below the mark, so that a range reads as a person would write it."""
    digits = -int(np.floor(np.log10(max(gap, 1e-300))))
    for places in range(digits - 1, digits + 2):
        candidate = round(mark, places)
        if candidate > mark:
            candidate = round(candidate - 10.0**-places, places)
        if mark - candidate <= gap / 2:
            return candidate + 0.0  # never -0.0
    return mark

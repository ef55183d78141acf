"""The sampling error of any metric, from how it varies between the parts of its window."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from monitor.columns import Floats, Rows, length, take
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import Measured, measure, measure_tables
from monitor.metrics.registry import Breakdown
from monitor.windows.accumulators import Accumulator, Tables
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.parts import Growing, OnDemand, Parts

FEWEST_PARTS = 5
JACKKNIFE_ROWS = 50_000  # past this, each part is large enough to be measured alone, which is cheaper
_SHARED_ROWS = 200  # a larger table of the jackknife is not held for other metrics

T = TypeVar("T")


class Values(NamedTuple):
    value: Floats
    support: Floats


class Error(NamedTuple):
    """By group; NaN where there are too few pairs."""

    size: Floats
    parts: Floats  # how many it rests on


def remembered(source: "Aggregates | _Piece | _Resampler", key: object, work_out: Callable[[], T]) -> T:
    """Works it out only once for this source."""
    found: T | None = source.memo.get(key)  # in one step, since another thread may drop it
    if found is None:
        found = work_out()
        source.memo[key] = found
    return found


def measured(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Measured:
    return remembered(aggregates, ("measured", configured, window), lambda: measure(configured, aggregates, window))


def values(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Values:
    found = measured(configured, aggregates, window)
    assert not isinstance(found.value, Breakdown)
    return Values(found.value, found.support)


def of_parts(configured: ConfiguredMetric, parts: Parts, groups: int) -> Values:
    """By part, then group: the values of each part alone."""

    def merged(accumulator: Accumulator) -> Rows:
        table = dict(parts.get(accumulator.name, {}))
        if not length(table):
            return {}
        cells = table.pop("part") * groups + table.pop("group")
        return accumulator.merge(table, cells)

    return _of_cells(configured, merged, sizes_of(parts, groups))


def _of_cells(configured: ConfiguredMetric, merged: Callable[[Accumulator], Rows], sizes: Floats) -> Values:
    """`merged` gives tables whose groups are the cells of `sizes`, which counts their pairs."""
    found = measure_tables(configured, "", list(map(merged, configured.accumulators)), sizes.ravel())
    assert not isinstance(found.value, Breakdown)
    return Values(found.value.reshape(sizes.shape), found.support.reshape(sizes.shape))


def sizes_of(parts: Parts, groups: int) -> Floats:
    """By part, then group: the number of rows."""
    sizes = parts[SAMPLES.name]
    count = int(sizes["part"].max()) + 1
    cells = np.bincount(sizes["part"] * groups + sizes["group"], sizes["samples"], count * groups)
    return np.asarray(cells, float).reshape(count, groups)


def standard_error(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Error:
    """The larger of those from the window's blocks of rows and from its spans of time."""

    def work_out() -> Error:
        support = values(configured, aggregates, window).support
        size = np.full(len(support), np.nan)
        count = np.zeros(len(support))
        for way in "blocks", "spans":
            parts = aggregates.parts.get(f"{window}/{way}", {})
            if length(parts.get(SAMPLES.name, {})):
                # Windows may share their latest rows.
                resampler = remembered(aggregates, ("resampler", id(parts)), partial(_Resampler, parts))
                found, covered = resampler.error(configured)
                known = slice(len(covered))
                size[known] = np.fmax(size[known], found.size * np.sqrt(covered / support[known]))
                count[known] += np.where(np.isnan(found.size), 0, found.parts)
        return Error(size, count)

    with np.errstate(all="ignore"):
        return remembered(aggregates, ("error", configured, window), work_out)


def drop_tables(aggregates: Aggregates) -> None:
    """Frees what errors were worked out from. The errors themselves stay."""
    for parts in aggregates.parts.values():
        aggregates.memo.pop(("resampler", id(parts)), None)
        if isinstance(parts, OnDemand):
            parts.drop_tables()


class _Piece:
    """Some consecutive parts, for one metric. While they stay the same, their tables need not be made again."""

    def __init__(self, configured: ConfiguredMetric, parts: Parts) -> None:
        self._configured = configured
        self._parts = parts
        self.memo = parts.memo if isinstance(parts, OnDemand) else {}

    def count_rows(self) -> int:
        names = [one.name for one in self._configured.accumulators]
        return remembered(self, ("rows", self._configured), lambda: sum(length(self._tables[one]) for one in names))

    def of_parts(self, groups: int) -> Values:
        key = "of parts", self._configured, groups
        return remembered(self, key, lambda: of_parts(self._configured, self._tables, groups))

    @cached_property
    def _tables(self) -> Parts:
        return {one.name: self._parts.get(one.name, {}) for one in (SAMPLES, *self._configured.accumulators)}


class _Resampler:
    """The errors that some parts give, for the groups up to the last one in them. Its metrics share what they can."""

    def __init__(self, parts: Parts) -> None:
        samples = parts[SAMPLES.name]
        self._parts = parts
        self._sample_rows = length(samples)
        self._sizes = sizes_of(parts, int(samples["group"].max()) + 1)
        self._tables: Tables = {}
        self.memo: dict[object, Any] = {}

    def error(self, configured: ConfiguredMetric) -> tuple[Error, Floats]:
        """With the support that the parts cover."""
        return remembered(self, configured, lambda: self._error(configured))

    def _error(self, configured: ConfiguredMetric) -> tuple[Error, Floats]:
        parts = self._parts
        count, groups = self._sizes.shape
        pieces = [_Piece(configured, one) for one in (parts.pieces if isinstance(parts, Growing) else [parts])]
        rows = sum(piece.count_rows() for piece in pieces)
        if rows * count > JACKKNIFE_ROWS and rows > 8 * self._sample_rows:  # batch means
            value, support = np.concatenate([piece.of_parts(groups) for piece in pieces], axis=1)
            weight = np.where(np.isnan(value), 0, support)
            share = weight / weight.sum(0)
            value = np.nan_to_num(value)
            variance = (share**2 / (1 - share) * (value - (share * value).sum(0)) ** 2).sum(0)
            covered = support.sum(0)
        else:  # the jackknife
            total = self._sizes.sum(0, keepdims=True)
            value, support = _of_cells(configured, self._leaving_out, np.concatenate([total - self._sizes, total]))
            share = self._sizes / total
            variance = ((1 - share) * (value[:-1] - value[-1]) ** 2).sum(0)
            covered = support[-1]
        effective = 1 / (share**2).sum(0)
        enough = (effective > FEWEST_PARTS - 0.5) & (covered >= FEWEST_PARTS)
        return Error(np.where(enough, np.sqrt(variance), np.nan), effective), covered

    def _leaving_out(self, accumulator: Accumulator) -> Rows:
        """A table by part, then group: of all but that part, and at last of them all."""
        if accumulator.name in self._tables:
            return self._tables[accumulator.name]
        table = dict(self._parts.get(accumulator.name, {}))
        if not length(table):
            return {}
        count, groups = self._sizes.shape
        left_out, rows = np.nonzero(np.arange(count + 1)[:, None] != table.pop("part"))
        cells = left_out * groups + table.pop("group")[rows]
        table = accumulator.merge(take(table, rows), cells)
        if length(table) <= _SHARED_ROWS:
            self._tables[accumulator.name] = table
        return table


def interval(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> tuple[float, float]:
    """The 95% interval over all pairs. It is symmetric on a scale that keeps it within the metric's range."""
    found = values(configured, aggregates, window)
    error = standard_error(configured, aggregates, window)
    value = float(found.value[0])
    if not np.isfinite(value + error.size[0]):
        return np.nan, np.nan
    reach = float(error.size[0]) * _student_t(float(error.parts[0]) - 1)
    low, high = configured.metric.range
    width = high - low
    if np.isfinite(width):
        lower, upper = _of_share((value - low) / width, reach / width, float(found.support[0]))
        return low + width * lower, low + width * upper
    if np.isfinite(low) and value > low:
        factor = _exp(reach / (value - low))
        return low + (value - low) / factor, low + (value - low) * factor
    return max(value - reach, low), min(value + reach, high)


def _of_share(share: float, reach: float, support: float) -> tuple[float, float]:
    """An interval that is symmetric in log odds. For a correlation, that is Fisher's transformation."""
    if not 0 < share < 1:
        # The rule of three: what never happened in n trials has a rate below 3/n, with 95% confidence.
        return max(0.0, share - 3 / support), min(1.0, share + 3 / support)
    factor = _exp(reach / (share * (1 - share)))
    return share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)


def _student_t(freedom: float) -> float:
    """The 97.5% quantile, to within 1%: Fisher's expansion (Abramowitz and Stegun, 26.7.5), with rounded terms."""
    return 1.96 + 2.4 / freedom + 3 / freedom**2


def _exp(power: float) -> float:
    return float(np.exp(min(power, 50)))  # no overflow

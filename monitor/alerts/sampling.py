"""The sampling error of any metric, from how it varies between the parts of its window."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from monitor.columns import Floats, length, take
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import Measured, measure
from monitor.metrics.registry import Breakdown
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.parts import Growing, OnDemand, Parts
from monitor.windows.segments import ALL

FEWEST_PARTS = 5
JACKKNIFE_ROWS = 50_000  # past this, each part is large enough to be measured alone, which is cheaper

T = TypeVar("T")


class Values(NamedTuple):
    value: Floats
    support: Floats


class Error(NamedTuple):
    """By group; NaN where there are too few pairs."""

    size: Floats
    parts: Floats  # how many it rests on


def remembered(source: "Aggregates | _Piece", key: object, work_out: Callable[[], T]) -> T:
    """Works it out only once for this source."""
    if key not in source.memo:
        source.memo[key] = work_out()
    found: T = source.memo[key]
    return found


def measured(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Measured:
    return remembered(aggregates, ("measured", configured, window), lambda: measure(configured, aggregates, window))


def values(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Values:
    found = measured(configured, aggregates, window)
    assert not isinstance(found.value, Breakdown)
    return Values(found.value, found.support)


def of_parts(configured: ConfiguredMetric, parts: Parts, groups: int, leaving_out: bool = False) -> Values:
    """By part, then group: of each part alone; or of all but that part, with a last row for them all."""
    count = int(parts[SAMPLES.name]["part"].max()) + 1 + leaving_out
    tables = {}
    for accumulator in (SAMPLES, *configured.accumulators):
        table = dict(parts.get(accumulator.name, {}))
        if not length(table):
            continue
        part = table.pop("part")
        group = table.pop("group")
        if leaving_out:
            rows, part = np.nonzero(part[:, None] != np.arange(count))
            table = take(table, rows)
            group = group[rows]
        tables[accumulator.name] = accumulator.merge(table, part * groups + group)
    found = values(configured, Aggregates([ALL] * (count * groups), {"": tables}), "")
    return Values(found.value.reshape(count, groups), found.support.reshape(count, groups))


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
                key = "between", configured, id(parts)  # windows may share their latest rows
                found, covered = remembered(aggregates, key, partial(_between, configured, parts))
                known = slice(len(covered))
                size[known] = np.fmax(size[known], found.size * np.sqrt(covered / support[known]))
                count[known] += np.where(np.isnan(found.size), 0, found.parts)
        return Error(size, count)

    with np.errstate(all="ignore"):
        return remembered(aggregates, ("error", configured, window), work_out)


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


def _between(configured: ConfiguredMetric, parts: Parts) -> tuple[Error, Floats]:
    """For the groups up to the last one in `parts`: the error, and the support that the parts cover."""
    sizes = parts[SAMPLES.name]
    groups = int(sizes["group"].max()) + 1
    count = int(sizes["part"].max()) + 1
    pieces = [_Piece(configured, one) for one in (parts.pieces if isinstance(parts, Growing) else [parts])]
    rows = sum(piece.count_rows() for piece in pieces)
    if rows * count > JACKKNIFE_ROWS and rows > 8 * length(sizes):  # batch means
        value, support = np.concatenate([piece.of_parts(groups) for piece in pieces], axis=1)
        weight = np.where(np.isnan(value), 0, support)
        share = weight / weight.sum(0)
        value = np.nan_to_num(value)
        variance = (share**2 / (1 - share) * (value - (share * value).sum(0)) ** 2).sum(0)
        covered = support.sum(0)
    else:  # the jackknife
        value, support = of_parts(configured, parts, groups, leaving_out=True)
        weight = sizes_of(parts, groups)
        share = weight / weight.sum(0)
        variance = ((1 - share) * (value[:-1] - value[-1]) ** 2).sum(0)
        covered = support[-1]
    effective = 1 / (share**2).sum(0)
    enough = (effective > FEWEST_PARTS - 0.5) & (covered >= FEWEST_PARTS)
    return Error(np.where(enough, np.sqrt(variance), np.nan), effective), covered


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

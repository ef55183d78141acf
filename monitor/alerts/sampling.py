"""The sampling error of any metric, from how it varies between the parts of its window."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, length, take
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import Measured, measure
from monitor.metrics.registry import Breakdown
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.parts import Parts
from monitor.windows.segments import ALL

FEWEST_PARTS = 5
JACKKNIFE_ROWS = 50_000  # past this, each part is large enough to be measured alone, which is cheaper

_SHARES = ("auc", "average_precision", "weighted_auc", "pairwise_auc", "weighted_average_precision", "error_rate")


class Values(NamedTuple):
    value: Floats
    support: Floats


class Error(NamedTuple):
    """By group; NaN where there are too few pairs."""

    size: Floats
    parts: Floats  # how many it rests on


def measured(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Measured:
    if (key := ("measured", configured, window)) not in aggregates.memo:
        aggregates.memo[key] = measure(configured, aggregates, window)
    found: Measured = aggregates.memo[key]
    return found


def values(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Values:
    found = measured(configured, aggregates, window)
    assert not isinstance(found.value, Breakdown)
    return Values(found.value, found.support)


def of_parts(configured: ConfiguredMetric, parts: Parts, groups: int, leaving_out: bool = False) -> Values:
    """By part, then group: of each part alone; or of all but that part, with a last row for them all."""
    count = int(parts[SAMPLES.name]["part"].max()) + 1 + leaving_out
    tables = {}
    for accumulator in (SAMPLES, *configured.accumulators):
        if length(table := dict(parts.get(accumulator.name, {}))):
            part, group = table.pop("part"), table.pop("group")
            if leaving_out:
                rows, part = np.nonzero(part[:, None] != np.arange(count))
                table, group = take(table, rows), group[rows]
            tables[accumulator.name] = accumulator.merge(table, part * groups + group)
    found = values(configured, Aggregates([ALL] * (count * groups), {"": tables}), "")
    return Values(found.value.reshape(count, groups), found.support.reshape(count, groups))


def standard_error(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Error:
    """The larger of those from the window's blocks of rows and from its spans of time."""
    if (key := ("error", configured, window)) not in aggregates.memo:
        support = values(configured, aggregates, window).support
        size, count = np.full(len(support), np.nan), np.zeros(len(support))
        for way in "blocks", "spans":
            if length((parts := aggregates.parts.get(f"{window}/{way}", {})).get(SAMPLES.name, {})):
                with np.errstate(all="ignore"):
                    found, covered = _between(configured, parts)
                    known = slice(len(covered))
                    size[known] = np.fmax(size[known], found.size * np.sqrt(covered / support[known]))
                count[known] += np.where(np.isnan(found.size), 0, found.parts)
        aggregates.memo[key] = Error(size, count)
    error: Error = aggregates.memo[key]
    return error


def _between(configured: ConfiguredMetric, parts: Parts) -> tuple[Error, Floats]:
    """For the groups up to the last one in `parts`: the error, and the support that the parts cover."""
    sizes = parts[SAMPLES.name]
    groups, count = int(sizes["group"].max()) + 1, int(sizes["part"].max()) + 1
    rows = sum(length(parts.get(accumulator.name, {})) for accumulator in configured.accumulators)
    if rows * count > JACKKNIFE_ROWS and rows > 8 * length(sizes):
        value, support = of_parts(configured, parts, groups)
        share = np.where(np.isnan(value), 0, support)
        share, value, covered = share / share.sum(0), np.nan_to_num(value), support.sum(0)
        variance = (share**2 / (1 - share) * (value - (share * value).sum(0)) ** 2).sum(0)
    else:
        value, support = of_parts(configured, parts, groups, leaving_out=True)
        share = np.bincount(sizes["part"] * groups + sizes["group"], sizes["samples"], count * groups)
        share, covered = share.reshape(count, groups), support[-1]
        share = share / share.sum(0)
        variance = ((1 - share) * (value[:-1] - value[-1]) ** 2).sum(0)
    effective = 1 / (share**2).sum(0)
    enough = (effective > FEWEST_PARTS - 0.5) & (covered >= FEWEST_PARTS)
    return Error(np.where(enough, np.sqrt(variance), np.nan), effective), covered


def interval(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> tuple[float, float]:
    """95%, for all pairs. It is even on a scale that keeps it within the metric's range."""
    metric, (value, support) = configured.metric, (float(one[0]) for one in values(configured, aggregates, window))
    error, parts = (float(one[0]) for one in standard_error(configured, aggregates, window))
    if not np.isfinite(value + error):
        return np.nan, np.nan
    reach = error * (1.96 + 2.4 / (parts - 1) + 3 / (parts - 1) ** 2)  # Student's t, to within 1%
    if metric.name in _SHARES or (metric.unit == "ratio" and metric.better == "higher"):
        if not 0 < value < 1:
            return max(0.0, value - 3 / support), min(1.0, value + 3 / support)  # the rule of three
        factor = np.exp(min(reach / (value * (1 - value)), 50))
        return value / (value + (1 - value) * factor), value / (value + (1 - value) / factor)
    if metric.better == "lower" and value > 0:
        factor = np.exp(min(reach / value, 50))
        return value / factor, value * factor
    capped = metric.better == "higher" and not metric.failures
    return value - reach, min(value + reach, 1.0) if capped else value + reach

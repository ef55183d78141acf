"""Turns a window's aggregates into values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Rows, length
from monitor.frozen import Frozen
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.registry import Breakdown
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.by_group import FEW_ROWS, in_batches


@dataclass(frozen=True)
class Measured:
    """One metric in one window. Arrays go by group; a value is NaN where it is undefined."""

    configured: ConfiguredMetric
    window: str
    value: Floats | Breakdown
    support: Floats
    excluded: Floats


def samples(aggregates: Aggregates, window: str) -> Floats:
    return aggregates.table(window, SAMPLES).total("samples")


def measure(configured: ConfiguredMetric, aggregates: Aggregates, window: str) -> Measured:
    """Large tables are measured a batch of groups at a time, and only where they have changed."""
    pairs = samples(aggregates, window)
    tables = [aggregates.table(window, accumulator).rows for accumulator in configured.accumulators]
    revisions = aggregates.revisions
    if not revisions or configured.metric.labels or sum(map(length, tables)) <= FEW_ROWS:
        return measure_tables(configured, window, tables, pairs)

    revision = revisions.by_window[window]
    changed = np.ones(len(pairs), bool)
    columns = _columns(measure_tables(configured, window, [{} for _ in tables], pairs))
    earlier_revision, earlier = revisions.memo.get((configured, window), ((), None))
    if len(earlier_revision) == len(revision):
        changed = earlier_revision != revision
        columns = np.where(changed, columns, earlier)
    for groups, some in in_batches([(Frozen(table), changed) for table in tables]):
        columns[:, groups] = _columns(measure_tables(configured, window, some, pairs))[:, groups]
    revisions.memo[configured, window] = revision, columns
    return Measured(configured, window, *columns)


def measure_tables(configured: ConfiguredMetric, window: str, rows: list[Rows], pairs: Floats) -> Measured:
    """From the tables of the metric's accumulators, and the number of pairs in each group."""
    metric = configured.metric
    tables = [Table(one, len(pairs)) for one in rows]
    with np.errstate(all="ignore"):
        value = metric.value(*tables, **configured.parameters)
    if not isinstance(value, Breakdown):
        value = np.where(np.isfinite(value) & (pairs > 0), value, np.nan)
    excluded = tables[0].total("excluded") if "excluded" in tables[0].rows else np.zeros(len(pairs))
    support = metric.support(*tables) if metric.support else pairs - excluded
    return Measured(configured, window, value, support, excluded)


def _columns(measured: Measured) -> Floats:
    return np.array([measured.value, measured.support, measured.excluded], float)


def values_of(measured: Sequence[Measured], samples: Floats, group: int) -> dict[str, float]:
    """One group's values by metric. An undefined value is left out, as its series would be."""
    values: dict[str, float] = {"samples": int(samples[group])}
    for one in measured:
        if not isinstance(one.value, Breakdown):
            values[one.configured.key] = float(one.value[group])
            continue
        for row in np.flatnonzero(one.value.group == group).tolist():
            labels = one.configured.labels | {name: texts[row] for name, texts in one.value.labels.items()}
            key = one.configured.metric.name + "{" + ",".join(map("=".join, labels.items())) + "}"
            values[key] = float(one.value.value[row])
    return {key: value for key, value in values.items() if np.isfinite(value)}

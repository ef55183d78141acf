"""The distribution of predictions and inputs, in bins that the baseline sets, and how far it has moved."""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Ints, Rows, column, length
from monitor.config import ModelConfig
from monitor.decode.features import CATEGORY, feature_column
from monitor.tasks import task_of
from monitor.windows.accumulators import Accumulator, Table
from monitor.windows.accumulators.keyed import KeyedSums
from monitor.windows.aggregates import Aggregates

# Numbers take the first 20 bins: 10 deciles, and room for a tied value at each edge. The commonest categories take 20.
_FIRST_CATEGORY = 20
_OTHER = 40
MISSING = 41
BINS = 42
_DECILES = np.arange(1, 10) / 10  # the customary bins of a PSI, to which its mark of 0.2 refers

PREDICTIONS = ""  # stands where a feature's name would


def watched(model: ModelConfig) -> list[str]:
    """What has a histogram: the features, and the predictions if they have a distribution."""
    return [PREDICTIONS, *model.features] if task_of(model).distribution else list(model.features)


@dataclass(frozen=True)
class _Bins:
    edges: Floats
    categories: Floats

    @classmethod
    def fit(cls, values: Floats) -> "_Bins":
        numbers = values[values < CATEGORY]
        edges = np.unique(np.quantile(numbers, _DECILES, method="lower")) if len(numbers) else numbers
        # A value that more than half a decile of the rows share gets a bin to itself.
        tied = [edge for edge in edges if np.count_nonzero(numbers == edge) > 1 + len(numbers) / 20]
        categories, counts = np.unique(values[values >= CATEGORY], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: _OTHER - _FIRST_CATEGORY]
        return cls(np.union1d(edges, np.nextafter(tied, -np.inf)), np.sort(categories[commonest]))

    def of(self, values: Floats) -> Ints:
        bins = np.zeros(len(values), np.uint8)
        for edge in self.edges:  # quicker than a search, whose branches cannot be foreseen
            bins += values > edge
        rest = np.flatnonzero(~(values < CATEGORY))  # categories, and NaN for the missing
        if len(rest):
            others = values[rest]
            at = np.searchsorted(self.categories, others)
            known = np.append(self.categories, np.nan)[at] == others
            bins[rest] = np.where(known, _FIRST_CATEGORY + at, np.where(np.isnan(others), MISSING, _OTHER))
        return bins


def histogram(model: ModelConfig, feature: str, baseline: Rows | None = None) -> Accumulator:
    """Counts rows in the bins that `baseline` sets. Until there is one, it tells only what is missing."""
    are_classes = task_of(model).distribution == "classes"

    def values(rows: Rows) -> Floats:
        if feature != PREDICTIONS:
            return column(rows, feature_column(feature))
        predictions = column(rows, "prediction")
        return CATEGORY * (1 + predictions) if are_classes else predictions

    bins = _Bins.fit(values(baseline or {}))
    return KeyedSums(
        table_name(feature), ("bin",), lambda rows: {"bin": bins.of(values(rows)), "rows": np.ones(length(rows))}
    )


def bins_of(aggregates: Aggregates, window: str, feature: str) -> Table:
    return Table(aggregates.windows.get(window, {}).get(table_name(feature), {}), len(aggregates.segments))


def table_name(feature: str) -> str:
    return f"bins({feature})"


def bin_counts(table: Table) -> Floats:
    """The histogram's counts, with a row for each group and a column for each bin."""
    counts = np.bincount(table["group"] * BINS + table["bin"], table["rows"], table.size * BINS)
    return counts.reshape(-1, BINS).astype(float)


def missing_ratio(table: Table) -> Floats:
    return table.total(table["rows"] * (table["bin"] == MISSING)) / table.total("rows")


def psi(counts: Floats, expected: Floats) -> Floats:
    """The population stability index along the last axis. A bin that one side lacks counts there as half a row."""
    with np.errstate(all="ignore"):
        now = np.maximum(counts, 0.5) / counts.sum(-1, keepdims=True)
        then = np.maximum(expected, 0.5) / expected.sum(-1, keepdims=True)
        # Half a row of a small sample must not outweigh the other side's real share.
        now = np.where(counts > 0, now, np.minimum(now, then))
        then = np.where(expected > 0, then, np.minimum(now, then))
        index = ((now - then) * np.log(now / then)).sum(-1)
    return np.where((counts.sum(-1) > 0) & (expected.sum(-1) > 0), index, np.nan)

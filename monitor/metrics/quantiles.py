"""Metrics of quantile forecasts."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.columns import Floats, Rows, length, take
from monitor.decode.tasks.regression import quantiles, rounded
from monitor.metrics.registry import Parameter
from monitor.metrics.regression import regression
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import Mean, mean

_LEVEL = {"level": Parameter(Annotated[float, Field(gt=0, lt=1)], optional=True)}


def _loss(errors: Floats, level: Floats | float) -> Floats:
    return np.maximum(level * errors, (level - 1) * errors)


def _pinball(pairs: Rows, level: float | None) -> Floats:
    items, size = quantiles(pairs), length(pairs)
    is_point = np.bincount(items["row"], minlength=size) == 0
    items = take(items, items["level"] == rounded(level)) if level else items
    row = items["row"]
    totals = np.bincount(row, _loss(pairs["outcome"][row] - items["value"], items["level"]), size)
    counts = np.bincount(row, minlength=size)
    of_forecasts = totals / np.where(counts > 0, counts, np.nan)
    return np.where(is_point, _loss(pairs["outcome"] - pairs["prediction"], level or 0.5), of_forecasts)


def _covered(pairs: Rows, level: float | None) -> Floats:
    items, size = quantiles(pairs), length(pairs)
    if level:
        items = take(items, np.isin(items["level"], rounded(np.array([1 - level, 1 + level]) / 2)))
    counts = np.bincount(items["row"], minlength=size)
    last = (np.cumsum(counts) - 1)[spanned := counts > 1]
    outcome, covered = pairs["outcome"][spanned], np.full(size, np.nan)
    covered[spanned] = (items["value"][last + 1 - counts[spanned]] <= outcome) & (outcome <= items["value"][last])
    return covered


@regression(
    formula="mean max(level·(y−p), (level−1)·(y−p)); without `level`, averaged over each forecast's levels",
    undefined="no forecast has the level",
    unit="outcome",
    better="lower",
    needs=lambda _, level=None: [Mean(f"pinball({level})", partial(_pinball, level=level))],
    parameters=_LEVEL,
    excludes=True,
)
def pinball(losses: Table, level: float | None = None) -> Floats:
    """Pinball loss: the error of a predicted quantile."""
    return mean(losses)


@regression(
    formula="share of y from quantile (1−level)/2 to (1+level)/2; without `level`, from the lowest to the highest",
    undefined="no forecast has both ends",
    unit="ratio",
    better="higher",
    needs=lambda _, level=None: [Mean(f"coverage({level})", partial(_covered, level=level))],
    parameters=_LEVEL,
    excludes=True,
)
def coverage(covered: Table, level: float | None = None) -> Floats:
    """Share of outcomes within the forecast's interval, ends included. It should be near the level."""
    return mean(covered)

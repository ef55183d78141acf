"""Metrics of quantile forecasts."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.columns import Floats, Rows, length, take
from monitor.metrics.registry import NOT_NEGATIVE, SHARE, Metrics, Parameter
from monitor.tasks.regression.pairs import pinball_loss, quantiles, rounded
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import Mean, mean

METRICS = Metrics()

_LEVEL = {"level": Parameter(Annotated[float, Field(gt=0, lt=1)], optional=True)}


def _covered(pairs: Rows, level: float | None) -> Floats:
    """1 where the outcome lies within the forecast's interval, else 0; NaN without an interval."""
    items = quantiles(pairs)
    if level:
        items = take(items, np.isin(items["level"], rounded(np.array([1 - level, 1 + level]) / 2)))
    counts = np.bincount(items["row"], minlength=length(pairs))
    has_interval = counts > 1
    highest = (np.cumsum(counts) - 1)[has_interval]
    lowest = highest + 1 - counts[has_interval]
    outcome = pairs["outcome"][has_interval]
    covered = np.full(length(pairs), np.nan)
    covered[has_interval] = (items["value"][lowest] <= outcome) & (outcome <= items["value"][highest])
    return covered


@METRICS.add(
    formula="mean max(level·(y−p), (level−1)·(y−p)); without `level`, averaged over each forecast's levels",
    undefined="no forecast has the level",
    unit="outcome",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _, level=None: [Mean(f"pinball({level})", partial(pinball_loss, level=level))],
    parameters=_LEVEL,
    excludes=True,
)
def pinball(losses: Table, level: float | None = None) -> Floats:
    """Pinball loss: the error of a predicted quantile."""
    return mean(losses)


@METRICS.add(
    formula="share of y from quantile (1−level)/2 to (1+level)/2; without `level`, from the lowest to the highest",
    undefined="no forecast has both ends",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=lambda _, level=None: [Mean(f"coverage({level})", partial(_covered, level=level))],
    parameters=_LEVEL,
    excludes=True,
)
def coverage(covered: Table, level: float | None = None) -> Floats:
    """Share of outcomes within the forecast's interval, ends included. It should be near the level."""
    return mean(covered)

"""Metrics that put a forecast's errors in proportion: to a benchmark's errors, a series' scale, or the outcomes."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Floats, Rows, column
from monitor.config import ModelConfig
from monitor.metrics.registry import NOT_NEGATIVE, UNBOUNDED, Metrics
from monitor.tasks.regression.pairs import benchmark_error, error
from monitor.tasks.regression.point_metrics import ABSOLUTE_OUTCOME, ERROR
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import Mean, mean

METRICS = Metrics()

_SMALLEST_SCALE = 1e-38  # keeps the quotients finite


def _against_benchmark(power: int) -> list[Mean]:
    """The mean of |error| to this power, of the model and of the benchmark, over the pairs that have both."""

    def of(first: Callable[[Rows], Floats], other: Callable[[Rows], Floats]) -> Callable[[Rows], Floats]:
        return lambda pairs: np.where(np.isnan(other(pairs)), np.nan, np.abs(first(pairs)) ** power)

    return [
        Mean(f"error_beside_benchmark({power})", of(error, benchmark_error)),
        Mean(f"benchmark_error({power})", of(benchmark_error, error)),
    ]


def _scaled_error(pairs: Rows) -> Floats:
    scale = column(pairs, "scale")
    errors: Floats = np.abs(error(pairs)) / np.where(scale >= _SMALLEST_SCALE, scale, np.nan)
    return errors


def _lacks_benchmark(model: ModelConfig) -> str | None:
    return None if model.fields.benchmark else "needs a rival forecast, as in `fields: {benchmark: naive}`"


def _lacks_scale(model: ModelConfig) -> str | None:
    return None if model.fields.scale else "needs each series' scale, as in `fields: {scale: naive_mae}`"


@METRICS.add(
    formula="Σ|y−p| / Σ|y−b|",
    undefined="no pair has a benchmark, or it is never wrong",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: _against_benchmark(1),
    excludes=True,
    default=True,
    unsuited=_lacks_benchmark,
)
def relative_mae(errors: Table, of_benchmark: Table) -> Floats:
    """MAE as a multiple of that of b, the forecast in `fields.benchmark`. Under 1, the model beats it."""
    return mean(errors) / mean(of_benchmark)


@METRICS.add(
    formula="√(Σ(y−p)² / Σ(y−b)²)",
    undefined="no pair has a benchmark, or it is never wrong",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: _against_benchmark(2),
    excludes=True,
    default=True,
    unsuited=_lacks_benchmark,
)
def relative_rmse(errors: Table, of_benchmark: Table) -> Floats:
    """RMSE as a multiple of that of b, the forecast in `fields.benchmark`. Under 1, the model beats it."""
    return np.sqrt(mean(errors) / mean(of_benchmark))


@METRICS.add(
    formula="mean |y−p| / scale",
    undefined="no pair has a scale above 0",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [Mean("scaled_error", _scaled_error)],
    excludes=True,
    default=True,
    unsuited=_lacks_scale,
)
def mase(errors: Table) -> Floats:
    """Mean absolute scaled error. `fields.scale` has the series' in-sample naive MAE."""
    return mean(errors)


@METRICS.add(
    formula="Σ(y−p) / Σ|y|",
    undefined="every outcome is 0",
    unit="ratio",
    better="zero",
    range=UNBOUNDED,
    needs=lambda _: [ERROR, ABSOLUTE_OUTCOME],
)
def relative_bias(errors: Table, outcomes: Table) -> Floats:
    """Total error as a share of the total absolute outcome, zeros included. Positive means predictions too low."""
    return mean(errors) / mean(outcomes)

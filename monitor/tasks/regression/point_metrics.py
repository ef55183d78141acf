"""Metrics of point predictions, with y the outcome and p the prediction."""

from functools import partial

import numpy as np
from pydantic import NonNegativeInt

from monitor.columns import Floats, Rows
from monitor.config import ModelConfig
from monitor.metrics.registry import NOT_NEGATIVE, POSITIVE, UNBOUNDED, UP_TO_ONE, Metrics, Parameter
from monitor.tasks.regression.pairs import error, if_point, percentage_error
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import SAMPLES, Largest, Mean, Spread, mean

METRICS = Metrics()


def _symmetric_error(pairs: Rows) -> Floats:
    size = np.abs(pairs["outcome"]) + np.abs(pairs["prediction"])
    errors: Floats = 2 * np.abs(error(pairs)) / np.where(size > 0, size, 1)
    return errors


def _squared_log_error(pairs: Rows) -> Floats:
    def log1p(values: Floats) -> Floats:
        return np.log1p(np.where(values > -1, values, np.nan))

    return if_point(pairs, (log1p(pairs["outcome"]) - log1p(pairs["prediction"])) ** 2)


def _huber_loss(pairs: Rows, delta: float) -> Floats:
    size = np.abs(error(pairs))
    within = np.minimum(size, delta)
    losses: Floats = within * (size - within / 2)
    return losses


ERROR = Mean("error", error)
ABSOLUTE_ERROR = Mean("absolute_error", lambda pairs: np.abs(error(pairs)))
SQUARED_ERROR = Mean("squared_error", lambda pairs: error(pairs) ** 2)
ABSOLUTE_OUTCOME = Mean("absolute_outcome", lambda pairs: if_point(pairs, np.abs(pairs["outcome"])))
LARGEST_ERROR = Largest("largest_error", lambda pairs: np.abs(error(pairs)))
OUTCOME_SPREAD = Spread("outcome_spread", lambda pairs: if_point(pairs, pairs["outcome"]))
SYMMETRIC_ERROR = Mean("symmetric_error", _symmetric_error)
SQUARED_LOG_ERROR = Mean("squared_log_error", _squared_log_error)


def _signed_percentage(model: ModelConfig) -> list[Mean]:
    return [Mean(f"percentage_error({model.zero_guard})", partial(percentage_error, guard=model.zero_guard))]


def _absolute_percentage(model: ModelConfig) -> list[Mean]:
    guard = model.zero_guard
    return [Mean(f"absolute_percentage_error({guard})", lambda pairs: np.abs(percentage_error(pairs, guard)))]


@METRICS.add(
    formula="max |y−p|",
    unit="outcome",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [LARGEST_ERROR],
    has_interval=False,
    default_margin=None,
)
def max_error(errors: Table) -> Floats:
    """Largest absolute error."""
    return errors.total("largest")


@METRICS.add(
    formula="mean |y−p|",
    unit="outcome",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [ABSOLUTE_ERROR],
    pair_heading="Error",
    default=True,
)
def mae(errors: Table) -> Floats:
    """Mean absolute error."""
    return mean(errors)


@METRICS.add(
    formula="mean (y−p)²", unit="outcome²", better="lower", range=NOT_NEGATIVE, needs=lambda _: [SQUARED_ERROR]
)
def mse(errors: Table) -> Floats:
    """Mean squared error."""
    return mean(errors)


@METRICS.add(
    formula="√ mean (y−p)²",
    unit="outcome",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [SQUARED_ERROR],
    default=True,
)
def rmse(errors: Table) -> Floats:
    """Root mean squared error."""
    return np.sqrt(mean(errors))


@METRICS.add(
    formula="√ mean (ln(1+y) − ln(1+p))²",
    undefined="every pair has a value of −1 or less",
    unit="number",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [SQUARED_LOG_ERROR],
    excludes=True,
)
def rmsle(errors: Table) -> Floats:
    """Root mean squared logarithmic error."""
    return np.sqrt(mean(errors))


@METRICS.add(
    formula="mean |y−p| / |y|",
    undefined="the zero guard skips every pair",
    unit="ratio",
    better="lower",
    range=NOT_NEGATIVE,
    needs=_absolute_percentage,
    excludes=True,
    default=True,
)
def mape(errors: Table) -> Floats:
    """Mean absolute percentage error, as a ratio: 0.15 is 15%."""
    return mean(errors)


@METRICS.add(
    formula="mean 2|y−p| / (|y|+|p|), with 0/0 as 0",
    unit="ratio",
    better="lower",
    range=(0, 2),
    needs=lambda _: [SYMMETRIC_ERROR],
)
def smape(errors: Table) -> Floats:
    """Symmetric mean absolute percentage error, as a ratio from 0 to 2."""
    return mean(errors)


@METRICS.add(
    formula="mean (y−p) / y",
    undefined="the zero guard skips every pair",
    unit="ratio",
    better="zero",
    range=UNBOUNDED,
    needs=_signed_percentage,
    excludes=True,
    default=True,
)
def mpe(errors: Table) -> Floats:
    """Mean percentage error, as a ratio. For positive outcomes, positive means that the model predicts too low."""
    return mean(errors)


@METRICS.add(
    formula="Σ|y−p| / Σ|y|",
    undefined="every outcome is 0",
    unit="ratio",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _: [ABSOLUTE_ERROR, ABSOLUTE_OUTCOME],
    default=True,
)
def wape(errors: Table, outcomes: Table) -> Floats:
    """Total absolute error as a share of the total absolute outcome."""
    return mean(errors) / mean(outcomes)


@METRICS.add(
    formula="mean (y−p)", unit="outcome", better="zero", range=UNBOUNDED, needs=lambda _: [ERROR], default=True
)
def bias(errors: Table) -> Floats:
    """Mean error. Positive means that the model predicts too low."""
    return mean(errors)


@METRICS.add(
    formula="1 − Σ(y−p)² / Σ(y−ȳ)²",
    undefined="all outcomes are equal",
    unit="number",
    better="higher",
    range=UP_TO_ONE,
    needs=lambda _: [SQUARED_ERROR, OUTCOME_SPREAD],
    default=True,
)
def r2(errors: Table, outcomes: Table) -> Floats:
    """Coefficient of determination: the share of the outcomes' variance that the model explains."""
    return 1 - errors.total("total") / outcomes.total("squares")


@METRICS.add(
    formula="1 − (1−R²)(n−1) / (n−features−1)",
    undefined="all outcomes are equal, or n ≤ features + 1",
    unit="number",
    better="higher",
    range=UP_TO_ONE,
    needs=lambda _, features: [SQUARED_ERROR, OUTCOME_SPREAD, SAMPLES],
    parameters={"features": Parameter(NonNegativeInt)},
)
def adjusted_r2(errors: Table, outcomes: Table, samples: Table, features: int) -> Floats:
    """R², less what that many features would explain by chance."""
    n = samples.total("samples") - errors.total("excluded")
    return np.where(n > features + 1, 1 - (1 - r2(errors, outcomes)) * (n - 1) / (n - features - 1), np.nan)


@METRICS.add(
    formula="mean of ½(y−p)² within delta, and of delta·(|y−p| − ½delta) beyond",
    unit="outcome²",
    better="lower",
    range=NOT_NEGATIVE,
    needs=lambda _, delta: [Mean(f"huber({delta})", partial(_huber_loss, delta=delta))],
    parameters={"delta": Parameter(POSITIVE, 1.0)},
)
def huber(losses: Table, delta: float) -> Floats:
    """Huber loss: squared for small errors, linear for large ones."""
    return mean(losses)

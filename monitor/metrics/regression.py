"""Regression metrics, with y the outcome and p the prediction."""

from functools import partial

import numpy as np
from pydantic import NonNegativeInt

from monitor.columns import Floats, Rows
from monitor.config import ModelConfig
from monitor.config.tasks import ZeroGuard
from monitor.metrics.registry import POSITIVE, Parameter, metric
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import SAMPLES, Largest, Mean, Spread, mean

regression = partial(metric, "regression")


def if_point(pairs: Rows, values: Floats) -> Floats:
    """NaN for a quantile forecast without a 0.5, which point metrics leave out."""
    return np.where(pairs["no_median"], np.nan, values) if "no_median" in pairs else values


def error(pairs: Rows) -> Floats:
    return if_point(pairs, pairs["outcome"] - pairs["prediction"])


def _symmetric_error(pairs: Rows) -> Floats:
    size = np.abs(pairs["outcome"]) + np.abs(pairs["prediction"])
    errors: Floats = 2 * np.abs(error(pairs)) / np.where(size > 0, size, 1)
    return errors


def _squared_log_error(pairs: Rows) -> Floats:
    outcome, prediction = (np.log1p(np.where(pairs[h] > -1, pairs[h], np.nan)) for h in ("outcome", "prediction"))
    return if_point(pairs, (outcome - prediction) ** 2)


def _huber_loss(pairs: Rows, delta: float) -> Floats:
    within = np.minimum(size := np.abs(error(pairs)), delta)
    losses: Floats = within * (size - within / 2)
    return losses


def percentage_error(pairs: Rows, guard: ZeroGuard) -> Floats:
    """NaN where the guard skips the pair."""
    outcome = pairs["outcome"]
    stand_in = np.nan if guard.policy == "skip" else np.where(outcome < 0, -guard.epsilon, guard.epsilon)
    with np.errstate(over="ignore"):
        return error(pairs) / np.where(np.abs(outcome) <= guard.epsilon, stand_in, outcome)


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


@regression(formula="max |y−p|", unit="outcome", better="lower", needs=lambda _: [LARGEST_ERROR])
def max_error(errors: Table) -> Floats:
    """Largest absolute error."""
    return errors.total("largest")


@regression(formula="mean |y−p|", unit="outcome", better="lower", needs=lambda _: [ABSOLUTE_ERROR], usual=True)
def mae(errors: Table) -> Floats:
    """Mean absolute error."""
    return mean(errors)


@regression(formula="mean (y−p)²", unit="outcome²", better="lower", needs=lambda _: [SQUARED_ERROR])
def mse(errors: Table) -> Floats:
    """Mean squared error."""
    return mean(errors)


@regression(formula="√ mean (y−p)²", unit="outcome", better="lower", needs=lambda _: [SQUARED_ERROR], usual=True)
def rmse(errors: Table) -> Floats:
    """Root mean squared error."""
    return np.sqrt(mean(errors))


@regression(
    formula="√ mean (ln(1+y) − ln(1+p))²",
    undefined="every pair has a value of −1 or less",
    unit="number",
    better="lower",
    needs=lambda _: [SQUARED_LOG_ERROR],
    excludes=True,
)
def rmsle(errors: Table) -> Floats:
    """Root mean squared logarithmic error."""
    return np.sqrt(mean(errors))


@regression(
    formula="mean |y−p| / |y|",
    undefined="the zero guard skips every pair",
    unit="ratio",
    better="lower",
    needs=_absolute_percentage,
    excludes=True,
    usual=True,
)
def mape(errors: Table) -> Floats:
    """Mean absolute percentage error, as a ratio: 0.15 is 15%."""
    return mean(errors)


@regression(
    formula="mean 2|y−p| / (|y|+|p|), with 0/0 as 0", unit="ratio", better="lower", needs=lambda _: [SYMMETRIC_ERROR]
)
def smape(errors: Table) -> Floats:
    """Symmetric mean absolute percentage error, as a ratio from 0 to 2."""
    return mean(errors)


@regression(
    formula="mean (y−p) / y",
    undefined="the zero guard skips every pair",
    unit="ratio",
    better="zero",
    needs=_signed_percentage,
    excludes=True,
    usual=True,
)
def mpe(errors: Table) -> Floats:
    """Mean percentage error, as a ratio. For positive outcomes, positive means that the model predicts too low."""
    return mean(errors)


@regression(
    formula="Σ|y−p| / Σ|y|",
    undefined="every outcome is 0",
    unit="ratio",
    better="lower",
    needs=lambda _: [ABSOLUTE_ERROR, ABSOLUTE_OUTCOME],
    usual=True,
)
def wape(errors: Table, outcomes: Table) -> Floats:
    """Total absolute error as a share of the total absolute outcome."""
    return mean(errors) / mean(outcomes)


@regression(formula="mean (y−p)", unit="outcome", better="zero", needs=lambda _: [ERROR], usual=True)
def bias(errors: Table) -> Floats:
    """Mean error. Positive means that the model predicts too low."""
    return mean(errors)


@regression(
    formula="1 − Σ(y−p)² / Σ(y−ȳ)²",
    undefined="all outcomes are equal",
    unit="number",
    better="higher",
    needs=lambda _: [SQUARED_ERROR, OUTCOME_SPREAD],
    usual=True,
)
def r2(errors: Table, outcomes: Table) -> Floats:
    """Coefficient of determination: the share of the outcomes' variance that the model explains."""
    return 1 - errors.total("total") / outcomes.total("squares")


@regression(
    formula="1 − (1−R²)(n−1) / (n−features−1)",
    undefined="all outcomes are equal, or n ≤ features + 1",
    unit="number",
    better="higher",
    needs=lambda _, features: [SQUARED_ERROR, OUTCOME_SPREAD, SAMPLES],
    parameters={"features": Parameter(NonNegativeInt)},
)
def adjusted_r2(errors: Table, outcomes: Table, samples: Table, features: int) -> Floats:
    """R², less what that many features would explain by chance."""
    n = samples.total("samples") - errors.total("excluded")
    return np.where(n > features + 1, 1 - (1 - r2(errors, outcomes)) * (n - 1) / (n - features - 1), np.nan)


@regression(
    formula="mean of ½(y−p)² within delta, and of delta·(|y−p| − ½delta) beyond",
    unit="outcome²",
    better="lower",
    needs=lambda _, delta: [Mean(f"huber({delta})", partial(_huber_loss, delta=delta))],
    parameters={"delta": Parameter(POSITIVE, 1.0)},
)
def huber(losses: Table, delta: float) -> Floats:
    """Huber loss: squared for small errors, linear for large ones."""
    return mean(losses)

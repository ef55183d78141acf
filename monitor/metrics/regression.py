"""Regression metrics, with y the outcome and p the prediction."""

from functools import partial

import numpy as np

from monitor.columns import Floats, Rows
from monitor.config import ModelConfig
from monitor.config.tasks import ZeroGuard
from monitor.metrics.registry import metric
from monitor.windows.summaries import Table
from monitor.windows.summaries.sums import Largest, Mean, Spread, mean

regression = partial(metric, "regression")


def error(pairs: Rows) -> Floats:
    errors: Floats = pairs["outcome"] - pairs["prediction"]
    return errors


def percentage_error(pairs: Rows, guard: ZeroGuard) -> Floats:
    """NaN where the guard skips the pair."""
    outcome = pairs["outcome"]
    stand_in = np.nan if guard.policy == "skip" else np.where(outcome < 0, -guard.epsilon, guard.epsilon)
    with np.errstate(over="ignore"):
        return error(pairs) / np.where(np.abs(outcome) <= guard.epsilon, stand_in, outcome)


ERROR = Mean("error", error)
ABSOLUTE_ERROR = Mean("absolute_error", lambda pairs: np.abs(error(pairs)))
SQUARED_ERROR = Mean("squared_error", lambda pairs: error(pairs) ** 2)
ABSOLUTE_OUTCOME = Mean("absolute_outcome", lambda pairs: np.abs(pairs["outcome"]))
LARGEST_ERROR = Largest("largest_error", lambda pairs: np.abs(error(pairs)))
OUTCOME_SPREAD = Spread("outcome_spread", lambda pairs: pairs["outcome"])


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

"""The columns of a regression model's pairs, and each pair's error.

A quantile forecast's `prediction` is its 0.5. If it has `no_median`, the mean of its quantiles stands in.
"""

import numpy as np

from monitor.columns import Column, Floats, Rows, column, length, take
from monitor.config.tasks import ZeroGuard
from monitor.ragged import unpack_lists
from monitor.roles import declare_prediction_columns

QUANTILE = np.dtype([("level", "<f8"), ("value", "<f8")])

declare_prediction_columns("quantiles", "no_median", "benchmark", "scale")


def rounded(level: Column | float) -> Column:
    """Rounds levels, so that 0.15, 0.15000000000000002 and (1 − 0.7) / 2 are one level."""
    return np.asarray(np.round(level, 9))


def quantiles(rows: Rows) -> Rows:
    """The quantiles as `row`, `level` and `value`, with each row's levels ascending. A point prediction has none."""
    return unpack_lists(rows.get("quantiles", np.empty(0, object)), QUANTILE)


def if_point(pairs: Rows, values: Floats) -> Floats:
    """The values, with NaN for a quantile forecast without a 0.5, which point metrics leave out."""
    return np.where(pairs["no_median"], np.nan, values) if "no_median" in pairs else values


def error(pairs: Rows) -> Floats:
    return if_point(pairs, pairs["outcome"] - pairs["prediction"])


def benchmark_error(pairs: Rows) -> Floats:
    errors: Floats = pairs["outcome"] - column(pairs, "benchmark")
    return errors


def percentage_error(pairs: Rows, guard: ZeroGuard) -> Floats:
    """(y − p) / y, or NaN where the guard skips the pair."""
    outcome = pairs["outcome"]
    stand_in = np.nan if guard.policy == "skip" else np.where(outcome < 0, -guard.epsilon, guard.epsilon)
    with np.errstate(over="ignore"):
        return error(pairs) / np.where(np.abs(outcome) <= guard.epsilon, stand_in, outcome)


def pinball_loss(pairs: Rows, level: float | None) -> Floats:
    """A forecast's loss at `level`, or its mean over all its levels. A point counts as that quantile, or as the 0.5."""
    items = quantiles(pairs)
    size = length(pairs)
    is_point = np.bincount(items["row"], minlength=size) == 0
    if level:
        items = take(items, items["level"] == rounded(level))
    row = items["row"]
    totals = np.bincount(row, _pinball(pairs["outcome"][row] - items["value"], items["level"]), size)
    counts = np.bincount(row, minlength=size)
    of_forecasts = totals / np.where(counts > 0, counts, np.nan)
    return np.where(is_point, _pinball(pairs["outcome"] - pairs["prediction"], level or 0.5), of_forecasts)


def _pinball(errors: Floats, level: Floats | float) -> Floats:
    return np.maximum(level * errors, (level - 1) * errors)

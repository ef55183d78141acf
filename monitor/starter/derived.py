"""Finds the columns that were computed from other columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.columns import Floats, Ints
from monitor.metrics.misfit import rank_auc
from monitor.starter.columns import SampledColumn, correlation
from monitor.starter.fits import ColumnFit
from monitor.starter.pairing import Pairing

_SAME = 0.9995  # the correlation of a column with its formula, after rounding
_ENOUGH_PAIRS = 1000
_LEAST_PAIRS = 8  # fewer fit one of the many formulas by chance, so only the commonest is tried


def functions_of_both(found: ColumnFit, pairing: Pairing, columns: Sequence[SampledColumn]) -> set[SampledColumn]:
    """Those of the columns that hold an error, a loss or a flag that says "was right", in any unit."""
    if pairing.id:
        return set()
    if len(found.observed) < _LEAST_PAIRS:
        is_score = len(found.classes) == 2 and not found.is_raw and (found.predicted % 1 > 0).any()
        formulas = [_was_right(found)] if is_score else []
    else:
        with np.errstate(all="ignore"):
            formulas = list(_formulas(found))
    if not formulas:
        return set()
    formulas = [one for one in formulas if not _is_same(one, found.predicted, found.observed)]
    step = len(found.observed) // _ENOUGH_PAIRS + 1
    formulas = [one[::step].copy() for one in formulas]
    return {one for one in columns if _is_same(_as_numbers(one, pairing.predictions[::step]), *formulas)}


def follows_prediction(found: ColumnFit, values: Floats) -> float:
    """From 0 to 1: how nearly the values are the prediction's own choice of a class, or the prediction again."""
    both = ~np.isnan(found.predicted + values)
    if not both.any():
        return 0.0
    predicted = found.predicted[both]
    if len(found.classes) == 2 and np.ptp(values[both]):
        return rank_auc(predicted, values[both])[0]
    if found.probabilities is not None:  # any of the classes that tie for the most will do
        matrix = found.probabilities[both]
        return float(np.mean(matrix[np.arange(len(matrix)), values[both].astype(int)] == matrix.max(axis=1)))
    if found.classes:
        return float(np.mean(predicted.round() == values[both]))
    return float(np.mean(np.abs(predicted - values[both]) <= 1e-3 * predicted.std()))


def explained_share(column: SampledColumn, inputs: Sequence[SampledColumn]) -> float:
    """The adjusted R² of a straight-line fit to the inputs, which are of the same table."""
    matrix = np.column_stack([one.numbers[:_ENOUGH_PAIRS] for one in [column, *inputs]])
    matrix = matrix[~np.isnan(matrix).any(axis=1)]
    if len(matrix) < _LEAST_PAIRS * matrix.shape[1] or not np.ptp(matrix[:, 0]):
        return 0.0
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0).clip(1e-12)
    left = matrix[:, 0] - matrix[:, 1:] @ np.linalg.lstsq(matrix[:, 1:], matrix[:, 0])[0]
    return float(1 - left @ left / (len(matrix) - matrix.shape[1]))


def _was_right(found: ColumnFit) -> Floats:
    chosen = found.predicted >= 0.5 if len(found.classes) == 2 else found.predicted
    return np.where(np.isnan(found.predicted + found.observed), np.nan, chosen == found.observed)


def _formulas(found: ColumnFit) -> Iterator[Floats]:
    predicted = found.predicted
    observed = found.observed
    error = observed - predicted
    if found.classes:
        yield _was_right(found)
    if len(found.classes) > 2:
        return
    yield from (error, np.abs(error), error**2)
    if found.classes:
        yield np.log(1 - np.abs(error))
        return
    for size in observed, predicted, np.abs(observed) + np.abs(predicted):
        yield from (error / size, np.abs(error / size))
    yield np.log(observed / predicted)


def _as_numbers(column: SampledColumn, rows: Ints) -> Floats:
    numbers = column.numbers if column.is_numeric or not column.two_classes else column.positions(column.two_classes)
    return numbers[rows]


def _is_same(values: Floats, *others: Floats) -> bool:
    return any(abs(correlation(values, other)) > _SAME for other in others)

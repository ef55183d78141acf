"""Guesses which columns hold the prediction and the outcome."""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Floats
from monitor.errors import UserError, suggest
from monitor.starter.columns import SampledColumn
from monitor.starter.tasks import two_classes

_LEAST_CORRELATION = 0.2  # a weak model still follows its outcome this closely, and few unrelated columns do

_OUTCOME = {"outcome", "actual", "actuals", "real", "true", "truth", "observed", "obs", "result", "measured", "gt"}
_WEAK_OUTCOME = {"label", "labels", "target", "y", "class", "relevant", "clicked", "converted", "churned"}
_PREDICTION = {"prediction", "predictions", "predicted", "pred", "preds", "forecast", "yhat", "hat", "ensemble"}
_PREDICTION |= {"prob", "proba", "probs", "probability", "probabilities", "estimate", "estimated", "recommended"}
_WEAK_PREDICTION = {"score", "scores", "p", "output", "eta", "expected", "confidence"}


def named(columns: Sequence[SampledColumn], name: str, option: str) -> SampledColumn:
    exact = [one for one in columns if one.name == name]
    alike = exact or [one for one in columns if one.is_called(name)]
    if alike:
        return alike[0]
    raise UserError(f"--{option}: there is no column {name!r}; {suggest(name, (one.name for one in columns))}")


def guess_outcome(columns: Sequence[SampledColumn], prediction: SampledColumn | None) -> SampledColumn | None:
    def rank(one: SampledColumn) -> tuple[bool, bool, bool]:
        return one.is_called("outcome"), one.hints_at(_OUTCOME), one.hints_at(_WEAK_OUTCOME)

    unlike = _PREDICTION | _WEAK_PREDICTION - {"eta", "score"}
    likely = [one for one in columns if any(rank(one)) and not one.hints_at(unlike)]
    # Of an object and a value inside it that is named as clearly, the value.
    if likely:
        return max(likely, key=lambda one: (rank(one)[1:], not _is_record(one, columns), rank(one)))
    prediction = prediction or next((one for one in columns if one.hints_at(_PREDICTION)), None)
    others = [one for one in columns if not one.hints_at(unlike)]
    return next(iter(_following(others, prediction.numbers, prediction.file)), None) if prediction else None


def guess_predictions(columns: Sequence[SampledColumn], outcome: SampledColumn) -> list[SampledColumn]:
    """The columns that may be the prediction, likeliest first: by their names, or else by following the outcome."""
    classes = two_classes(outcome)

    def rank(one: SampledColumn) -> tuple[bool, ...]:
        is_score = bool(classes) and one.is_probability
        return is_score, not _is_record(one, columns), one.is_called("prediction"), one.hints_at(_PREDICTION)

    others = [one for one in columns if one is not outcome]
    hinted = [one for one in others if one.hints_at(_PREDICTION | _WEAK_PREDICTION)]
    if hinted:
        wholes = tuple(f"{one.name}." for one in hinted if not _is_record(one, columns))
        hinted = [one for one in hinted if not one.name.startswith(wholes)]
        hinted.sort(key=rank, reverse=True)
        return [one for one in hinted if rank(one)[:2] == rank(hinted[0])[:2] or one.hints_at(_PREDICTION)]
    target = np.array([label == classes[1] for label in outcome.labels], float) if classes else outcome.numbers
    return sorted(_following(others, target, outcome.file), key=lambda one: not rank(one)[0])


def _following(columns: Sequence[SampledColumn], target: Floats, file: int) -> list[SampledColumn]:
    closeness = {one: _correlation(one.numbers, target) for one in columns if one.file == file}
    return sorted((one for one in closeness if closeness[one] > _LEAST_CORRELATION), key=lambda one: -closeness[one])


def _is_record(column: SampledColumn, columns: Sequence[SampledColumn]) -> bool:
    """Whether the column is an object with a field that is itself named like a prediction or an outcome."""
    hints = _OUTCOME | _WEAK_OUTCOME | _PREDICTION | _WEAK_PREDICTION | {"value"}
    inside = (one for one in columns if one.name.startswith(f"{column.name}."))
    return any(hints.intersection(one.words[len(column.words) :]) for one in inside)


def _correlation(one: Floats, other: Floats) -> float:
    both = ~np.isnan(one + other)
    if both.sum() < 3 or not np.ptp(one[both]) or not np.ptp(other[both]):
        return 0.0
    return abs(float(np.corrcoef(one[both], other[both])[0, 1]))

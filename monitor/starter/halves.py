"""Guesses which columns hold the prediction and the outcome."""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Floats
from monitor.errors import UserError, suggest
from monitor.starter.columns import Sampled
from monitor.starter.tasks import two_classes

_OUTCOME = {"outcome", "actual", "actuals", "real", "true", "truth", "observed", "obs", "result", "measured", "gt"}
_WEAK_OUTCOME = {"label", "labels", "target", "y", "class", "relevant", "clicked", "converted", "churned"}
_PREDICTION = {"prediction", "predictions", "predicted", "pred", "preds", "forecast", "yhat", "hat", "ensemble"}
_PREDICTION |= {"prob", "proba", "probs", "probability", "probabilities", "estimate", "estimated", "recommended"}
_WEAK_PREDICTION = {"score", "scores", "p", "output", "eta", "expected", "confidence"}


def named(columns: Sequence[Sampled], name: str, option: str) -> Sampled:
    for alike in (lambda one: one.name == name), (lambda one: one.is_called(name)):
        if found := next(filter(alike, columns), None):
            return found
    raise UserError(f"--{option}: there is no column {name!r}; {suggest(name, (one.name for one in columns))}")


def guess_outcome(columns: Sequence[Sampled], prediction: Sampled | None) -> Sampled | None:
    def rank(one: Sampled) -> tuple[bool, bool, bool]:
        return one.is_called("outcome"), one.hints_at(_OUTCOME), one.hints_at(_WEAK_OUTCOME)

    unlike = _PREDICTION | _WEAK_PREDICTION - {"eta", "score"}
    likely = [one for one in columns if any(rank(one)) and not one.hints_at(unlike)]
    # Of an object and a value inside it that is named as clearly, the value.
    if likely:
        return max(likely, key=lambda one: (rank(one)[1:], not _is_record(one, columns), rank(one)))
    prediction = prediction or next((one for one in columns if one.hints_at(_PREDICTION)), None)
    others = [one for one in columns if not one.hints_at(unlike)]
    return next(iter(_following(others, prediction.numbers, prediction.file)), None) if prediction else None


def guess_predictions(columns: Sequence[Sampled], outcome: Sampled) -> list[Sampled]:
    """The likeliest first. Where no name gives a hint, the columns that follow the outcome most closely."""
    classes = two_classes(outcome)

    def rank(one: Sampled) -> tuple[bool, ...]:
        is_score = bool(classes) and one.is_probability
        return is_score, not _is_record(one, columns), one.is_called("prediction"), one.hints_at(_PREDICTION)

    others = [one for one in columns if one is not outcome]
    if hinted := [one for one in others if one.hints_at(_PREDICTION | _WEAK_PREDICTION)]:
        wholes = tuple(f"{one.name}." for one in hinted if not _is_record(one, columns))
        hinted = [one for one in hinted if not one.name.startswith(wholes)]
        hinted.sort(key=rank, reverse=True)
        return [one for one in hinted if rank(one)[:2] == rank(hinted[0])[:2] or one.hints_at(_PREDICTION)]
    target = np.array([label == classes[1] for label in outcome.labels], float) if classes else outcome.numbers
    return sorted(_following(others, target, outcome.file), key=lambda one: not rank(one)[0])


def _following(columns: Sequence[Sampled], target: Floats, file: int) -> list[Sampled]:
    closeness = {one: _correlation(one.numbers, target) for one in columns if one.file == file}
    return sorted((one for one in closeness if closeness[one] > 0.2), key=lambda one: -closeness[one])


def _is_record(column: Sampled, columns: Sequence[Sampled]) -> bool:
    """Whether it is an object with a field that is itself named like a half."""
    hints = _OUTCOME | _WEAK_OUTCOME | _PREDICTION | _WEAK_PREDICTION | {"value"}
    inside = (one for one in columns if one.name.startswith(f"{column.name}."))
    return any(hints.intersection(one.words[len(column.words) :]) for one in inside)


def _correlation(one: Floats, other: Floats) -> float:
    both = ~np.isnan(one + other)
    if both.sum() < 3 or not np.ptp(one[both]) or not np.ptp(other[both]):
        return 0.0
    return abs(float(np.corrcoef(one[both], other[both])[0, 1]))

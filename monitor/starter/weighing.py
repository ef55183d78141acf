"""A reading, and the evidence on it that takes other readings and other columns."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np

from monitor.starter import names
from monitor.starter.columns import SampledColumn, correlation
from monitor.starter.derived import explained_share, follows_prediction, functions_of_both
from monitor.starter.fits import ColumnFit
from monitor.starter.pairing import Pairing
from monitor.starter.predictions import Candidate
from monitor.starter.question import Choice
from monitor.starter.sample import Files

_CLOSER_LOOK = 30  # readings
_EXACT = 0.99999
_LEAST_SKILL = 0.05
_LEAST_PAIRS = 30  # fewer are often all predicted right


@dataclass(eq=False)
class Reading:
    candidate: Candidate
    outcome: SampledColumn
    pairing: Pairing
    fit: ColumnFit
    as_prediction: float  # the points of the two names
    as_outcome: float
    extra: float = 0.0  # points from other evidence
    is_circular: bool = False  # whether one of its columns was computed from a prediction
    derived: set[SampledColumn] = field(default_factory=set)  # the columns that were computed from its own

    @property
    def columns(self) -> set[SampledColumn]:
        return {*self.candidate.columns, self.outcome}

    @property
    def named(self) -> float:
        return self.as_prediction + self.as_outcome

    @property
    def points(self) -> float:
        return self.named + self.fit.evidence.points + self.extra - names.STRONG * self.is_circular

    @property
    def is_bare_class(self) -> bool:
        return not self.fit.is_raw and self.candidate.form == "value" and self.candidate.first.is_discrete

    @property
    def is_of_bare_numbers(self) -> bool:
        """Whether it is of two numbers on one scale, whose names do not say which is which."""
        is_named = names.has_role(self.candidate.name) or names.has_role(self.outcome.name)
        return not is_named and not self.fit.classes and self.fit.evidence.is_on_scale

    @property
    def is_flawless(self) -> bool:
        """Whether the outcome is just what the prediction says, and so may be the model's own choice."""
        is_judged = len(self.fit.observed) >= _LEAST_PAIRS and not self.fit.is_raw
        return is_judged and follows_prediction(self.fit, self.fit.observed) > 0.999

    @property
    def is_convincing(self) -> bool:
        """Whether it would do if it had no rival: the less its names say, the more its values must."""
        evidence = self.fit.evidence
        least, most = sorted([self.as_prediction, self.as_outcome])
        if self.is_circular and not (self.is_flawless and least >= names.WEAK):
            return False
        if least >= names.WEAK:
            return most >= names.STRONG or not evidence.is_unrelated
        if most >= names.WEAK:
            return evidence.is_on_scale
        return evidence.is_on_scale and evidence.certainty == 1 and evidence.skill > _LEAST_SKILL and self.extra > 0

    @property
    def answer(self) -> Choice:
        options = {"prediction": self.candidate.name, "outcome": self.outcome.name}
        return Choice(options, f"{self.fit.task}{self.fit.quality and ', '}{self.fit.quality}")


def weighed(every: Iterable[Reading], files: Files) -> list[Reading]:
    """The likeliest readings, the best first."""
    shaped = (replace(one, extra=_shape_points(one)) for one in every)
    readings = heapq.nlargest(2 * _CLOSER_LOOK, shaped, key=lambda one: one.points)
    choices = {one.outcome for one in readings if one.is_flawless and one.as_outcome < names.STRONG}
    for one in readings:
        one.is_circular = one.outcome in choices
    readings = _best(_distinct(readings))[:_CLOSER_LOOK]
    for one in readings:
        beside = [other for other in files.of_table(one.outcome.table) if other not in one.columns]
        one.derived = functions_of_both(one.fit, one.pairing, beside)
    for one, other in permutations(readings, 2):
        # Of an outcome, a prediction and their difference, each is a function of the other two.
        if len(one.columns & other.derived) > len(other.columns & one.derived) and other.fit.evidence.is_on_scale:
            one.is_circular = True
    for one in readings:
        one.extra += min(2 * len(one.derived), 3) + _input_points(one, files)
    return _best(readings)


def _best(readings: Sequence[Reading]) -> list[Reading]:
    return sorted(readings, key=lambda one: -one.points)


def _shape_points(reading: Reading) -> float:
    """What marks a model's output. Of two bare numbers, it is the one that varies less and has more decimals."""
    candidate = reading.candidate
    found = reading.fit
    if candidate.form != "value":
        return {"confidence": 1.0, "quantiles": 2.0, "probabilities": 3.5}[candidate.form]
    if found.classes:
        return 2.0 if candidate.first.is_probability else -1.0 * found.is_raw
    if candidate.first.is_probability and np.nanmax(found.observed, initial=0) > 1:
        return -names.WEAK
    if reading.outcome.is_probability and not names.has_role(reading.outcome.name):
        return -names.WEAK  # it is likelier a prediction itself
    if not reading.is_of_bare_numbers:
        return 0.0
    # Pitman and Morgan's test for the variances of paired values.
    z = correlation(found.observed - found.predicted, found.observed + found.predicted) * np.sqrt(len(found.observed))
    finer = np.sign(candidate.first.decimals - reading.outcome.decimals)
    return float(np.clip(z * abs(z) / 4, -2.5, 2.5) + finer)


def _input_points(reading: Reading, files: Files) -> float:
    """A model's inputs explain its prediction, in full if it is linear, but not its error."""
    column = reading.candidate.first
    if not reading.is_of_bare_numbers or reading.pairing.id:
        return 0.0
    others = [one for one in files.of_table(column.table) if one not in reading.columns | reading.derived]
    inputs = [one for one in others if one.is_numeric and one.is_present.all()]
    of_prediction = explained_share(column, inputs)
    of_outcome = explained_share(reading.outcome, inputs)
    if of_prediction > _EXACT > of_outcome:
        return names.WEAK
    is_error = reading.derived and of_outcome > 0.05 and of_prediction < of_outcome / 4
    return -names.WEAK if is_error else 0.0


def _distinct(readings: Sequence[Reading]) -> list[Reading]:
    """Without those that another includes, as probabilities do their chosen class. That one inherits their names."""
    kept = list(readings)
    # Of two that include each other, the one with a confidence goes, or else the one with fewer points.
    for one in sorted(readings, key=lambda one: (one.candidate.form != "confidence", one.points)):
        fuller = next((other for other in kept if other is not one and _includes(other, one)), None)
        if fuller:
            fuller.as_prediction = max(fuller.as_prediction, one.as_prediction)
            kept.remove(one)
    return kept


def _includes(fuller: Reading, one: Reading) -> bool:
    column = one.candidate.first
    is_part = column.is_inside(fuller.candidate.first) or column is fuller.candidate.first
    if fuller.candidate.first.is_nested and is_part:
        return one.outcome is fuller.outcome or one.outcome.is_inside(fuller.outcome)
    ours = fuller.fit
    theirs = one.fit
    if fuller.outcome is not one.outcome or not len(theirs.predicted) == len(ours.predicted) > 0:
        return False
    if one.candidate.form == "value" and column in fuller.candidate.columns:
        return column.is_discrete or fuller.candidate.form == "quantiles" or ours.evidence.skill > theirs.evidence.skill
    if one.is_bare_class and not fuller.is_bare_class and ours.classes:
        chosen = column.positions(ours.classes)[one.pairing.predictions]
        return (not ours.is_raw or fuller.as_prediction > 0) and follows_prediction(ours, chosen) > 0.98
    errors = np.abs(ours.observed - ours.predicted), np.abs(theirs.observed - theirs.predicted)
    is_alike = len(ours.classes) == len(theirs.classes) and not fuller.is_bare_class and not theirs.has_quantiles
    return is_alike and np.allclose(*errors, atol=1e-4, equal_nan=True)

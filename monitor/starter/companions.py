"""Finds a use for the columns that come with a prediction."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.columns import Floats
from monitor.config.events import UNUSED
from monitor.metrics.misfit import off_scale
from monitor.starter import names
from monitor.starter.columns import SampledColumn, correlation
from monitor.starter.derived import follows_prediction
from monitor.starter.weighing import Reading
from monitor.starter.writing import Setting
from monitor.tasks import TASKS

MOST_SEGMENTS = 3
MOST_SEGMENT_VALUES = 30
MOST_FEATURES = 10
_LEAST_ROWS = 50  # fewer do not show what a column is
_MOST_CATEGORIES = 200  # of a feature; more may be names of people, which would be stored
_LEAK = 0.3  # an input that followed the error this closely would have been used to lessen it


def segments_among(columns: Sequence[SampledColumn]) -> list[SampledColumn]:
    likely = [
        one
        for one in columns
        if 2 <= one.variety <= min(MOST_SEGMENT_VALUES, len(one.present) / 5)
        if one.hints_at(names.SEGMENT) or not one.is_numeric
        if one.counts.total() == len(one.present)  # or else some are too long
    ]
    return sorted(likely, key=lambda one: not one.hints_at(names.SEGMENT))[:MOST_SEGMENTS]


class Companions:
    """Each column gets one use at most, so the order of the calls matters."""

    def __init__(self, reading: Reading, beside: Sequence[SampledColumn]) -> None:
        self._reading = reading
        self._predicts = reading.candidate.first.is_present
        self._left = [one for one in beside if one not in reading.derived]
        self._beside = beside

    def fields(self) -> Iterator[Setting]:
        """Columns that would be read by their name alone are spelled out, so that it is no surprise."""
        found = [*self._weight(), *self._decision(), *self._censored(), *self._benchmark_and_scale()]
        self._left = [one for one in self._left if one.name not in [setting.value for setting in found]]
        yield from found

    def segments(self) -> Iterator[Setting]:
        chosen = segments_among(self._inputs())
        self._left = [one for one in self._left if one not in chosen]
        if chosen:
            yield Setting("segments", [one.name for one in chosen], "columns with few values")

    def features(self) -> Iterator[Setting]:
        likely = [one for one in self._inputs() if len(one.present) >= _LEAST_ROWS and self._is_feature(one)]
        likely.sort(key=lambda one: -abs(correlation(self._paired(one), self._reading.fit.predicted)))
        if likely:
            why = "watched for drift and searched for causes; their values are stored"
            yield Setting("features", [one.name for one in likely[:MOST_FEATURES]], why)

    def _weight(self) -> Iterator[Setting]:
        for one in self._beside:
            is_positive = one.is_numeric and bool((one.numbers[one.is_present] > 0).all())
            if is_positive and (one.is_called("weight") or one.is_called("sample_weight")):
                yield Setting("weight", one.name, f"each pair's weight in the metrics; if it is not, write {UNUSED}")
                return
        if any(one.is_called("weight") for one in [*self._beside, *self._reading.columns]):
            yield Setting("weight", UNUSED, "the column called weight does not hold weights")

    def _decision(self) -> Iterator[Setting]:
        if TASKS[self._reading.fit.task].class_count != "two":
            return
        likeliest_first = sorted(self._left, key=lambda one: not one.is_called("decision"))
        chosen = next(filter(self._is_decision, likeliest_first), None)
        if chosen:
            yield Setting("decision", chosen.name, "the class that the model chose; it overrides `threshold`")
        elif any(one.is_called("decision") for one in [*self._beside, self._reading.outcome]):
            yield Setting("decision", UNUSED, "the column called decision does not hold the model's choice")

    def _is_decision(self, column: SampledColumn) -> bool:
        found = self._reading.fit
        if names.as_prediction(column.name) <= 0 or not column.is_discrete:
            return False
        chosen = column.positions(found.classes)
        if np.isnan(chosen[column.is_present]).any():
            return False
        paired = chosen[self._reading.pairing.predictions]
        return column.is_called("decision") or follows_prediction(found, paired) > 0.9

    def _censored(self) -> Iterator[Setting]:
        """A flag that is named so, and whose rows mostly have no outcome."""
        is_paired = np.zeros(len(self._predicts), bool)
        is_paired[self._reading.pairing.predictions] = True
        for one in (one for one in self._left if one.hints_at(names.CENSORED)):
            flags = one.positions(["0", "1"])
            is_flag = not np.isnan(flags[one.is_present]).any() and set(flags[self._predicts]) >= {0, 1}
            if is_flag and is_paired[flags == 1].mean() < is_paired[flags == 0].mean() / 2:
                yield Setting("censored", one.name, "true where the decision keeps the outcome from being seen")
                return

    def _benchmark_and_scale(self) -> Iterator[Setting]:
        """What a forecast's error is measured against."""
        found = self._reading.fit
        if "relative_mae" not in TASKS[found.task].metrics:
            return
        numeric = [one for one in self._left if one.is_numeric]
        errors = [one for one in numeric if one.hints_at({"mae", "mase"}) or one.is_called("scale")]
        scales = [one for one in errors if one.hints_at(names.BENCHMARK | {"scale"}) and np.nanmin(one.numbers) > 0]
        for one in (one for one in numeric if one.hints_at(names.BENCHMARK) and one not in errors):
            values = self._paired(one)
            both = ~np.isnan(values + found.observed)
            if both.any() and not names.is_neither(one.name) and not off_scale(values[both], found.observed[both]):
                yield Setting("benchmark", one.name, "a rival forecast, for `relative_mae`")
                break
        if scales:
            yield Setting("scale", scales[0].name, "the series' naive error, for `mase`")

    def _inputs(self) -> list[SampledColumn]:
        """The columns that may have been known when the prediction was made."""
        plain = [one for one in self._left if not one.is_nested and one.variety > 1]
        roles = [one for one in plain if max(names.as_prediction(one.name), names.as_outcome(one.name)) >= names.STRONG]
        return [one for one in plain if one not in roles and not self._shows_outcome(one)]

    def _shows_outcome(self, column: SampledColumn) -> bool:
        found = self._reading.fit
        if len(found.observed) < _LEAST_ROWS or found.is_raw:
            return False
        numbers = column.positions(column.two_classes) if column.two_classes else column.numbers
        values = numbers[self._reading.pairing.predictions]
        # The part of the outcome that the prediction does not explain, even after a stretch.
        stretch = correlation(found.predicted, found.observed) * np.nanstd(found.observed)
        unexplained = found.observed - stretch * found.predicted / (np.nanstd(found.predicted) or 1)
        return bool(abs(correlation(values, unexplained)) > _LEAK + 2 / np.sqrt(len(values)))

    def _is_feature(self, column: SampledColumn) -> bool:
        if names.is_neither(column.name) or column.hints_at(names.BENCHMARK):
            return False
        if not column.is_numeric:
            return len(column.counts) <= min(_MOST_CATEGORIES, len(column.present) / 5)
        numbers = column.numbers[column.is_present]
        is_counter = column.is_whole and (column.variety == len(numbers) or bool((np.diff(numbers) >= 0).all()))
        is_other_model = abs(correlation(self._paired(column), self._reading.fit.predicted)) > 0.9
        return not is_counter and not is_other_model

    def _paired(self, column: SampledColumn) -> Floats:
        """Its numbers in the pairs that the fit has measured."""
        return column.numbers[self._reading.pairing.predictions][: len(self._reading.fit.predicted)]

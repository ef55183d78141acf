"""Puts the guesses together as one model's settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np

from monitor.config.events import UNUSED
from monitor.config.values import DAY
from monitor.decode.files.expected import folded
from monitor.decode.files.sample import sample_file
from monitor.errors import UserError
from monitor.starter.columns import SampledColumn
from monitor.starter.fields import guess_outcome, guess_predictions, named
from monitor.starter.tasks import class_settings, guess_task, two_classes
from monitor.starter.times import Times, check_order, find_times, suitable_windows
from monitor.starter.writing import Setting
from monitor.tasks import TASKS

SAMPLE_ROWS = 10_000
MOST_SEGMENTS = 3
MOST_SEGMENT_VALUES = 30
_UNIQUE_SHARE = 0.98  # of an id's values: a log may repeat a few rows
_SEGMENT_HINTS = {"version", "model", "region", "country", "segment", "variant", "channel", "platform", "device"}


@dataclass(frozen=True)
class Given:
    """What the user has said, so that it need not be guessed."""

    prediction: str | None = None
    outcome: str | None = None
    task: str | None = None
    timestamp_format: str | None = None


class Proposal:
    def __init__(self, paths: Sequence[Path], given: Given) -> None:
        self._given = given
        samples = [sample_file(path, SAMPLE_ROWS) for path in paths]
        columns = [SampledColumn(name, values, at) for at, one in enumerate(samples) for name, values in one.items()]
        self._columns = [one for one in columns if one.present]
        files = ", ".join(map(str, paths))
        if not self._columns:
            raise UserError(f"{files}: no rows of data")
        self._times = find_times(self._columns, given.timestamp_format)
        self.outcome, predictions = self._outcome_and_predictions(files)
        self.prediction = predictions[0]
        self._rivals = predictions[1:]
        self.task, self._why = (given.task, "") if given.task else guess_task(self.prediction, self.outcome)
        self._beside = [one for one in self._unused() if one.file == self.prediction.file]
        self._predicts = np.array([value is not None for value in self.prediction.values])

    def settings(self) -> Iterator[Setting]:
        made, observed = self._clocks()
        fields = [*self._value_fields(), *self._id(), *self._time_fields(made, observed), *self._companions()]
        yield Setting("task", self.task, self._why)
        yield Setting("fields", tuple(fields))
        pattern = next((one.pattern for one in (made, observed) if one and one.pattern), None)
        if pattern:
            yield Setting("timestamp_format", pattern, "what fits the sample")
        yield from class_settings(TASKS[self.task], self.prediction, self.outcome)
        yield from self._segments([one.value for one in fields])
        windows = suitable_windows(made.seconds if made else None, int(self._predicts.sum()))
        why = "a count of pairs, then lengths of time"
        yield Setting("windows", windows, f"{why} to suit the rate" if made else why)
        delay = self._longest_delay(made, observed) if made and observed else 0.0
        if delay > 7 * DAY:  # `max_delay` should be twice that, and its default is 14 days
            why = f"outcomes in the sample took up to {delay / DAY:.0f} days"
            yield Setting("max_delay", f"{min(ceil(2 * delay / DAY), 3650)}d", why)

    def _outcome_and_predictions(self, files: str) -> tuple[SampledColumn, list[SampledColumn]]:
        given = self._given
        timed = [one.column for one in self._times]
        columns = [one for one in self._columns if one not in timed and one.words[-1:] != ["id"]]
        columns = [one for one in columns if not one.is_called("weight")]
        chosen = [named(self._columns, given.prediction, "prediction")] if given.prediction else []
        others = [one for one in columns if one not in chosen]
        outcome = named(self._columns, given.outcome, "outcome") if given.outcome else None
        outcome = outcome or guess_outcome(others, chosen[0] if chosen else None)
        predictions = chosen or (guess_predictions(columns, outcome) if outcome else [])
        if not outcome or not predictions:
            lacking = "prediction" if outcome else "outcome"
            found = dict.fromkeys(one.name for one in self._columns)
            raise UserError(
                f"{files}: cannot tell which column is the {lacking}. Name it with --{lacking}, or add the file that "
                f"has it. The columns with values are: {', '.join(map(repr, list(found)[:40]))}"
            )
        return outcome, [predictions[0], *(one for one in predictions if one.name != predictions[0].name)]

    def _unused(self) -> list[SampledColumn]:
        used = [self.prediction, self.outcome, *(one.column for one in self._times)]
        inside = (f"{self.prediction.name}.", f"{self.outcome.name}.")
        return [one for one in self._columns if one not in used and not one.name.startswith(inside)]

    def _value_fields(self) -> Iterator[Setting]:
        rivals = ", ".join(one.name for one in self._rivals[:5])
        why = f"a guess; or {rivals}" if rivals else "a guess"
        yield Setting("prediction", self.prediction.name, "" if self._given.prediction else why)
        yield Setting("outcome", self.outcome.name, "" if self._given.outcome else "a guess")

    def _key(self) -> SampledColumn | None:
        """A column that differs for every prediction, and that the outcomes have too."""
        with_outcomes = {folded(one.name) for one in self._columns if one.file == self.outcome.file}
        unique = [one for one in self._beside if folded(one.name) in with_outcomes and self._is_unique(one)]
        ids = [one for one in unique if one.hints_at({"id", "uuid", "key"}) or self.outcome.file != one.file]
        return max(ids, key=lambda one: (one.is_called("id"), one.hints_at({"id"})), default=None)

    def _is_unique(self, column: SampledColumn) -> bool:
        labels = [label for label, predicts in zip(column.labels, self._predicts, strict=True) if predicts]
        return len(set(labels)) >= _UNIQUE_SHARE * len(labels)

    def _rows_are_pairs(self) -> bool:
        """Whether most outcomes are in the same row as their prediction."""
        if self.outcome.file != self.prediction.file:
            return False
        has_outcome = np.array([value is not None for value in self.outcome.values])
        return self.outcome.mostly(has_outcome & self._predicts)

    def _id(self) -> Iterator[Setting]:
        apart = not self._rows_are_pairs()
        key = self._key()
        default = any(one.is_called("id") for one in self._beside)
        if key and (apart or key.is_called("id")):
            yield Setting("id", key.name, "joins a prediction with its outcome")
        elif apart:
            yield Setting("id", ["id"], "no column is unique: name those that identify a prediction", is_on=default)
        elif default:
            yield Setting("id", UNUSED, "the column called id repeats, so it does not identify a prediction")
        elif key:
            yield Setting("id", key.name, "if it never repeats; needed once outcomes come on their own", is_on=False)

    def _clocks(self) -> tuple[Times | None, Times | None]:
        """The times of the prediction and of the outcome."""
        late = {"outcome", "label", "labeled", "labelled", "actual", "observed", "resolved"}
        beside = [one for one in self._times if one.column.file == self.prediction.file]
        made = min(beside, key=lambda one: one.column.hints_at(late), default=None)
        others = [one for one in self._times if one.column.file == self.outcome.file]
        if self.outcome.file == self.prediction.file:
            others = [one for one in others if one is not made and one.column.hints_at(late)]
            if made and not others:
                others = [made]
        for times in filter(None, [made, *others[:1]]):
            check_order(times, self._given.timestamp_format)
        return made, next(iter(others), None)

    def _time_fields(self, made: Times | None, observed: Times | None) -> Iterator[Setting]:
        if made:
            yield Setting("timestamp", made.column.name, "UTC where it names no zone, unless `timezone` is set")
        if observed and not (made and made.column.name == observed.column.name):
            yield Setting("outcome_timestamp", observed.column.name, "when the outcome became known")

    def _companions(self) -> Iterator[Setting]:
        """Columns that would be read by their name alone are spelled out, so that it is no surprise."""
        for one in self._beside:
            if one.is_called("weight") and one.mostly(one.numbers > 0):
                yield Setting("weight", one.name, f"each pair's weight in the metrics; if it is not, write {UNUSED}")
            elif one.is_called("weight"):
                yield Setting("weight", UNUSED, "the column called weight does not hold weights")
        if TASKS[self.task].class_count == "two":
            classes = set(two_classes(self.outcome))
            called = [one for one in self._beside if one.is_called("decision")]
            chosen = next((one for one in [*called, *self._rivals] if set(two_classes(one)) == classes), None)
            if chosen:
                yield Setting("decision", chosen.name, "the class that the model chose; it overrides `threshold`")
            elif called:
                yield Setting("decision", UNUSED, "the column called decision does not hold the classes")

    def _segments(self, taken: list[object]) -> Iterator[Setting]:
        likely = [
            one
            for one in self._beside
            if one.name not in taken and one not in self._rivals
            if 2 <= len(one.counts) <= min(MOST_SEGMENT_VALUES, len(one.present) / 5)
            if not one.is_nested and (one.hints_at(_SEGMENT_HINTS) or not one.is_numeric)
        ]
        likely.sort(key=lambda one: not one.hints_at(_SEGMENT_HINTS))
        if likely:
            yield Setting("segments", [one.name for one in likely[:MOST_SEGMENTS]], "columns with few values")

    def _longest_delay(self, made: Times, observed: Times) -> float:
        key = self._key()
        same = [one for one in self._columns if key and one.is_called(key.name) and one.file == self.outcome.file]
        if not key or not same:
            return 0.0
        stamped = zip(key.labels, made.seconds.tolist(), self._predicts, strict=True)
        when = {label: moment for label, moment, predicts in stamped if label and predicts}
        delays = observed.seconds - [when.get(label or "", np.nan) for label in same[0].labels]
        return float(np.nanmax(delays, initial=0))

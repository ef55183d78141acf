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
from monitor.starter.columns import Sampled
from monitor.starter.halves import guess_outcome, guess_predictions, named
from monitor.starter.tasks import class_settings, guess_task, two_classes
from monitor.starter.times import Times, check_order, find_times, suitable_windows
from monitor.starter.writing import Setting
from monitor.tasks import TASKS

SAMPLE_ROWS = 10_000
MOST_SEGMENTS, MOST_SEGMENT_VALUES = 3, 30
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
        columns = [Sampled(name, values, at) for at, one in enumerate(samples) for name, values in one.items()]
        self._columns = [one for one in columns if one.present]
        if not self._columns:
            raise UserError(f"{', '.join(map(str, paths))}: no rows of data")
        self._times = find_times(self._columns, given.timestamp_format)
        self.outcome, (self.prediction, *self._rivals) = self._halves(", ".join(map(str, paths)))
        self.task, self._why = (given.task, "") if given.task else guess_task(self.prediction, self.outcome)
        self._beside = [one for one in self._unused() if one.file == self.prediction.file]
        self._predicts = np.array([value is not None for value in self.prediction.values])

    def settings(self) -> Iterator[Setting]:
        made, observed = self._clocks()
        fields = [*self._half_fields(), *self._id(), *self._time_fields(made, observed), *self._companions()]
        yield Setting("task", self.task, self._why)
        yield Setting("fields", tuple(fields))
        if pattern := next((one.pattern for one in (made, observed) if one and one.pattern), None):
            yield Setting("timestamp_format", pattern, "what fits the sample")
        yield from class_settings(TASKS[self.task], self.prediction, self.outcome)
        yield from self._segments([one.value for one in fields])
        windows = suitable_windows(made.seconds if made else None, int(self._predicts.sum()))
        yield Setting("windows", windows, "a count of pairs, then lengths of time" + " to suit the rate" * bool(made))
        if made and observed and (delay := self._longest_delay(made, observed)) > 7 * DAY:
            why = f"outcomes in the sample took up to {delay / DAY:.0f} days"
            yield Setting("max_delay", f"{min(ceil(2 * delay / DAY), 3650)}d", why)

    def _halves(self, files: str) -> tuple[Sampled, list[Sampled]]:
        given, timed = self._given, [one.column for one in self._times]
        columns = [one for one in self._columns if one not in timed and one.words[-1:] != ["id"]]
        columns = [one for one in columns if not one.is_called("weight")]
        chosen = [named(self._columns, given.prediction, "prediction")] if given.prediction else []
        others = [one for one in columns if one not in chosen]
        outcome = named(self._columns, given.outcome, "outcome") if given.outcome else None
        outcome = outcome or guess_outcome(others, chosen[0] if chosen else None)
        predictions = chosen or (guess_predictions(columns, outcome) if outcome else [])
        if not outcome or not predictions:
            half, found = "prediction" if outcome else "outcome", dict.fromkeys(one.name for one in self._columns)
            raise UserError(
                f"{files}: cannot tell which column is the {half}. Name it with --{half}, or add the file that has "
                f"it. The columns with values are: {', '.join(map(repr, list(found)[:40]))}"
            )
        return outcome, [predictions[0], *(one for one in predictions if one.name != predictions[0].name)]

    def _unused(self) -> list[Sampled]:
        used = [self.prediction, self.outcome, *(one.column for one in self._times)]
        inside = (f"{self.prediction.name}.", f"{self.outcome.name}.")
        return [one for one in self._columns if one not in used and not one.name.startswith(inside)]

    def _half_fields(self) -> Iterator[Setting]:
        rivals = ", ".join(one.name for one in self._rivals[:5])
        why = "" if self._given.prediction else f"a guess; or {rivals}" if rivals else "a guess"
        yield Setting("prediction", self.prediction.name, why)
        yield Setting("outcome", self.outcome.name, "" if self._given.outcome else "a guess")

    def _key(self) -> Sampled | None:
        """A column that differs for every prediction, and that the outcomes have too."""
        with_outcomes = {folded(one.name) for one in self._columns if one.file == self.outcome.file}
        unique = [one for one in self._beside if folded(one.name) in with_outcomes and self._is_unique(one)]
        ids = [one for one in unique if one.hints_at({"id", "uuid", "key"}) or self.outcome.file != one.file]
        return max(ids, key=lambda one: (one.is_called("id"), one.hints_at({"id"})), default=None)

    def _is_unique(self, column: Sampled) -> bool:
        labels = [label for label, predicts in zip(column.labels, self._predicts, strict=True) if predicts]
        return len(set(labels)) >= 0.98 * len(labels)

    def _id(self) -> Iterator[Setting]:
        apart = self.outcome.file != self.prediction.file or not self.outcome.mostly(
            [
                value is not None and predicts
                for value, predicts in zip(self.outcome.values, self._predicts, strict=True)
            ]
        )
        key, default = self._key(), any(one.is_called("id") for one in self._beside)
        if key and (apart or key.is_called("id")):
            yield Setting("id", key.name, "joins a prediction with its outcome")
        elif apart:
            yield Setting("id", ["id"], "no column is unique: name those that identify a prediction", is_on=default)
        elif default:
            yield Setting("id", UNUSED, "the column called id repeats, so it does not identify a prediction")
        elif key:
            yield Setting("id", key.name, "if it never repeats; needed once outcomes come on their own", is_on=False)

    def _clocks(self) -> tuple[Times | None, Times | None]:
        """Those of the prediction and of the outcome."""
        late = {"outcome", "label", "labeled", "labelled", "actual", "observed", "resolved"}
        beside = [one for one in self._times if one.column.file == self.prediction.file]
        made = min(beside, key=lambda one: one.column.hints_at(late), default=None)
        others = [one for one in self._times if one.column.file == self.outcome.file]
        if self.outcome.file == self.prediction.file:
            others = [one for one in others if one is not made and one.column.hints_at(late)] or [made] * bool(made)  # type: ignore[list-item]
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
            if chosen := next((one for one in [*called, *self._rivals] if set(two_classes(one)) == classes), None):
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

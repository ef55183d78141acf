"""Judges a model's predictions and features as they are made: all together, and in each segment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Column, Floats, Mask, Rows, column, length, padded, take
from monitor.decode.features import CATEGORY, feature_column
from monitor.detect.breaches import FEATURE_BROKEN, PREDICTIONS_BROKEN, BreachList, where
from monitor.detect.groups import Groups
from monitor.detect.inputs.ranges import Range
from monitor.detect.inputs.runs import Grouped, Runs, RunTurn
from monitor.detect.periods import MATURE_DAYS, split_into_periods
from monitor.store.detection import Breach, InputState
from monitor.tasks import Task
from monitor.windows.segments import NameFinder, Segment

STUCK = "stuck"
MISSING = "missing"
FAR = "far"

# A limit is at least this many times the longest healthy run. A feature's is higher, since one that follows the
# calendar, such as the weekday, has runs as long as the traffic is heavy.
TIMES_LONGEST = 2.0
TIMES_LONGEST_FEATURE = 8.0

# Nothing is judged before a whole day with its night has been seen, or else this many rows.
FEWEST_DAYS = 2
FEWEST_ROWS = 1000

# A run counts however quickly it came once it has this many rows, and this share of a day's.
BURST_ROWS = 100
BURST_SHARE = 0.01


class Check(NamedTuple):
    symptom: str
    feature: str  # empty for the predictions

    @property
    def key(self) -> str:
        return f"{self.symptom} {self.feature}"


class InputDetector:
    def __init__(self, task: Task, state: InputState) -> None:
        self._task = task
        self._state = state
        self.groups = Groups(task.model, state.groups)
        self.breaches = BreachList(state.breaches, task.model)
        self._range = Range(state.range)
        self._checks = [Check(STUCK, ""), Check(FAR, "")] if task.has_predictions else []
        self._checks += [Check(symptom, name) for name in task.model.features for symptom in (STUCK, MISSING)]
        self._runs: dict[str, dict[Check, Runs]] = {}
        for slicing in self.groups.slicings:
            stored = state.runs.setdefault(slicing, {})
            count = self.groups.size(slicing)
            self._runs[slicing] = {check: Runs(stored.setdefault(check.key, {}), count) for check in self._checks}

    @property
    def is_judging(self) -> bool:
        return self._state.days >= FEWEST_DAYS or self._state.periods.start >= FEWEST_ROWS

    def add(self, predictions: Rows, find_names: NameFinder) -> None:
        """Predictions have an ascending `time`."""
        for period in split_into_periods(self._state.periods, predictions["time"], self._end_period):
            self._judge(take(predictions, period), find_names)

    def accept_present(self, now: float) -> None:
        """Ends every breach. A column that is stuck or missing may stay so, and the range is learned again."""
        for check in self._checks:
            of_slicings = [by_check[check] for by_check in self._runs.values()]
            if any(runs.open_groups for runs in of_slicings):
                for runs in of_slicings:
                    runs.accept_present()
        self._range.forget()
        self.breaches.close(now)

    def _judge(self, rows: Rows, find_names: NameFinder) -> None:
        state = self._state
        values = {"": _as_numbers(rows["prediction"])} if self._task.has_predictions else {}
        values |= {name: column(rows, feature_column(name)) for name in self._task.model.features}
        is_young = state.days < MATURE_DAYS
        signal = self._task.signal(rows)
        is_far = np.zeros(length(rows), bool) if signal is None else self._range.add(signal, is_young)
        burst = max(BURST_ROWS, BURST_SHARE * state.day_rows)

        turns = []
        for slicing, group in self.groups.assign(rows, state.periods.position, find_names).items():
            grouped = Grouped(group, rows["time"], burst)
            for check, has_symptom in self._symptoms(slicing, grouped, values, is_far):
                for turn in self._runs[slicing][check].add(grouped, has_symptom):
                    turns.append((turn.row, self.groups.segment(slicing, turn.group), check, turn))
        for row, segment, check, turn in sorted(turns, key=lambda one: one[0]):
            value = signal if check.symptom == FAR and signal is not None else values[check.feature]
            self._record(segment, check, turn, float(rows["time"][row]), float(value[row]))

    def _symptoms(self, slicing: str, rows: Grouped, values: Rows, is_far: Mask) -> Iterator[tuple[Check, Mask]]:
        """Which rows have each symptom, in the order of their groups."""
        if self._task.has_predictions:
            yield Check(FAR, ""), rows.ordered(is_far) if is_far.any() else is_far
        last_values = self._state.last_values.setdefault(slicing, {})
        for feature in values:
            own = rows.ordered(values[feature])
            before = padded(last_values.get(feature, np.zeros(0)), (self.groups.size(slicing),), np.nan)
            is_same = np.append(False, own[1:] == own[:-1])
            is_same[rows.first] = own[rows.first] == before[rows.present]
            before[rows.present] = own[rows.last]
            last_values[feature] = before
            yield Check(STUCK, feature), is_same
            if feature:
                yield Check(MISSING, feature), np.isnan(own)

    def _record(self, segment: Segment, check: Check, turn: RunTurn, at: float, value: float) -> None:
        if not check.feature:
            self._range.taint()
        if not turn.length:
            self.breaches.close(at, segment, symptom=check.symptom, feature=check.feature)
            return
        places = {(segment.field, segment.value), ("", "")}
        if any(one.feature == check.feature and (one.field, one.segment) in places for one in self.breaches.open):
            return  # the column's fault has been told already
        text = self._describe(check, where(segment), turn.length + (check.symptom == STUCK), value)
        breach = Breach(
            alert=FEATURE_BROKEN if check.feature else PREDICTIONS_BROKEN,
            field=segment.field,
            segment=segment.value,
            feature=check.feature,
            symptom=check.symptom,
            onset=turn.began,
            opened_at=at,
            text=text,
            samples=turn.length,
        )
        self.breaches.add(breach)

    def _describe(self, check: Check, place: str, rows: int, value: float) -> str:
        latest = f"the last {rows:,} {self._task.nouns.prediction}s"
        if check.symptom == MISSING:
            return f"feature {check.feature}{place} has been missing from {latest}"
        if check.symptom == FAR:
            low, high = self._range.usual
            return (
                f"{latest}{place} are far out of range: "
                f"the latest is {value:.4g}, where {low:.4g} to {high:.4g} is usual"
            )
        is_number = abs(value) < CATEGORY and (check.feature or self._task.distribution == "numbers")
        shown = f"{value:.4g}" if is_number else "the same"
        if check.feature:
            return f"feature {check.feature}{place} has been {shown} in {latest}"
        return f"{latest}{place} have all been {shown}"

    def _end_period(self, ends_day: bool, gap: float) -> None:
        state = self._state
        periods = state.periods
        if ends_day:
            state.days += 1
            state.day_rows = periods.position - periods.day_start
            self._release_silent(periods.time, gap)
            self._range.end_day()
            if any(breach.alert == PREDICTIONS_BROKEN for breach in self.breaches.open):
                self._range.taint()
        self._rearm_hidden()
        if state.days >= FEWEST_DAYS or periods.position >= FEWEST_ROWS:
            for by_check in self._runs.values():
                for check, runs in by_check.items():
                    runs.set_limits(TIMES_LONGEST_FEATURE if check.feature else TIMES_LONGEST, state.days < MATURE_DAYS)

    def _rearm_hidden(self) -> None:
        """A run goes unrecorded while its column has another breach. It may outlast that, so it gets another turn."""
        recorded = {(breach.field, breach.segment, breach.symptom, breach.feature) for breach in self.breaches.open}
        for slicing, by_check in self._runs.items():
            for check, runs in by_check.items():
                for group in runs.open_groups:
                    if (*self.groups.segment(slicing, group), *check) not in recorded:
                        runs.end_breach(group)

    def _release_silent(self, now: float, gap: float) -> None:
        for slicing, group in self.groups.silent(now, gap):
            self.breaches.close(now, self.groups.segment(slicing, group))
            for runs in self._runs[slicing].values():
                runs.end_breach(group)
        for slicing, group in self.groups.drop_gone(now):
            for runs in self._runs[slicing].values():
                runs.forget(group)


def _as_numbers(predictions: Column) -> Floats:
    """Numbers that are equal where the predictions are: a list or a mask becomes its hash."""
    if predictions.dtype != object:
        return predictions
    return np.fromiter((xxh3_64_intdigest(one or b"") >> 11 for one in predictions.tolist()), float, len(predictions))

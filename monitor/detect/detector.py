"""One model's detector: predictions and pairs in, breaches out."""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial

import numpy as np

from monitor.columns import Column, Floats, Rows, length, take
from monitor.config.values import DAY
from monitor.detect.breaches import BreachList, trimmed
from monitor.detect.clock import (
    LATE,
    LEAP,
    LEAP_PAUSE,
    count_amended_backfill,
    count_corrections,
    is_keeping_up,
    is_present,
    on_time,
)
from monitor.detect.cohorts.detector import CohortDetector, has_cohorts, restarted_if_edited
from monitor.detect.comparison.detector import ComparisonDetector
from monitor.detect.findings import Findings
from monitor.detect.inputs.detector import InputDetector
from monitor.detect.loss.detector import LossDetector
from monitor.store.detection import Breach, ClockState, ComparisonState, DetectorState, LossState
from monitor.tasks import Task
from monitor.windows.segments import NameFinder


class Detector:
    """It changes `state` in place. Give it a step's predictions before that step's pairs."""

    def __init__(self, task: Task, state: DetectorState, default_outcome: Column | None = None) -> None:
        self._task = task
        self._default_outcome = default_outcome
        self._state = state
        if state.loss.sign != task.loss_sign:
            _turn_around(state, task.loss_sign)
        self._inputs = InputDetector(task, state.inputs)
        self._loss = LossDetector(task, state.loss)
        self._comparison = ComparisonDetector(task, state.comparison)
        state.cohorts = restarted_if_edited(task.model, state.cohorts)
        self.cohorts = None
        if default_outcome is not None and has_cohorts(task):
            self.cohorts = CohortDetector(task, default_outcome, state.cohorts)

    @property
    def changes(self) -> int:
        """How often a breach has opened or closed since this object was made."""
        of_cohorts = self.cohorts.breaches.changes if self.cohorts else 0
        return of_cohorts + sum(breaches.changes for breaches, _ in self._breaches())

    @property
    def judged(self) -> int:
        return self._state.prediction_clock.judged + self._state.pair_clock.judged

    @property
    def late(self) -> int:
        """The rows that it would take a `relearned` detector to judge."""
        return self._state.prediction_clock.late + self._state.pair_clock.late

    @property
    def corrected_share(self) -> float:
        """The weight of the corrections that the comparisons lack, as a share of the pairs that they have read."""
        comparison = self._state.comparison
        compared = max((trial.periods.position for trial in comparison.trials.values()), default=0)
        return comparison.corrected / compared if compared else 0.0

    @property
    def days(self) -> int:
        return self._state.inputs.days

    def state(self) -> DetectorState:
        self._inputs.groups.save()
        self._loss.groups.save()
        return self._state

    def time_of_predictions(self, predictions: Rows) -> Floats:
        return predictions["arrival" if self._task.model.window_by == "arrival" else "prediction_time"]

    def time_of_pairs(self, pairs: Rows) -> Floats:
        """When both the prediction and the outcome had happened."""
        if self._task.model.window_by == "arrival":
            return pairs["arrival"]
        return np.maximum(pairs["prediction_time"], pairs["outcome_time"])

    def add_predictions(self, predictions: Rows, find_names: NameFinder) -> None:
        if length(predictions):
            timely = on_time(self._state.prediction_clock, predictions, self.time_of_predictions(predictions))
            self._inputs.add(timely, find_names)

    def add_pairs(self, pairs: Rows, find_names: NameFinder) -> None:
        timely = on_time(self._state.pair_clock, pairs, self.time_of_pairs(pairs)) if length(pairs) else {}
        if length(timely):
            self._loss.add(timely, self._inputs.breaches.watched, find_names)
            self._comparison.add(timely, find_names)

    def add_corrections(self, corrected: Rows) -> None:
        """A pair is judged by its first outcome, so this only counts how much of what was learned is out of date."""
        if not length(corrected):
            return
        state = self._state
        # In a backfill, the first outcome may be a default which stood for only a moment.
        most_lag = LEAP if self._task.model.settle else LATE
        backfilled = take(corrected, corrected["arrival"] - self.time_of_pairs(corrected) > most_lag)
        if length(backfilled):
            count_amended_backfill(state.pair_clock, length(backfilled), self._loss.weight_of(backfilled))
            state.pair_clock.backfilled_at = max(state.pair_clock.backfilled_at, float(backfilled["arrival"].max()))
        weight = self._loss.weight_of(corrected)
        count_corrections(state.pair_clock, weight)
        state.comparison.corrected += weight

    def compare_again(self, pairs: Iterable[Rows], find_names: NameFinder) -> None:
        """Starts the comparisons afresh on these pairs, which are in the order of their time."""
        state = self._state
        closed = self._comparison.breaches.closed
        state.comparison = ComparisonState()
        self._comparison = ComparisonDetector(self._task, state.comparison)
        reset_at = state.pair_clock.reset_at
        accept_present = partial(self._comparison.accept_present, reset_at or 0.0)
        start = math.inf
        for rows in filter(length, _with_pause(pairs, self.time_of_pairs, reset_at, accept_present)):
            times = self.time_of_pairs(rows)
            start = min(start, times[0])
            self._comparison.add(rows | {"time": times}, find_names)
        state.earlier = trimmed(state.earlier + [one for one in closed if one.opened_at < start])

    def accept_present(self, now: float) -> None:
        """For a reset of the baseline: ends every breach, and judges what follows against the present level."""
        self._accept_predictions()
        self._accept_pairs()
        if self.cohorts:
            self.cohorts.accept_present(now)

    def relearned(
        self,
        predictions: Iterable[Rows],
        pairs: Iterable[Rows],
        find_names: NameFinder,
        expired_until: float,
        now: float,
    ) -> "Detector":
        """A new detector that has read these rows, which are in the order of their time, and had the last reset."""
        earlier = [one for one in self._closed() if one.opened_at < expired_until]
        state = DetectorState(earlier=trimmed(earlier), cohorts=self._state.cohorts)  # their counts have no order
        new = Detector(self._task, state, self._default_outcome)
        reset_at = self._state.prediction_clock.reset_at
        for rows in _with_pause(predictions, self.time_of_predictions, reset_at, new._accept_predictions):
            new.add_predictions(rows, find_names)
        for rows in _with_pause(pairs, self.time_of_pairs, self._state.pair_clock.reset_at, new._accept_pairs):
            new.add_pairs(rows, find_names)
        # Halfway through a backfill's outcomes, the rest are still defaults, which may look like a fault.
        if now - self._state.pair_clock.backfilled_at < DAY:
            state.pair_clock.quiet_until = now + LEAP_PAUSE
        return new

    def findings(self, now: float) -> Findings:
        state = self._state
        breaches = self._closed()
        current = []
        for some, clock in self._breaches():
            still_open = [copy(breach) for breach in some.open]  # other threads read these
            breaches += still_open
            current += still_open if is_present(clock, now, self._task.model.max_delay) else []
        if self.cohorts:
            self.cohorts.judge(now)
            current += map(copy, self.cohorts.current(now))
        return Findings(
            breaches=[*breaches, *map(copy, state.cohorts.breaches)],
            current=current,
            judges_pairs=self._loss.is_judging and is_keeping_up(state.pair_clock),
            judges_inputs=self._inputs.is_judging and is_keeping_up(state.prediction_clock),
            judges_cohorts=state.cohorts.is_judging,
            is_mature=self._loss.is_mature,
            pairs=state.pair_clock.judged,
            segments=self._loss.judged_segments,
            estimates=self._comparison.read(),
            run=self._comparison.run() if is_present(state.pair_clock, now, self._task.model.max_delay) else None,
        )

    def _closed(self) -> list[Breach]:
        return self._state.earlier + [breach for some, _ in self._breaches() for breach in some.closed]

    def _breaches(self) -> list[tuple[BreachList, ClockState]]:
        return [
            (self._inputs.breaches, self._state.prediction_clock),
            (self._loss.breaches, self._state.pair_clock),
            (self._comparison.breaches, self._state.pair_clock),
        ]

    def _accept_predictions(self) -> None:
        clock = self._state.prediction_clock
        clock.reset_at = clock.time
        self._inputs.accept_present(clock.time)

    def _accept_pairs(self) -> None:
        clock = self._state.pair_clock
        clock.reset_at = clock.time
        self._comparison.accept_present(clock.time)
        self._loss.accept_present(clock.time, old_model_until=self._state.prediction_clock.reset_at or -np.inf)


def _turn_around(state: DetectorState, sign: int) -> None:
    """What was good is now bad. Judging starts again, from the stored pairs if enough of them are left."""
    breaches = [*state.loss.breaches, *state.comparison.breaches]
    for breach in breaches:
        breach.closed_at = breach.closed_at or state.pair_clock.time
    state.earlier = trimmed([*state.earlier, *breaches])
    state.loss = LossState(sign=sign)
    state.comparison = ComparisonState()
    state.pair_clock.late += state.pair_clock.judged


def _with_pause(
    ordered: Iterable[Rows], time_of: Callable[[Rows], Floats], moment: float | None, pause: Callable[[], None]
) -> Iterator[Rows]:
    """The same rows. If there is a `moment`, `pause` is called once all those up to it have been taken."""
    for rows in ordered:
        times = time_of(rows)
        if moment is not None and times[-1] > moment:
            yield take(rows, times <= moment)
            pause()
            rows = take(rows, times > moment)
            moment = None
        yield rows
    if moment is not None:
        pause()

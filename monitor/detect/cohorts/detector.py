"""Counts cohorts and their misses, and turns the counts into breaches.

The breaches are a function of the counts alone. A row from a time that has been judged makes it judge again from there,
so the order in which rows come does not matter.
"""

import math

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, concat, length, run_starts, take
from monitor.config import ModelConfig
from monitor.config.values import DAY, HOUR
from monitor.decode.batch import is_censored
from monitor.detect.breaches import COHORTS_WORSE, BreachList
from monitor.detect.clock import LATE, LEAP_PAUSE
from monitor.detect.cohorts.triangle import EVIDENCE, MARGIN, REFERENCE_DAYS, WEEK, Stretch, Triangle
from monitor.fingerprint import fingerprint
from monitor.store.detection import Breach, CohortState
from monitor.tasks import Task

SHORTEST_SETTLE = 2 * DAY  # under a shorter one, the pairs themselves come soon enough
KEPT_DAYS = 400  # beyond those that judging a day takes
LONGEST_BACKFILL = HOUR  # old outcomes that keep coming for longer are how this model's always come

# Of stretches, in days. The oldest cohort of a short one has most of its misses, so one day more or less matters.
LENGTHS = (2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 23, 32, 45, 64, 90, 128, 180, 256, 365)

LEAST_RISK = 0.001  # of a prediction, so that those of exactly 0 count too
FEWEST_TO_CLOSE = 20  # expected misses: a doubling then looks healthy once in about 200 tests


def has_cohorts(task: Task) -> bool:
    """Not where outcomes add up, as clicks do: none of them is worse than silence."""
    model = task.model
    if task.combine_outcomes:
        return False
    return model.default_outcome is not None and (model.settle or 0) >= SHORTEST_SETTLE


class CohortDetector:
    """For a model that `has_cohorts`. It changes `state` in place."""

    def __init__(self, task: Task, default: Column, state: CohortState) -> None:
        self._task = task
        self.default = default
        self._state = state
        self._ages = int((task.model.settle or 0) // DAY)
        self._lengths = sorted({min(days, self._ages) for days in LENGTHS})
        self._reach = REFERENCE_DAYS + 3 * self._ages  # back from the onset of a breach, or from a day without one
        self.breaches = BreachList(state.breaches, task.model)

    def add(self, predictions: Rows, early: Rows) -> None:
        """`early` are the pairs that would have formed without `settle`, with the time of their outcome."""
        state = self._state
        predictions = take(predictions, ~is_censored(predictions))
        if length(predictions):
            day = (predictions["prediction_time"] // DAY).astype(np.int64)
            new = {"day": day, "count": np.ones(len(day)), "risk": self._risks(predictions)}
            state.cohorts = _summed(state.cohorts, take(new, day >= state.kept_from), "day")
            self._note_change((day.min() + 1) * DAY, predictions["arrival"][-1])
        misses = take(early, self._is_miss(early)) if length(early) else {}
        if length(misses):
            seen = misses["arrival" if self._task.model.window_by == "arrival" else "outcome_time"]
            hour = (np.maximum(seen, misses["prediction_time"]) // HOUR).astype(np.int64)
            day = (misses["prediction_time"] // DAY).astype(np.int64)
            new = {"day": day, "hour": hour, "count": np.ones(len(day))}
            new = take(new, (hour // 24 - day <= self._ages) & (day >= state.kept_from))
            state.misses = _summed(state.misses, new, "hour", "day")
            self._note_change(hour.min() * HOUR, misses["arrival"][-1])

    def judge(self, now: float) -> None:
        """Brings the breaches up to the last whole hour."""
        state = self._state
        until = now // HOUR * HOUR
        if state.judged_until >= until or not (length(state.misses) and length(state.cohorts)):
            return
        before = [(one.opened_at, one.closed_at) for one in state.breaches]
        paged = self.breaches.open if state.has_paged else []
        start = max(state.judged_until // DAY, state.kept_from + self._reach, state.reset_at // DAY + 1)
        self._rewind(start * DAY)
        misses = take(state.misses, state.misses["hour"] * HOUR < until)
        days = np.unique(misses["hour"] // 24)
        for day in days[days >= start].tolist():
            self._judge_day(day, misses, is_over=(day + 1) * DAY <= until)
        state.judged_until = until

        # Late outcomes may show that it could have opened sooner. The incident keeps the id under which it has paged.
        if not self.breaches.open:
            state.has_paged = False
            state.found_at = None
        elif paged and paged[0].closed_at is None:
            state.breaches[-1] = paged[0]
        self.breaches.changes += before != [(one.opened_at, one.closed_at) for one in state.breaches]
        self._drop_before(int(until // DAY) - KEPT_DAYS - self._reach)

    def current(self, now: float) -> list[Breach]:
        """The open breach, unless a backfill is under way or its latest miss is long past."""
        state = self._state
        if not self.breaches.open:
            return []
        state.found_at = state.found_at or now
        is_backfill_over = now - state.backfilled_at >= LEAP_PAUSE or now - state.found_at >= LONGEST_BACKFILL
        latest = state.misses["hour"].max(initial=0) * HOUR
        state.has_paged |= bool(is_backfill_over and now - latest <= self._task.model.max_delay)
        return self.breaches.open if state.has_paged else []

    def accept_present(self, now: float) -> None:
        """Ends an open breach. The cohorts after it are then the only healthy ones."""
        if self.breaches.open:
            self.breaches.close(now)
            self._state.reset_at = now
            self._state.is_judging = False

    def _risks(self, predictions: Rows) -> Floats:
        """The chance of a miss that each probability claims. Without probabilities, all are alike."""
        if self._task.worst_loss is None or not self._task.signal_predicts_outcome:
            return np.ones(length(predictions))
        chance = np.abs(self._task.signal(predictions) - self.default)
        return np.where(chance < 0.5, np.maximum(chance, LEAST_RISK), 0)

    def _is_miss(self, pairs: Rows) -> Mask:
        if_silent = self._task.loss(pairs | {"outcome": self.default.repeat(length(pairs))})
        return (self._task.loss(pairs) > if_silent) & ~is_censored(pairs)

    def _note_change(self, moment: float, arrival: float) -> None:
        state = self._state
        state.judged_until = min(state.judged_until, float(moment))
        if arrival - moment > LATE:
            state.backfilled_at = float(arrival)

    def _rewind(self, moment: float) -> None:
        """Takes back what was found after this moment."""
        breaches = self._state.breaches
        breaches[:] = [one for one in breaches if one.opened_at <= moment]
        for breach in breaches[-1:]:
            if breach.closed_at is not None and breach.closed_at > moment:
                breach.closed_at = None

    def _judge_day(self, day: int, misses: Rows, is_over: bool) -> None:
        still_open = self.breaches.open
        first = int(min([day, *(one.onset // DAY for one in still_open)])) - self._reach
        is_healthy = self._healthy(np.arange(first, day + 1), misses)
        triangle = Triangle(self._state.cohorts, misses, first, is_healthy, self._ages)
        stretches = list(filter(None, map(triangle.stretch, self._lengths)))
        self._state.is_judging = bool(stretches)
        if not still_open:
            # The cohorts of a breach that has ended are no news.
            self._open_if_worse(day, [one for one in stretches if is_healthy[-1 - one.days :].all()], triangle, misses)
        elif is_over and _is_mended(day, stretches, triangle, still_open[0]):
            still_open[0].closed_at = (day + 1.0) * DAY

    def _healthy(self, days: Ints, misses: Rows) -> Mask:
        """Not the cohorts of a breach, nor those before the first miss: outcomes may not have been sent back then."""
        state = self._state
        is_healthy: Mask = days > max(misses["hour"][0] // 24, state.reset_at // DAY)
        for breach in state.breaches:
            is_healthy &= (days * DAY < breach.onset) | (days * DAY >= (breach.closed_at or math.inf))
        return is_healthy

    def _open_if_worse(self, day: int, stretches: list[Stretch], triangle: Triangle, misses: Rows) -> None:
        """At the end of the first hour by which a stretch had too many misses."""
        stretches = [one for one in stretches if one.evidence(triangle.misses(one.days)) >= EVIDENCE]
        today = take(misses, (misses["hour"] // 24 == day) & (misses["day"] < day))
        for hour in np.unique(today["hour"]).tolist() if stretches else ():
            later = take(today, today["hour"] > hour)
            counts = [
                triangle.misses(one.days) - later["count"][later["day"] >= day - one.days].sum() for one in stretches
            ]
            stretch, count = max(zip(stretches, counts, strict=True), key=lambda one: one[0].evidence(one[1]))
            if stretch.evidence(count) >= EVIDENCE:
                noun = self._task.nouns.prediction
                self._state.breaches.append(_breach(day, stretch, float(count), (hour + 1.0) * HOUR, noun))
                return

    def _drop_before(self, day: int) -> None:
        state = self._state
        state.kept_from = max(state.kept_from, day)
        state.cohorts = take(state.cohorts, state.cohorts["day"] >= day)
        state.misses = take(state.misses, state.misses["day"] >= day)


def restarted_if_edited(model: ModelConfig, state: CohortState) -> CohortState:
    """Counts mean something else after an edit of these settings. Past breaches stay."""
    setting = fingerprint(model.settle, model.default_outcome, model.window_by == "arrival")
    if state.setting == setting:
        return state
    if not state.breaches:
        return CohortState(setting)
    BreachList(state.breaches, model).close(state.judged_until)
    return CohortState(setting, breaches=state.breaches, reset_at=max(one.closed_at or 0 for one in state.breaches))


def _is_mended(day: int, stretches: list[Stretch], triangle: Triangle, breach: Breach) -> bool:
    """It takes a week, since the outcomes of the last few days may still be on their way."""
    telling = [one for one in stretches if one.days >= WEEK and one.expected >= FEWEST_TO_CLOSE] or stretches[-1:]
    days_open = day + 1 - breach.opened_at / DAY
    new = [one for one in telling if max(one.days, WEEK) <= days_open]
    return any(triangle.misses(one.days) <= MARGIN * one.expected for one in new)


def _breach(day: int, stretch: Stretch, misses: float, at: float, noun: str) -> Breach:
    onset = day - stretch.days
    text = (
        f"{misses:,.0f} of the {stretch.predictions:,.0f} {noun}s since {np.datetime64(onset, 'D')} "
        f"have turned out wrong so far, where {stretch.expected:,.0f} is usual at that age"
    )
    return Breach(
        alert=COHORTS_WORSE,
        onset=float(onset * DAY),
        opened_at=at,
        text=text,
        value=misses,
        baseline=stretch.expected,
        samples=stretch.predictions,
    )


def _summed(table: Rows, new: Rows, *keys: str) -> Rows:
    """Both together, with one row for each key, in their order."""
    if not length(new):
        return table
    rows = concat([table, new])
    rows = take(rows, np.lexsort([rows[key] for key in reversed(keys)]))
    starts = run_starts(*(rows[key] for key in keys))
    return {name: values[starts] if name in keys else np.add.reduceat(values, starts) for name, values in rows.items()}

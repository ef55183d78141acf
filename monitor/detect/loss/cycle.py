"""Takes the daily and the weekly cycle out of the scores."""

from datetime import UTC, datetime, tzinfo

import numpy as np

from monitor.columns import Floats, run_starts
from monitor.config.values import HOUR
from monitor.detect.loss.history import HealthySums, added, exact
from monitor.store.detection import CycleState

WEEK_HOURS = 7 * 24

# An hour's effect is shrunk towards none, as if there were also this many pairs, and this many days, without it.
PRIOR_PAIRS = 30
PRIOR_DAYS = 3


class Cycle:
    def __init__(self, state: CycleState, zone: tzinfo | None) -> None:
        self._state = state
        self._zone = zone or UTC
        self._history = HealthySums(state.history)
        self._effects = self._learn()

    def remove(self, scores: list[Floats], made_at: Floats) -> list[Floats]:
        """The scores, less what is usual at the hour of the week in which each prediction was made."""
        hours = ((made_at + self._state.utc_offset) * (1 / HOUR)).astype(np.int64)
        starts = run_starts(hours)  # neighbours mostly share their hour, so each run of them is handled as one
        lengths = np.diff(starts, append=len(hours))
        hours = hours[starts] % WEEK_HOURS
        scores = [exact(score) for score in scores]
        totals = [np.bincount(hours, np.add.reduceat(score, starts), WEEK_HOURS) for score in scores]
        sums = {"pairs": np.bincount(hours, lengths, WEEK_HOURS)[None], "totals": np.stack(totals, axis=1)[None]}
        self._state.period = added(self._state.period, sums)
        if self._effects is None:
            return scores
        return [score - effects[hours].repeat(lengths) for score, effects in zip(scores, self._effects, strict=True)]

    def end_period(self, start: int, end: int, now: float, is_healthy: bool) -> None:
        period = self._state.period
        if is_healthy and period:
            self._history.append(start, end, period | {"days": (period["pairs"] > 0) * 1.0})
        self._state.period = {}
        self._effects = self._learn()
        offset = datetime.fromtimestamp(now, self._zone).utcoffset()
        self._state.utc_offset = offset.total_seconds() if offset else 0.0

    def forget(self, since: float) -> None:
        self._history.forget(slice(None), since)

    def _learn(self) -> Floats | None:
        """By score and hour of the week: the effect of the hour of the day, and what that weekday adds to it."""
        history = self._history.total()
        if not history:
            return None
        pairs, days, totals = (history[name].reshape(7, 24, -1) for name in ("pairs", "days", "totals"))
        totals = totals - pairs * totals.sum((0, 1)) / max(pairs.sum(), 1)
        daily = _shrunk(totals.sum(0), pairs.sum(0), days.sum(0))
        weekly = _shrunk(totals - pairs * daily, pairs, days)
        return exact((daily + weekly).reshape(WEEK_HOURS, -1).T.copy())


def _shrunk(totals: Floats, pairs: Floats, days: Floats) -> Floats:
    return totals / (pairs + PRIOR_PAIRS) * days / (days + PRIOR_DAYS)

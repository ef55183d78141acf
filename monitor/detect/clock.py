"""Keeps the time of a stream of rows from running backwards."""

import numpy as np

from monitor.columns import Floats, Rows, length, take
from monitor.config.values import DAY, HOUR, MINUTE
from monitor.store.detection import ClockState

# A row this far behind the latest is history, not news. Less would lose part of a nightly batch that comes unsorted.
LATE = 2 * DAY

# A backfill is under way while the rows' time keeps gaining this much on their arrival, until it pauses for so long.
LEAP = HOUR
LEAP_PAUSE = 5 * MINUTE


def on_time(state: ClockState, rows: Rows, times: Floats) -> Rows:
    """The rows that are not late, each with the latest `time` so far. The others are counted."""
    latest = np.maximum.accumulate(np.maximum(times, state.time))
    timely = take(rows | {"time": latest}, times >= latest - LATE)
    if length(timely) < len(times):
        state.late += len(times) - length(timely)
        state.late_arrival = float(rows["arrival"][-1])
    if length(timely):
        arrival = float(timely["arrival"][-1])
        if not arrival - latest[-1] > state.arrival - state.time - LEAP:  # also for the first rows, where it is NaN
            state.leapt_at = arrival
        state.judged += length(timely)
        state.time = float(latest[-1])
        state.arrival = arrival
    return timely


def is_present(state: ClockState, now: float, max_delay: float) -> bool:
    """Whether the latest rows tell of the present, so that a breach in them is worth a page.

    Old rows do if they are within `max_delay` and no backfill is under way: some outcomes always come days late.
    """
    lag = state.arrival - state.time
    return lag <= LATE or (lag <= max_delay and now - state.leapt_at >= LEAP_PAUSE)


def is_keeping_up(state: ClockState) -> bool:
    """False once only late rows have come for a day."""
    return state.arrival >= state.late_arrival - DAY

"""Keeps the time of a stream of rows from running backwards."""

import numpy as np

from monitor.columns import Floats, Rows, length, take
from monitor.config.values import DAY, HOUR, MINUTE
from monitor.store.detection import ArrivalDay, ClockState

# A row this far behind the latest is history, not news. Less would lose part of a nightly batch that comes unsorted.
LATE = 2 * DAY
MOST_LATE = 0.1  # of the rows, before the model counts as not judged

BURST_SHARE = 0.1  # of the judged rows, corrected within two days
NEGLIGIBLE_SHARE = 0.001  # of the judged rows, by weight: fewer corrections are not worth reading a backfill again

# A backfill is under way while the rows' time keeps gaining this much on their arrival, until it pauses for so long.
LEAP = HOUR
LEAP_PAUSE = 5 * MINUTE


def on_time(state: ClockState, rows: Rows, times: Floats) -> Rows:
    """The rows that are not late, each with the latest `time` so far. The others are counted."""
    is_in_order = times[0] >= state.time and (times[1:] >= times[:-1]).all()
    latest = times if is_in_order else np.maximum.accumulate(np.maximum(times, state.time))
    timely = take(rows | {"time": latest}, slice(None) if is_in_order else times >= latest - LATE)
    late = len(times) - length(timely)
    state.late += late
    day = int(rows["arrival"][-1] // DAY)
    if not state.arrivals or state.arrivals[-1].day != day:
        state.arrivals = [*state.arrivals[-1:], ArrivalDay(day)]
    state.arrivals[-1].rows += len(times)
    state.arrivals[-1].late += late
    if length(timely):
        arrival = float(timely["arrival"][-1])
        if not arrival - latest[-1] > state.arrival - state.time - LEAP:  # also for the first rows, where it is NaN
            state.leapt_at = arrival
        state.judged += length(timely)
        state.time = float(latest[-1])
        state.arrival = arrival
        state.arrivals[-1].lag = arrival - state.time
    return timely


def count_corrections(state: ClockState, weight: float) -> None:
    """A burst of corrections counts as late rows, so that history is learned again.

    A steady flow does not: new pairs have only their first outcomes, and so must those that they are compared with.
    """
    for day in state.arrivals[-1:]:
        day.corrected += weight
    corrected = sum(day.corrected for day in state.arrivals)
    if corrected > max(BURST_SHARE * state.judged, 2 * sum(day.rows for day in state.arrivals)):
        state.late += round(weight if state.late else corrected)


def count_amended_backfill(state: ClockState, pairs: int, weight: float) -> None:
    """Corrections of a backfill's pairs count as late rows, once there are more than a few."""
    state.amended += pairs
    state.amended_weight += weight
    if state.amended_weight >= NEGLIGIBLE_SHARE * state.judged:
        state.late += state.amended
        state.amended = 0


def is_present(state: ClockState, now: float, max_delay: float) -> bool:
    """Whether the latest rows tell of the present, so that a breach in them is worth a page.

    Old rows do once no backfill is under way, if they are within `max_delay` or no older than the last day's were.
    """
    if now < state.quiet_until:
        return False
    lag = state.arrival - state.time
    is_usual = len(state.arrivals) == 2 and abs(lag - state.arrivals[0].lag) <= LATE
    return lag <= LATE or ((lag <= max_delay or is_usual) and now - state.leapt_at >= LEAP_PAUSE)


def is_keeping_up(state: ClockState) -> bool:
    """False while a good share of the latest rows come too late to be judged."""
    return sum(day.late for day in state.arrivals) <= MOST_LATE * sum(day.rows for day in state.arrivals)

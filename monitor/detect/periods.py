"""Cuts a stream of rows into periods. What a detector has learned changes only between two of them.

That makes its verdicts independent of batching. A period ends with its day, and whenever the count of rows has doubled,
so that a new model is known quickly.
"""

from collections.abc import Callable, Iterator

from monitor.columns import Floats
from monitor.config.values import DAY
from monitor.store.periods import PeriodState

# A day with fewer rows is joined to the next, so that neither a trial event nor a sparse model makes days of noise.
FEWEST_ROWS = 16

MATURE_DAYS = 8  # a history is young until it has so many: a whole week, after a first day that may be partial

# Is told whether a day ends too, and how many seconds lie before the next row.
EndPeriod = Callable[[bool, float], None]


def split_into_periods(state: PeriodState, times: Floats, end_period: EndPeriod) -> Iterator[slice]:
    """The rows of each period in turn. `times` ascend."""
    at = 0
    while at < len(times):
        ends_day = times[at] // DAY > state.time // DAY and state.position - state.day_start >= FEWEST_ROWS
        if ends_day or state.position >= state.doubles_at:
            end_period(bool(ends_day), float(times[at]) - state.time)
            state.start = state.position
        if ends_day:
            state.day_start = state.position
        if state.position >= state.doubles_at:
            state.doubles_at += state.position - state.doubles_from

        lacking = max(1, FEWEST_ROWS - (state.position - state.day_start))
        last_day = times[min(at + lacking, len(times)) - 1] // DAY
        end = min(int(times.searchsorted((last_day + 1) * DAY)), at + state.doubles_at - state.position)
        yield slice(at, end)
        state.time = float(times[end - 1])
        state.position += end - at
        at = end


def restart_doubling(state: PeriodState) -> None:
    """Begins a period now, and makes the next ones short again, as for a new model."""
    state.start = state.position
    state.doubles_from = state.position
    state.doubles_at = state.position + PeriodState().doubles_at

"""Finds runs of rows with one symptom, such as an unchanged value, far longer than their group has ever had."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, padded, run_starts, stable_order
from monitor.config.values import DAY, HOUR

SHORTEST_RUN = 12  # rows
RARITY = 21.0  # were each row a toss of the same coin, one run in e**this, or a billion, would reach the limit
FEWEST_CLEAN = 50  # rows without the symptom, before a run means anything

# A run must also last this long, unless it is a large share of a day. A client that retries one request is no fault.
SHORTEST_SECONDS = 300.0

BEATS = DAY, 7 * DAY
BEAT_SLACK = 2 * HOUR

CLEAN_TO_CLOSE = 8  # rows without the symptom

# A group's state, with the values that a new group has.
_COLUMNS = {
    "run": 0.0,  # the length of its present run; negative in one that has been accepted
    "began": 0.0,  # the time of that run's first row
    "calm": CLEAN_TO_CLOSE,  # clean rows since a run was last past the limit
    "limit": np.inf,
    "long_began": -np.inf,  # the start of the last run that was past the limit
    "clean": 0.0,  # what has been learned: the rows without the symptom,
    "runs": 0.0,  # and the number,
    "rows": 0.0,  # the total length
    "longest": 0.0,  # and the greatest length of the runs that have ended
}
_ACCEPTED = -1e15


class Grouped:
    """Rows, sorted by group. `burst` is the length at which a run counts however quickly it came."""

    def __init__(self, group: Ints, times: Floats, burst: float) -> None:
        self.burst = burst
        self._times = times
        self._order = None if group.min() == group.max() else stable_order(group)
        self.group = self.ordered(group)
        self.first = run_starts(self.group)  # the first row of each group that is present
        self.last = np.append(self.first[1:], len(group)) - 1
        self.present = self.group[self.first]

    def ordered(self, values: Column) -> Column:
        return values if self._order is None else values.take(self._order)

    def as_they_came(self, rows: Ints) -> Ints:
        """Where some of the sorted rows were before."""
        return rows if self._order is None else self._order[rows]

    def times_of(self, rows: Ints) -> Floats:
        return self._times[self.as_they_came(rows)]


class RunTurn(NamedTuple):
    row: int  # as the rows came
    group: int
    length: int  # of the run that opens a breach, or 0 where one closes
    began: float


class Runs:
    """Of one symptom of one column, in the groups of one slicing."""

    def __init__(self, state: Rows, groups: int) -> None:
        self._state = state
        for name, new in _COLUMNS.items():
            state[name] = padded(state.get(name, np.zeros(0)), (groups,), new)

    def add(self, rows: Grouped, has_symptom: Mask) -> list[RunTurn]:
        state = self._state
        is_start = np.append(True, has_symptom[1:] != has_symptom[:-1])
        is_start[rows.first] = True
        starts = is_start.nonzero()[0]
        group = rows.group[starts]
        is_run = has_symptom[starts]
        lengths = np.diff(starts, append=len(has_symptom)).astype(float)
        state["clean"] += np.bincount(group, lengths * ~is_run, len(state["clean"]))

        # Each group's first rows continue its present run, or end it. Its last rows may leave one unfinished.
        first = starts.searchsorted(rows.first)
        last = starts.searchsorted(rows.last, "right") - 1
        present = rows.present
        carried = state["run"][present]
        lengths[first] += carried * is_run[first]
        is_suspect = is_run & (lengths >= state["limit"][group])
        suspects = {*group[is_suspect].tolist(), *present[state["calm"][present] < CLEAN_TO_CLOSE].tolist()}
        turns = [turn for one in sorted(suspects) for turn in self._follow(one, rows, has_symptom)]

        began = rows.times_of(starts)
        began[first] = np.where(is_run[first] & (carried != 0), state["began"][present], began[first])
        has_ended = is_run.copy()
        has_ended[last] = False
        self._learn(present, carried * ~is_run[first], state["began"][present])
        self._learn(group[has_ended], lengths[has_ended], began[has_ended])
        state["began"][present] = began[last]
        state["run"][present] = lengths[last] * is_run[last]
        return turns

    def set_limits(self, times_longest: float, is_young: bool) -> None:
        """The limit is beyond chance, and some `times_longest` the longest healthy run."""
        state = self._state
        share = (state["rows"] + 1) / (state["rows"] + state["clean"] + 2)
        goes_on = (state["rows"] - state["runs"] + share) / (state["rows"] + 1)  # the chance that a run does
        limit = np.maximum(RARITY / -np.log(goes_on), times_longest * state["longest"]).clip(SHORTEST_RUN)
        # Until a week has shown what the calendar does to a column, only one that mostly varies is judged.
        is_known = (state["clean"] >= FEWEST_CLEAN) & ((share < 0.5) | (not is_young))
        is_open = state["calm"] < CLEAN_TO_CLOSE
        state["limit"] = np.where(is_open, state["limit"], np.where(is_known, limit, np.inf))

    @property
    def open_groups(self) -> list[int]:
        return [int(group) for group in np.flatnonzero(self._state["calm"] < CLEAN_TO_CLOSE)]

    def accept_present(self) -> None:
        """Ends every breach, and lets each group's present run go on for ever."""
        self._state["run"][:] = _ACCEPTED
        self._state["calm"][:] = CLEAN_TO_CLOSE

    def end_breach(self, group: int) -> None:
        """If the run goes on, its next row opens another."""
        self._state["calm"][group] = CLEAN_TO_CLOSE

    def forget(self, group: int) -> None:
        for name, new in _COLUMNS.items():
            self._state[name][group] = new

    def _learn(self, group: Ints, lengths: Floats, began: Floats) -> None:
        """A run past the limit is a fault, and teaches nothing. But one a day or a week after the last is a habit."""
        state = self._state
        is_healthy = lengths > 0
        for at in np.flatnonzero(lengths >= state["limit"][group]).tolist():
            since_last = began[at] - state["long_began"][group[at]]
            is_healthy[at] = any(abs(since_last - beat) <= BEAT_SLACK for beat in BEATS)
            state["long_began"][group[at]] = began[at]
        if not is_healthy.any():
            return
        group = group[is_healthy]
        lengths = lengths[is_healthy]
        state["runs"] += np.bincount(group, minlength=len(state["runs"]))
        state["rows"] += np.bincount(group, lengths, len(state["rows"]))
        np.maximum.at(state["longest"], group, lengths)

    def _follow(self, group: int, rows: Grouped, has_symptom: Mask) -> Iterator[RunTurn]:
        """Goes through one group row by row."""
        state = self._state
        first, end = rows.group.searchsorted([group, group + 1])
        is_clean = ~has_symptom[first:end]
        times = rows.times_of(np.arange(first, end))
        count = np.arange(1, end - first + 1)
        last_clean = np.maximum.accumulate(count * is_clean)
        continues = (last_clean == 0) & (state["run"][group] != 0)
        length = count - last_clean + continues * state["run"][group]
        began = np.where(continues, state["began"][group], times[np.minimum(last_clean, len(times) - 1)])
        limit = state["limit"][group]
        is_past = (length >= limit) & ((times - began >= SHORTEST_SECONDS) | (length >= rows.burst))

        clean = np.cumsum(is_clean)
        calm: Floats = clean - np.maximum.accumulate(np.where(is_past, clean, -state["calm"][group]))
        is_open = np.append(state["calm"][group], calm) < CLEAN_TO_CLOSE
        state["calm"][group] = min(calm[-1], CLEAN_TO_CLOSE)
        for at in np.flatnonzero(is_open[1:] != is_open[:-1]).tolist():
            opened = int(length[at]) if is_open[at + 1] else 0
            yield RunTurn(int(rows.as_they_came(first + at)), group, opened, float(began[at]))

"""Finds the column of times and its spelling, and windows that suit the rate of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.config.events import UNUSED
from monitor.config.values import parse_duration
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells
from monitor.decode.date_patterns import TIMES_OF_DAY
from monitor.decode.times import MAX_AHEAD, ambiguous_patterns, read_times
from monitor.starter import names
from monitor.starter.columns import MOSTLY, SampledColumn
from monitor.starter.question import Choice, Question
from monitor.starter.writing import Setting

_HINTS = {"timestamp", "time", "date", "datetime", "ts", "at", "day", "dt", "ds", "created"}
_LENGTHS = ("1h", "24h", "7d", "30d", "365d")
_UNIX_TIMES = (6e8, 4e9)  # from 1989 to 2096
_EXCEL_DAYS = (30_000, 60_000)  # from 1982 to 2064
_WINDOW_PAIRS = 100  # in a window: a few times an alert's default `min_samples`


@dataclass(eq=False)
class Times:
    column: SampledColumn
    pattern: str | None

    @cached_property
    def seconds(self) -> Floats:
        return _read(self.column.values, self.pattern)


class Clocks(NamedTuple):
    made: Times | None  # of the prediction
    observed: Times | None  # of the outcome

    @property
    def pattern(self) -> str | None:
        return next((one.pattern for one in self if one and one.pattern), None)


def find_times(columns: Sequence[SampledColumn], pattern: str | None) -> list[Times]:
    """The columns that hold times, likeliest first."""
    found = [Times(column, fit) for column in columns for fit in _patterns(column, pattern)[:1]]
    return sorted(found, key=lambda one: (not one.column.is_called("timestamp"), not one.column.hints_at(_HINTS)))


def find_clocks(
    times: Sequence[Times], prediction: SampledColumn, outcome: SampledColumn, given: str | None, now: float
) -> Clocks:
    """A forecast's target date may lie ahead, and is then no event's time."""
    ahead = {one.column.name for one in times if np.nanmax(one.seconds) > now + MAX_AHEAD}
    past = [one for one in times if one.column.name not in ahead]
    ours = [one for one in past if _is_beside(one.column, prediction)]
    theirs = [one for one in past if _is_beside(one.column, outcome)]
    made = min(
        ours, key=lambda one: (one.column.hints_at(names.LATE), not one.column.hints_at(names.EARLY)), default=None
    )
    others = sorted(theirs, key=lambda one: not one.column.hints_at(names.LATE))
    if made in theirs:
        is_early = made.column.hints_at(names.EARLY)
        later = (one for one in others if one is not made and (is_early or one.column.hints_at(names.LATE)))
        others = [*(one for one in later if not np.nanmedian(one.seconds) < np.nanmedian(made.seconds)), made]
    observed = next(iter(others), None)
    for one in filter(None, [made, observed]):
        _check_order(one.column, given)
    if made and observed and observed.pattern and made.pattern not in (None, observed.pattern):
        observed = None  # a model has one format
    return Clocks(made, observed)


def clock_settings(clocks: Clocks, columns: Sequence[SampledColumn]) -> Iterator[Setting]:
    made, observed = clocks
    if made:
        yield Setting("timestamp", made.column.name, "UTC where it names no zone, unless `timezone` is set")
    elif any(one.is_called("timestamp") for one in columns):
        yield Setting("timestamp", UNUSED, "the column called timestamp does not hold past times")
    if observed and not (made and made.column.is_called(observed.column.name)):
        yield Setting("outcome_timestamp", observed.column.name, "when the outcome became known")


def _is_beside(times: SampledColumn, column: SampledColumn) -> bool:
    return times.table == column.table and bool((times.is_present & column.is_present).any())


def _check_order(column: SampledColumn, given: str | None) -> None:
    """Asks if the sample does not show whether the day or the month comes first."""
    fits = [] if given else _patterns(column, None)
    if len(fits) > 1:
        answers = [Choice({"timestamp_format": str(fit)}, f"{_spelled(column, fit)} is the first") for fit in fits]
        raise Question(f"{column.name}: {column.present[0]!r} may have the day or the month first.", answers)


def _spelled(column: SampledColumn, pattern: str | None) -> str:
    seconds = _read(column.present, pattern)
    return f"{datetime.fromtimestamp(seconds[np.isfinite(seconds)][0], UTC):%d %B %Y}"


def suitable_windows(seconds: Floats | None, rows: float) -> list[int | str]:
    """A count, and the two shortest lengths of time that hold enough pairs to mean something."""
    count = 1000 if rows >= 2000 else 100
    if seconds is None:
        return [count, *_LENGTHS[:2]]
    early, late = np.nanquantile(seconds, [0.05, 0.95])
    lengths = [one for one in _LENGTHS if 0.9 * rows * parse_duration(one) >= _WINDOW_PAIRS * (late - early)]
    return [count, *(lengths[:2] or _LENGTHS[-1:])]


def _patterns(column: SampledColumn, given: str | None) -> list[str | None]:
    """Each `timestamp_format` that fits best; None where the column needs none."""
    first = column.present[:50]
    if not first or column.is_nested:
        return []
    if column.is_numeric:
        if not column.hints_at(_HINTS):
            return []
        digits = "%Y%m%d" if _within(column.numbers, (19e6, 21e6)) else None
        pattern = "excel" if _within(column.numbers, _EXCEL_DAYS) and column.hints_at({"date", "timestamp"}) else digits
        return [pattern] if _within(_read(first, pattern), _UNIX_TIMES) else []
    for pattern in dict.fromkeys([None, given]):
        if np.isfinite(_read(first, pattern)).mean() > 0.5 and np.isnan(column.numbers).mean() > MOSTLY:
            return [pattern]
    spellings = [date + time for date, time in product(ambiguous_patterns(str(first[-1])), TIMES_OF_DAY)]
    fits = {
        one: np.isfinite(_read(column.values, one)).sum() for one in spellings if np.isfinite(_read(first, one)).any()
    }
    return [one for one in fits if fits[one] == max(fits.values())]


def _within(numbers: Floats, limits: tuple[float, float]) -> bool:
    return bool(np.isfinite(numbers).any() and limits[0] < np.nanmedian(numbers) < limits[1])


def _read(values: list[object], pattern: str | None) -> Floats:
    return read_times(Cells("", values, Problems()), None, np.inf, pattern)

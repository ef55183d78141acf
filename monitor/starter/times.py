"""Finds the column of times and its spelling, and windows that suit the rate of events."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.config.values import parse_duration
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells
from monitor.decode.times import TIMES_OF_DAY, ambiguous_patterns, read_times
from monitor.errors import UserError
from monitor.starter.columns import MOSTLY, SampledColumn

_HINTS = {"timestamp", "time", "date", "datetime", "ts", "at", "day", "dt", "created"}
_LENGTHS = ("1h", "24h", "7d", "30d", "365d")
_UNIX_TIMES = (6e8, 4e9)  # from 1989 to 2096
_EXCEL_DAYS = (30_000, 60_000)  # from 1982 to 2064
ENOUGH_PAIRS = 100  # in a window: a few times an alert's default `min_samples`


class Times(NamedTuple):
    column: SampledColumn
    pattern: str | None

    @property
    def seconds(self) -> Floats:
        return _read(self.column.values, self.pattern)


def find_times(columns: Sequence[SampledColumn], pattern: str | None) -> list[Times]:
    """The columns that hold times, likeliest first."""
    found = [Times(column, fit) for column in columns for fit in _patterns(column, pattern)[:1]]
    return sorted(found, key=lambda one: (not one.column.is_called("timestamp"), not one.column.hints_at(_HINTS)))


def check_order(times: Times, given: str | None) -> None:
    """Raises if the sample does not show whether the day or the month comes first."""
    fits = [] if given else _patterns(times.column, None)
    if len(fits) > 1:
        raise UserError(
            f"{times.column.name}: {times.column.present[0]!r} may have the day or the month first, and the first "
            f"rows do not say which. Add --timestamp-format '{fits[0]}' or '{fits[1]}'"
        )


def suitable_windows(seconds: Floats | None, rows: int) -> list[int | str]:
    """A count, and the two shortest lengths of time that hold enough pairs to mean something."""
    count = 1000 if rows >= 2000 else 100
    if seconds is None:
        return [count, *_LENGTHS[:2]]
    early, late = np.nanquantile(seconds, [0.05, 0.95])
    lengths = [one for one in _LENGTHS if 0.9 * rows * parse_duration(one) >= ENOUGH_PAIRS * (late - early)]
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

"""Reads timestamps as Unix seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from monitor.columns import Floats
from monitor.config.values import parse_duration
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Invalid, as_floats, is_blank, text
from monitor.decode.date_patterns import TIMES_OF_DAY, by_clear_pattern, by_pattern
from monitor.decode.spelling import spelling
from monitor.decode.uniform_times import uniform_times
from monitor.errors import UserError

MAX_AHEAD = 300.0
_YEAR_2 = datetime(2, 1, 1, tzinfo=UTC).timestamp()
_YEAR_5000 = datetime(5000, 1, 1, tzinfo=UTC).timestamp()

# A Unix time past these is in ms, µs or ns. In the next larger unit it would lie after the year 5000.
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])
_PER_SECOND = np.array([1, 1e3, 1e6, 1e9])

# A smaller number would be a time within a year of 1970. It is far likelier a count of days or steps, or 20261201.
_SMALLEST_UNIX_TIME = 366 * 86400
# Where a Unix time that another program took in too small a unit ends up: 1.8e9 ms is 21 days.
_MISCONVERTED = 25 * 86400

_MANY = 64  # times. Fewer are read sooner one by one

_ZONED = list[Annotated[datetime, msgspec.Meta(tz=True)]]

_PERIOD = re.compile(r"(\d{4}-\d\d)(?:(-\d\d)/\d{4}-\d\d-\d\d)?")  # a month or a week, as pandas writes them
_QUARTER = re.compile(r"\d{4}-?Q[1-4]")
_DAY_AND_MONTH = re.compile(r"\d\d?([/-])\d\d?\1(\d{4}|\d\d)\b")


def read_times(cells: Cells, zone: tzinfo | None, now: Floats | float, pattern: str | None = None) -> Floats:
    """The times in Unix seconds. ISO 8601 and Unix times are read beside a `pattern`, so one model can take both."""
    seconds = None
    if len(cells.values) >= _MANY:
        seconds = uniform_times(cells.values, pattern, zone)
    if seconds is None and not pattern:
        seconds = _all_zoned(cells)
    if seconds is None:
        read = partial(_moment, zone=zone or UTC, pattern=pattern)
        stated = None if _may_be_digits(pattern) else cells.plain_numbers()
        if stated is None or needs_a_look(stated).any():
            stated = np.array(cells.each(read), float)
        seconds = stated / _PER_SECOND[np.searchsorted(_UNIT_LIMITS, np.abs(stated))]
    cells.reject_where(seconds > now + MAX_AHEAD, "is more than 5 minutes ahead of the clock", "future_timestamp")
    cells.reject_where(seconds <= _YEAR_2, "lies before the year 2, so it is taken for a time that was never set")
    if pattern != "unix" and (seconds < _MISCONVERTED).any():
        is_misconverted = (seconds > 0) & (seconds < _MISCONVERTED) & (seconds % 60 != 0)
        cells.reject_where(is_misconverted, "lies in January 1970, as a Unix time does that was read in the wrong unit")
    return seconds


def needs_a_look(numbers: Any) -> Any:
    """The numbers that may not be Unix times. A reader must hand over a date among them as text."""
    # As milliseconds, 202612011200 would lie in 1976, and 20261201120000 in 2612.
    to_the_minute = (numbers > 1.9e11) & (numbers < 2.2e11)
    to_the_second = (numbers > 1.9e13) & (numbers < 2.2e13)
    return (abs(numbers) < _SMALLEST_UNIX_TIME) | to_the_minute | to_the_second


def read_moment(name: str, spelled: str, zone: tzinfo, now: float) -> float:
    """The value of an option such as `since`: a time as events state it, or a duration before now."""
    with suppress(ValueError):
        return now - parse_duration(spelled)
    # In a URL, the plus of an offset that was not escaped has become a space.
    cells = Cells(name, [re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", spelled)], Problems())
    moment = float(read_times(cells, zone, now=_YEAR_5000, pattern="unix" if spelled == "0" else None)[0])
    if cells.problems or np.isnan(moment):
        raise UserError(f"{name}: {spelled[:100]!r} is not a time (2027-01-31T12:00:00Z) or a duration (6h)")
    return moment


def ambiguous_patterns(spelled: str) -> list[str]:
    """For text that starts with a date such as 01/02/2027: that date's pattern with the day first, and the month."""
    found = _DAY_AND_MONTH.match(spelled)
    if not found:
        return []
    separator, year_digits = found.groups()
    year = "%Y" if len(year_digits) == 4 else "%y"
    return [separator.join(["%d", "%m", year]), separator.join(["%m", "%d", year])]


def _all_zoned(cells: Cells) -> Floats | None:
    """The times at once, if all are RFC 3339, which programs mostly write and msgspec reads in C."""
    if len(cells.values) and isinstance(cells.values[0], str):
        with suppress(msgspec.ValidationError):
            return as_floats(list(map(datetime.timestamp, msgspec.convert(cells.as_list(), _ZONED))))
    return None


def _may_be_digits(pattern: str | None) -> bool:
    return bool(pattern and re.fullmatch(r"excel|(%\w)+", pattern))


def _moment(value: Any, zone: tzinfo, pattern: str | None) -> float | None:
    # In a column with gaps, pandas writes 20261201 as 20261201.0.
    stated = spelling(text(value) or "") if _may_be_digits(pattern) else value
    moment = by_pattern(text(stated) or "", pattern) if pattern and pattern != "unix" else None
    moment = moment or _by_spelling(value)
    if moment:
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        return min(zoned.timestamp(), 1e11)  # or it would be taken for milliseconds
    try:
        seconds = None if is_blank(value) else _finite(value)
    except (TypeError, ValueError, OverflowError):
        raise Invalid(_why_not(value, pattern)) from None
    if seconds is None or pattern == "unix" or not needs_a_look(seconds):
        return seconds
    return _from_digits(seconds).replace(tzinfo=zone).timestamp()


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(float(value)):
        raise ValueError
    return float(value)


def _from_digits(stated: float) -> datetime:
    """The date that a number such as 20261201 spells. Any other that `needs_a_look` is refused."""
    digits = text(stated) or ""
    pattern = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}.get(len(digits))
    moment = by_pattern(digits, pattern) if pattern and digits.startswith(("19", "20")) else None
    if not moment:
        raise Invalid(
            "is too small for a Unix time. Set `timestamp_format` to `excel` for a spreadsheet's day numbers, to a "
            'pattern such as "%Y%m", or to `unix` for seconds from any start'
        )
    return moment


def _by_spelling(value: Any) -> datetime | None:
    # Digits alone are read as a number is, though some would pass for ISO 8601's compact form.
    if not isinstance(value, str) or value.strip()[:9].replace(".", "", 1).isdigit():
        return None
    spelled = value.strip().upper().replace(" UTC", "Z")
    period = _PERIOD.fullmatch(spelled)
    if period:
        spelled = period[1] + (period[2] or "-01")
    try:
        return datetime.fromisoformat(spelled)
    except ValueError:
        return by_clear_pattern(spelled)


def _why_not(value: Any, pattern: str | None) -> str:
    if pattern and pattern != "unix":
        return f"does not fit the `timestamp_format` {pattern!r}"
    spelled = value.strip() if isinstance(value, str) else ""
    if _QUARTER.fullmatch(spelled):
        return "is a quarter, which may be a fiscal one; send its first day"
    dates = ambiguous_patterns(spelled)
    if dates:
        in_some_year = _DAY_AND_MONTH.sub("2000", spelled, count=1)  # Python 3.15 refuses a day without a year
        time = next((time for time in TIMES_OF_DAY if by_pattern(in_some_year, f"%Y{time}")), "")
        day_first, month_first = (date + time for date in dates)
        return f'may have the day or the month first; set `timestamp_format: "{day_first}"` or "{month_first}"'
    return "is not an ISO 8601 time (2027-01-31T12:00:00Z) or a Unix time; for another spelling, set `timestamp_format`"

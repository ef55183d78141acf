"""Reads timestamps as Unix seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache, partial
from typing import Annotated, Any

import msgspec
import numpy as np

from monitor.columns import Floats
from monitor.config.values import parse_duration
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Invalid, is_blank, number, text
from monitor.decode.uniform_times import uniform_utc_times
from monitor.errors import UserError

MAX_AHEAD = 300.0
_YEAR_2 = datetime(2, 1, 1, tzinfo=UTC).timestamp()
_YEAR_5000 = datetime(5000, 1, 1, tzinfo=UTC).timestamp()

# A Unix time past these is in ms, µs or ns. In the next larger unit it would lie after the year 5000.
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])
_PER_SECOND = np.array([1, 1e3, 1e6, 1e9])

_ZONED = list[Annotated[datetime, msgspec.Meta(tz=True)]]
_EXCEL_EPOCH = datetime(1899, 12, 30)

# Spellings that can mean one date only. With dots, the day always comes first.
_CLEAR_DATES = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d %Y",
    "%B %d %Y",
)
TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%z", " %H:%M:%S %z")
_DAY_AND_MONTH = re.compile(r"\d\d?([/-])\d\d?\1(\d{4}|\d\d)\b")


def read_times(cells: Cells, zone: tzinfo | None, now: Floats | float, pattern: str | None = None) -> Floats:
    """The times in Unix seconds. ISO 8601 and Unix times are read beside a `pattern`, so one model can take both."""
    seconds = None if pattern else _all_zoned(cells)
    if seconds is None and not zone and isinstance(cells.values, list):
        seconds = uniform_utc_times(cells.values, pattern)
    if seconds is None:
        read = partial(_moment, zone=zone or UTC, pattern=pattern)
        stated = np.array(cells.each(read), float) if _may_be_digits(pattern) else cells.numbers(read)
        seconds = stated / _PER_SECOND[np.searchsorted(_UNIT_LIMITS, np.abs(stated))]
    cells.reject_where(seconds > now + MAX_AHEAD, "is more than 5 minutes ahead of the clock", "future_timestamp")
    cells.reject_where(seconds <= _YEAR_2, "lies before the year 2, so it is taken for a time that was never set")
    return seconds


def read_moment(name: str, spelled: str, zone: tzinfo, now: float) -> float:
    """The value of an option such as `since`: a time as events state it, or a duration before now."""
    with suppress(ValueError):
        return now - parse_duration(spelled)
    # In a URL, the plus of an offset that was not escaped has become a space.
    cells = Cells(name, [re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", spelled)], Problems())
    moment = float(read_times(cells, zone, now=_YEAR_5000)[0])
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
    if isinstance(cells.values, list) and cells.values and isinstance(cells.values[0], str):
        with suppress(msgspec.ValidationError):
            return np.fromiter(map(datetime.timestamp, msgspec.convert(cells.values, _ZONED)), float)
    return None


def _may_be_digits(pattern: str | None) -> bool:
    return bool(pattern and re.fullmatch(r"excel|(%\w)+", pattern))


def _moment(value: Any, zone: tzinfo, pattern: str | None) -> float | None:
    moment = _by_pattern(text(value) or "", pattern) if pattern else None
    moment = moment or _by_spelling(value)
    if moment:
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
        return min(seconds, 1e11)  # or it would be taken for milliseconds
    try:
        return number(value)
    except Invalid:
        raise Invalid(_why_not(value, pattern)) from None


@lru_cache(1024)
def _by_pattern(spelled: str, pattern: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if pattern != "excel":
            return datetime.strptime(spelled.strip(), pattern)
        days = float(spelled.replace(",", "."))
        if days < 1e6:  # a larger number is a Unix time
            return _EXCEL_EPOCH + timedelta(seconds=round(days * 86400, 3))
    return None


def _by_spelling(value: Any) -> datetime | None:
    # Longer runs of digits are Unix times, though some would pass for ISO 8601's compact form.
    if not isinstance(value, str) or (len(value) != 8 and value[:9].isdigit()):
        return None
    spelled = value.strip().upper().replace(" UTC", "Z")
    try:
        return datetime.fromisoformat(spelled)
    except ValueError:
        spelled = spelled.replace(",", "")
    if is_blank(spelled) or len(spelled) > 40:
        return None
    # Which spelling fits depends little on the digits, so the search is made once for a whole column.
    pattern = _fitting_pattern(re.sub(r"\d", "1", spelled))
    return _by_pattern(spelled, pattern) if pattern else None


@lru_cache(256)
def _fitting_pattern(example: str) -> str | None:
    if "1111" not in example:
        return None
    patterns = (date + time for date in _CLEAR_DATES for time in TIMES_OF_DAY)
    return next((pattern for pattern in patterns if _by_pattern(example, pattern)), None)


def _why_not(value: Any, pattern: str | None) -> str:
    if pattern:
        return f"does not fit the `timestamp_format` {pattern!r}"
    spelled = value.strip() if isinstance(value, str) else ""
    dates = ambiguous_patterns(spelled)
    if dates:
        after_date = _DAY_AND_MONTH.sub("1", spelled, count=1)
        time = next((time for time in TIMES_OF_DAY if _by_pattern(after_date, f"%d{time}")), "")
        day_first, month_first = (date + time for date in dates)
        return f'may have the day or the month first; set `timestamp_format: "{day_first}"` or "{month_first}"'
    return "is not an ISO 8601 time (2027-01-31T12:00:00Z) or a Unix time; for another spelling, set `timestamp_format`"

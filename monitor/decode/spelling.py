"""The one spelling of an id or a segment value, however a library or a file format has written it.

Typed values reach this rule as text: the client and the Parquet reader write them in one of the forms that it knows.
Ids are stored as hashes of its result, so a change here needs what `join/former_ids.py` does for the last one.
"""

import re
import unicodedata
from ast import literal_eval
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

import numpy as np

from monitor.client.values import text_of_bytes
from monitor.decode.date_patterns import by_clear_pattern

_SECONDS = r"\d+(?:\.\d+)?"
_ISO_DURATION = re.compile(
    rf"(?P<sign>-?)P(?=.)(?:(?P<days>-?\d+)D)?(?:T(?=.)(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>{_SECONDS})S)?)?"
)
_CLOCK_DURATION = re.compile(  # as pandas and Python print one
    rf"(?=.)(?:(?P<days>-?\d+) days?,? ?)?(?:(?P<sign>[-+]?)(?P<h>\d+):(?P<m>\d\d):(?P<s>{_SECONDS}))?"
)
# `P100D`, `30 days` and `12:30:00` may well be names. These forms can only be durations.
SURE_DURATION = re.compile(r"-?P(?:-?\d+D)?T[\d.HMS]+|-?\d+ days?,? [-+]?\d+:\d\d:[\d.]+")

_FRACTION = re.compile(r"\.\d+")


def seconds_of(duration: str) -> float | None:
    """The length of `PT10M`, `0 days 00:10:00` or `0:10:00`; None for any other text."""
    found = _ISO_DURATION.fullmatch(duration) or _CLOCK_DURATION.fullmatch(duration)
    if not found:
        return None
    days, hours, minutes, seconds = (float(found[part] or 0) for part in ("days", "h", "m", "s"))
    clock = 3600 * hours + 60 * minutes + seconds
    sign = -1 if found["sign"] == "-" else 1
    return sign * (86400 * days + clock) if found.re is _ISO_DURATION else 86400 * days + sign * clock


def _whole_number(text: str) -> str:
    number = Decimal(text)
    return str(int(number)) if number == int(number) else text


def _widened_float32(text: str) -> str:
    """0.10000000149011612 is the float32 0.1."""
    narrow = np.float32(text)
    return repr(float(str(narrow))) if repr(float(narrow)) == text else text


def _moment(text: str) -> str:
    """ISO 8601 in UTC, without the zone. Midnight is its date."""
    moment = datetime.fromisoformat(text.replace("UTC", "Z").replace(" ", "T", 1).replace(" ", ""))
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment.isoformat(timespec="seconds") + _fraction(text)).removesuffix("T00:00:00")


def _clear_date(text: str) -> str:
    moment = by_clear_pattern(text)
    return _moment(moment.isoformat()) if moment else text


def _time_of_day(text: str) -> str:
    return text.partition(".")[0] + _fraction(text)


def _fraction(text: str) -> str:
    """The fraction of a second, from the text since `datetime` would drop its nanoseconds."""
    found = _FRACTION.search(text)
    return found[0].rstrip("0").rstrip(".") if found else ""


def _duration(text: str) -> str:
    """As pandas writes a column of them: `7 days`, or `0 days 00:10:00`."""
    seconds = seconds_of(text)
    if seconds is None:
        return text
    length = timedelta(seconds=seconds)
    clock = (datetime.min + length % timedelta(days=1)).time().isoformat()
    return f"{length.days} days {_time_of_day(clock)}".removesuffix(" 00:00:00")


def _bytes(text: str) -> str:
    return text_of_bytes(literal_eval(text)) or text


_WHOLE = r"-?(?:0|[1-9]\d*)"  # `007` is a code and no number
# Not `2026.12.01` or `1.2.2026`, which may be versions.
_SPREADSHEET_DATE = r"\d{4}/\d\d?/\d\d?|\d\d\.\d\d\.\d{4}|(?:\d\d? [A-Z][a-z]+|[A-Z][a-z]+ \d\d?,?) \d{4}"
_ESCAPE = r"\\(?:x[0-9a-f]{2}|[\\'tnr])"

# Each form that has another spelling, with the function that gives it. The first that fits counts.
_FORMS: dict[str, Callable[[str], str]] = {
    rf"{_WHOLE}\.0+": _whole_number,  # `1.10` stays, since as a version it is not `1.1`
    r"-?[1-9](?:\.\d+[eE]\+?|[eE]\+)\d\d?": _whole_number,  # Spark's 1.0E7 and R's 1e+05. `1e5` may be hexadecimal
    r"-?\d{1,7}\.\d{7,20}": _widened_float32,
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?": _moment,
    rf"(?:{_SPREADSHEET_DATE})(?: [\d:.+ APM-]{{4,20}})?": _clear_date,
    r"\d\d:\d\d:\d\d\.\d+": _time_of_day,
    SURE_DURATION.pattern: _duration,
    r"True|TRUE|False|FALSE": str.lower,
    rf"""b'(?:[ -&(-\[\]-~]|{_ESCAPE})*'|b"(?:[ !#-\[\]-~]|{_ESCAPE})*\"""": _bytes,  # as pandas writes them in CSV
}
_READERS = list(_FORMS.values())
_ANY_FORM = re.compile("|".join(f"({form})" for form in _FORMS), re.ASCII)

# Every form holds one of the marks, and a list of ids is searched for them much faster than for the forms.
_MARKS = (".", ":", "+", "'", "/", " ", "T", "F")
_SOME_LINE = re.compile(rf"\n(?:{'|'.join(_FORMS)})\n", re.ASCII)


def spelling(text: str) -> str:
    """`7.0` is `7`, and `2026-12-01 00:00:00` is `2026-12-01`. Text in no known form stays as it is."""
    if not text.isascii():
        return unicodedata.normalize("NFC", text)  # é may be one character or two
    found = _ANY_FORM.fullmatch(text)
    if found and found.lastindex:
        with suppress(ValueError, OverflowError):  # such as the 31st of February
            return _READERS[found.lastindex - 1](text)
    return text


_recent_spelling = lru_cache(4096)(spelling)  # the dates in ids repeat


def spellings(texts: list[str | None]) -> list[str | None]:
    """The spelling of each. Where all are plain, as most ids are, it returns the very list."""
    try:
        lines = "\n".join(texts)  # type: ignore[arg-type]
    except TypeError:
        lines = "\n".join(filter(None, texts))
    has_forms = any(mark in lines for mark in _MARKS) and _SOME_LINE.search(f"\n{lines}\n")
    if not has_forms and unicodedata.is_normalized("NFC", lines):
        return texts
    return [text and _recent_spelling(text) for text in texts]

"""Reads dates that are not in ISO 8601: by a given pattern, or by the one that clearly fits."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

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


@lru_cache(1024)
def by_pattern(spelled: str, pattern: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if pattern != "excel":
            return datetime.strptime(spelled.strip(), pattern)
        days = float(spelled.replace(",", "."))
        if days < 1e6:  # a larger number is a Unix time
            return _EXCEL_EPOCH + timedelta(seconds=round(days * 86400, 3))
    return None


def by_clear_pattern(spelled: str) -> datetime | None:
    spelled = spelled.replace(",", "")
    if len(spelled) > 40:
        return None
    # Which spelling fits depends little on the digits, so the search is made once for a whole column.
    pattern = _fitting_pattern(re.sub(r"\d", "1", spelled))
    return by_pattern(spelled, pattern) if pattern else None


@lru_cache(256)
def _fitting_pattern(example: str) -> str | None:
    if "1111" not in example:
        return None
    patterns = (date + time for date in _CLEAR_DATES for time in TIMES_OF_DAY)
    return next((pattern for pattern in patterns if by_pattern(example, pattern)), None)

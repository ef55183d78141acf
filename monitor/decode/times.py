"""Reads timestamps as Unix seconds."""

from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Floats
from monitor.decode.cells import Cells, Invalid, number

MAX_AHEAD = 300.0

# A Unix time past these is in ms, µs or ns. In the next larger unit it would lie after the year 5000.
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])
_PER_SECOND = np.array([1, 1e3, 1e6, 1e9])


def read_times(cells: Cells, zone: tzinfo | None, now: Floats | float) -> Floats:
    stated = cells.numbers(partial(_moment, zone=zone or UTC))
    seconds: Floats = stated / _PER_SECOND[np.searchsorted(_UNIT_LIMITS, np.abs(stated))]
    cells.reject_where(seconds > now + MAX_AHEAD, "is more than 5 minutes ahead of the clock", "future_timestamp")
    return seconds


def _moment(value: Any, zone: tzinfo) -> float | None:
    try:
        # Longer runs of digits are Unix times, though some would pass for ISO 8601's compact form.
        if isinstance(value, str) and (len(value) == 8 or not value[:9].isdigit()):
            moment = datetime.fromisoformat(value.strip().upper())
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
            return seconds if seconds < _UNIT_LIMITS[0] else float(_UNIT_LIMITS[0])
    except (ValueError, OverflowError):
        pass
    try:
        return number(value)
    except Invalid:
        raise Invalid("is not an ISO 8601 time (2027-01-31T12:00:00Z) or a Unix time") from None

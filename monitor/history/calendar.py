"""Hours, days, weeks and months in a time zone."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Literal, get_args

import numpy as np

from monitor.columns import Floats, Ints
from monitor.config.values import DAY, HOUR

By = Literal["hour", "day", "week", "month"]
PERIODS: tuple[By, ...] = get_args(By)

_STEP = 900  # a zone changes its offset on a quarter of an hour
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Calendar:
    """A period is known by its key: an hour's start in Unix seconds, or else the number of its first local day.

    So the hour that the end of daylight saving repeats is two periods, and its day has 25.
    """

    zone: tzinfo
    by: By

    @property
    def unit(self) -> "Calendar":
        """The periods that are accumulated, and of which its own are made."""
        return Calendar(self.zone, "hour" if self.by == "hour" else "day")

    def keys(self, times: Floats) -> Ints:
        """The hour or the day of each time."""
        seconds = np.floor(times).astype(np.int64)
        steps, which = np.unique(seconds // _STEP, return_inverse=True)
        offsets = np.array([self._offset(step * _STEP) for step in steps.tolist()], np.int64)
        local = seconds + offsets[which]
        keys: Ints = seconds - local % int(HOUR) if self.by == "hour" else local // int(DAY)
        return keys

    def holding(self, key: int) -> int:
        """The period that holds this hour or day."""
        if self.by == "week":
            return key - _date(key).weekday()
        return key + 1 - _date(key).day if self.by == "month" else key

    def at(self, moment: float) -> int:
        return self.holding(int(self.keys(np.array([moment]))[0]))

    def start(self, key: int) -> float:
        if self.by == "hour":
            return float(key)
        return datetime.combine(_date(key), datetime.min.time(), self.zone).timestamp()

    def end(self, key: int) -> float:
        longest = {"hour": int(HOUR), "day": 1, "week": 7, "month": 31}[self.by]
        return self.start(self.holding(key + longest))

    def _offset(self, moment: int) -> float:
        return (datetime.fromtimestamp(moment, self.zone).utcoffset() or timedelta()).total_seconds()


def _date(day: int) -> date:
    return _EPOCH + timedelta(days=day)

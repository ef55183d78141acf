"""When recurring work is due: by a crontab line, or a duration after the last time."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Annotated, Any

from pydantic import PlainValidator

from monitor.config.values import parse_duration

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * sun", "@monthly": "0 0 1 * *"}
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")  # crontab counts from Sunday, APScheduler from Monday
_HINT = 'write a duration such as 15m, or a crontab line such as "0 8 * * mon"'


@dataclass(frozen=True)
class Schedule:
    every: float = 0.0
    crontab: str = ""

    def next_after(self, last: float, zone: tzinfo) -> float:
        """When the run after the one at `last` is due. Callers store `last`, so that missed runs make one late run."""
        return _next_in_crontab(self.crontab, last, zone) if self.crontab else last + self.every


def parse_schedule(given: object) -> Schedule:
    text = str(given).strip().lower()
    text = _SHORTHANDS.get(text, text)
    if len(text.split()) != 5:
        try:
            every = parse_duration(text)
        except ValueError:
            every = 0.0
        if every <= 0:
            raise ValueError(f"{given!r} is not a schedule; {_HINT}")
        return Schedule(every=every)
    try:
        first = _next_in_crontab(text, 0.0, UTC)
    except ValueError as error:
        raise ValueError(f"{given!r} is not a crontab line (minute, hour, day, month, weekday): {error}") from None
    if first == math.inf:
        raise ValueError(f"{given!r} names a day that never comes")
    return Schedule(crontab=text)


WrittenSchedule = Annotated[Schedule, PlainValidator(parse_schedule)]


@lru_cache(1024)
def _next_in_crontab(line: str, last: float, zone: tzinfo) -> float:
    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    minute, hour, day, month, weekday = line.split()
    days: list[dict[str, Any]] = [{"day": day, "day_of_week": _weekday_names(weekday)}]
    if not day.startswith("*") and not weekday.startswith("*"):  # crontab then takes either, APScheduler only both
        days = [{"day": day}, {"day_of_week": _weekday_names(weekday)}]
    trigger = OrTrigger([CronTrigger(minute=minute, hour=hour, month=month, timezone=zone, **one) for one in days])
    due = trigger.get_next_fire_time(None, datetime.fromtimestamp(math.floor(last) + 1, zone))
    if not due:
        return math.inf
    is_repeat = due.fold and not hour.startswith("*")  # of the hour in which clocks go back
    return _next_in_crontab(line, due.timestamp(), zone) if is_repeat else float(due.timestamp())


def _weekday_names(field: str) -> str:
    """Crontab's weekdays as a list of names, which mean the same to both."""
    day = f"([0-7]|{'|'.join(_WEEKDAYS)})"
    names = set()
    for part in field.split(","):
        found = re.fullmatch(rf"{day}(?:-{day})?(?:/([1-7]))?", part.replace("*", "0-6"))
        if not found:
            raise ValueError(f"{part!r} is not a weekday, such as mon, 1 or mon-fri")
        start, end, step = found.groups()
        first = _weekday_number(start)
        last = _weekday_number(end or ("7" if step else start))
        if last < first:
            last += 7
        names |= {_WEEKDAYS[number % 7] for number in range(first, last + 1, int(step or 1))}
    return ",".join(sorted(names))


def _weekday_number(day: str) -> int:
    return int(day) if day.isdecimal() else _WEEKDAYS.index(day)

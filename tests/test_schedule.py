from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from monitor.config.schedule import parse_schedule


def runs(text, start, count, zone=UTC):
    schedule = parse_schedule(text)
    moments = [datetime.fromisoformat(start).replace(tzinfo=zone).timestamp()]
    for _ in range(count):
        moments.append(schedule.next_after(moments[-1], zone))
    return [datetime.fromtimestamp(moment, zone) for moment in moments[1:]]


@pytest.mark.parametrize(
    ("weekdays", "expected"),
    [
        ("0", "Sun"),
        ("7", "Sun"),
        ("1", "Mon"),
        ("MON", "Mon"),
        ("1-5", "Mon Tue Wed Thu Fri"),
        ("0-2", "Mon Tue Sun"),
        ("5-7", "Fri Sat Sun"),
        ("sat-sun", "Sat Sun"),
        ("*/2", "Tue Thu Sat Sun"),
        ("1-5/2,sat", "Mon Wed Fri Sat"),
    ],
)
def test_weekdays_are_numbered_as_in_crontab(weekdays, expected):
    week = [one for one in runs(f"0 8 * * {weekdays}", "2027-01-04", 7) if one < datetime(2027, 1, 11, tzinfo=UTC)]
    assert " ".join(f"{one:%a}" for one in week) == expected


def test_a_day_and_a_weekday_are_alternatives():
    assert [one.day for one in runs("0 0 13 * fri", "2027-01-04", 3)] == [8, 13, 15]


@pytest.mark.parametrize("start", ["2027-03-27", "2027-10-30"])
def test_a_daily_run_happens_once_when_the_clocks_change(start):
    first, second, third = runs("30 2 * * *", start, 3, ZoneInfo("Europe/Paris"))
    assert ((second.date() - first.date()).days, (third.date() - second.date()).days) == (1, 1)
    assert f"{third:%H:%M}" == "02:30"


def test_durations_and_shorthands():
    assert [f"{one:%H:%M}" for one in runs("1h30m", "2027-01-04T00:10", 2)] == ["01:40", "03:10"]
    assert f"{runs('@weekly', '2027-01-04', 1)[0]:%a %H:%M}" == "Sun 00:00"


@pytest.mark.parametrize(
    "text", ["", "0s", "daily", "0 8 * *", "61 * * * *", "0 8 * * 8", "0 8 * * monday", "0 0 30 2 *"]
)
def test_a_wrong_schedule_is_refused(text):
    with pytest.raises(ValueError, match=r"is not a|never comes"):
        parse_schedule(text)

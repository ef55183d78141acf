"""Times that are read at once are those that are read one by one."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitor.decode.batch import Problems
from monitor.decode.cells import Cells
from monitor.decode.times import read_times
from monitor.decode.uniform_times import uniform_times

# Around both changes of the clocks in Berlin, and one at midnight in Santiago.
STARTS = datetime(2024, 3, 30, 22), datetime(2024, 10, 26, 22), datetime(2024, 4, 6, 20)
MOMENTS = [start + step * timedelta(minutes=19, microseconds=250_000) for start in STARTS for step in range(24)]
ISO = ["%F", "%F %H:%M", "%FT%T", "%F %T.%f999", "%FT%TZ", "%F %T.%f UTC", "%FT%T+05:30", "%F %T-%H%M", "%F %T+%H"]
PATTERNS = ["%d/%m/%Y %H:%M", "%Y%m%d", "%Y年%m月%d日 %H:%M:%S"]


def one_by_one(values, zone, pattern):
    problems = Problems()
    seconds = [read_times(Cells("timestamp", [value], problems), zone, 2e9, pattern)[0] for value in values]
    assert not problems
    return seconds


@pytest.mark.parametrize("zone", [None, ZoneInfo("Europe/Berlin"), ZoneInfo("America/Santiago")])
@pytest.mark.parametrize("form", ISO + PATTERNS)
def test_a_common_spelling_is_read_at_once(form, zone):
    pattern = form if form in PATTERNS else None
    values = [moment.strftime(form) for moment in MOMENTS]
    for some in values, [None, *values], np.array(values) if form.isascii() else values:
        np.testing.assert_array_equal(uniform_times(some, pattern, zone), one_by_one(some, zone, pattern))


def test_fractions_may_differ_in_length():
    values = [f"{moment:%FT%T.%f}".rstrip("0").rstrip(".") + "Z" for moment in MOMENTS]
    assert uniform_times(values, None, None).tolist() == one_by_one(values, None, None)


@pytest.mark.parametrize(
    "odd", ["2024-02-30T00:00+00:00", "2024-03-01T24:00+00:00", "2024-03-01T00:00+24:00", "2024-03", "", "now", 5, [1]]
)
def test_an_odd_value_leaves_all_to_a_closer_look(odd):
    assert uniform_times(["2024-03-01T00:00+00:00", odd], None, None) is None


@pytest.mark.parametrize("wrong", ["2023-02-29 00:00", "2024-13-01 00:00", "2024-00-10 00:00", "2024-01-00 00:00"])
def test_an_impossible_date_among_thousands_costs_only_its_row(wrong):
    problems = Problems()
    seconds = read_times(Cells("timestamp", ["2024-02-29 00:00"] * 5000 + [wrong], problems), None, 2e9)
    assert list(problems) == [5000]
    assert set(seconds[:-1]) == {datetime(2024, 2, 29, tzinfo=UTC).timestamp()}


@pytest.mark.parametrize("pattern", ["%Y-%d-%m", "%y-%m-%d", "%Y-%m-%d 0", "%d-%m-%Y", "unix"])
def test_a_pattern_must_fit(pattern):
    assert uniform_times(["2024-03-13"], pattern, None) is None

"""What an event may hold, and what is said of one that is wrong."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.rig import DAY, START

PAIR = {"id": "a", "prediction": 1, "outcome": 1}


@pytest.mark.parametrize(
    ("change", "field", "reason"),
    [
        ({"outcome": float("nan")}, "outcome", "invalid_value"),
        ({"prediction": float("inf")}, "prediction", "invalid_value"),
        ({"outcome": "abc"}, "outcome", "invalid_value"),
        ({"outcome": True}, "outcome", "invalid_value"),
        ({"outcome": [1]}, "outcome", "invalid_value"),
        ({"outcome": 1e300}, "outcome", "invalid_value"),
        ({"outcome": 10**400}, "outcome", "invalid_value"),
        ({"weight": 0}, "weight", "invalid_value"),
        ({"id": None, "outcome": None}, "id", "missing_id"),
        ({"id": "x" * 257}, "id", "too_long"),
        ({"id": {"a": 1}}, "id", "invalid_value"),
        ({"id": "\ud800"}, None, "malformed"),
        ({"region": "x" * 257}, "region", "too_long"),
        ({"prediction": None, "outcome": "N/A"}, None, "empty"),
        ({"timestamp": -1e38}, "timestamp", "invalid_value"),
        ({"timestamp": "0001-01-01T00:00:00Z"}, "timestamp", "invalid_value"),
        ({"timestamp": "yesterday"}, "timestamp", "invalid_value"),
        ({"timestamp": START + 2 * DAY}, "timestamp", "future_timestamp"),
        ({"timestamp": "9999-01-01"}, "timestamp", "future_timestamp"),
    ],
)
def test_a_bad_row_is_rejected_alone(rig, change, field, reason):
    monitor = rig(segments=["region"])
    problems = monitor.send(
        PAIR | {"id": "b"}, PAIR | change, PAIR | {"id": "c", "outcome": "3", "other": float("nan")}
    )
    assert {row: (problem.field, problem.reason) for row, problem in problems.items()} == {1: (field, reason)}
    assert monitor.scrape().get("model_mae", window="1h") == 1


def test_yes_and_no_are_classes_and_maybe_is_not(rig):
    monitor = rig("binary", classes=["no", "yes"])
    problems = monitor.send(*({"prediction": 0.8, "outcome": outcome} for outcome in ("yes", "no", "maybe", "Yes")))
    assert [(row, problem.reason) for row, problem in problems.items()] == [(2, "unknown_class")]
    assert monitor.scrape().get("model_accuracy", window="1h") == pytest.approx(2 / 3)


def test_a_score_that_is_no_probability_is_rejected(rig):
    assert "scores: raw" in rig("binary").send({"prediction": 1.5, "outcome": 1})[0].error


def test_every_spelling_of_a_moment_is_the_same(rig, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        noon = int(datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp())
        spellings = ["2027-01-01T12:00Z", "2027-01-01T21:00+09:00", "2027-01-01 12:00:00", "2027-01-01t12:00:00.000z"]
        spellings += [noon, noon * 1000, noon * 10**6, noon * 10**9, str(noon * 1000), float(noon)]
        monitor = rig()
        assert not monitor.send(*({"id": 1, "outcome": 1, "timestamp": spelling} for spelling in spellings))
        assert monitor.scrape().get("model_duplicates_total") == len(spellings) - 1
    finally:
        monkeypatch.undo()
        time.tzset()


def test_timezone_applies_where_a_time_names_none(rig):
    monitor = rig(timezone="Asia/Tokyo")
    monitor.send(*({"id": 1, "outcome": 1, "timestamp": at} for at in ("2027-01-01 21:00", "2027-01-01T12:00Z")))
    assert monitor.scrape().get("model_duplicates_total") == 1


def test_a_field_that_only_a_late_line_has_is_read(rig):
    monitor = rig(windows=["1h"])
    monitor.send(*[{"prediction": 0, "outcome": 0}] * 999, {"prediction": 0, "outcome": 2, "weight": 999})
    assert monitor.scrape().get("model_mae") == 1


def test_fields_that_the_config_does_not_name_are_never_stored(rig):
    monitor = rig()
    monitor.send(PAIR | {"id": "the-named-field", "email": "private-detail"})
    monitor.scrape()
    stored = b"".join(path.read_bytes() for path in monitor.folder.glob("data/models/m/*"))
    assert b"the-named-field" in stored
    assert b"private-detail" not in stored

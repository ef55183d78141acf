"""The history by hour, day, week and month, against pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from monitor.history import archive
from monitor.pipeline.periods import PeriodQuery, periods_of, read_periods
from tests.support.daemon import Daemon, run
from tests.support.outside import shared_data
from tests.support.rig import DAY, HOUR, START, Rig

FLIGHTS = {
    "task": "regression",
    "fields": {"prediction": "delay_forecast", "outcome": "arr_delay"},
    "timezone": "America/New_York",
    "segments": ["origin"],
    "metrics": ["mae", "rmse"],
    "alerts": [],
}
PLAIN = {"task": "regression", "metrics": ["mae"], "alerts": [], "max_delay": "1h", "windows": [10]}


def history(rig, by="day", **question):
    return periods_of(rig.model, PeriodQuery(by, **question), rig.now)


def sizes(rig, by="day", **question):
    return [period.samples for period in history(rig, by, **question)]


def expire(rig):
    for _ in range(3):
        rig.wait(16 * DAY)
    for stream in rig.model.streams:
        with stream.opened(rig.now) as opened:
            assert not list(opened.ledger.pairs.after(0))


def pair(timestamp, error=1, **fields):
    return {"prediction": 0, "outcome": error, "timestamp": timestamp, **fields}


def assert_equals_pandas(rig, flights):
    local = pd.to_datetime(flights.timestamp).dt.tz_convert("America/New_York").dt.tz_localize(None)
    errors = (flights.arr_delay - flights.delay_forecast).abs()
    for by, frequency in ("day", "D"), ("week", "W"), ("month", "M"):
        starts = local.dt.to_period(frequency).dt.start_time.dt.tz_localize("America/New_York")
        for field, keys in ("", [starts]), ("origin", [starts, flights.origin]):
            expected = errors.groupby(keys).agg(["size", "mean"])
            found = history(rig, by, field=field)
            assert [one.start for one in found] == [one.timestamp() for one in expected.index.get_level_values(0)]
            assert [one.samples for one in found] == expected["size"].tolist()
            assert [one.metrics["mae"] for one in found] == pytest.approx(expected["mean"].tolist(), rel=1e-12)


def test_a_shuffled_backfill_equals_pandas_after_a_correction_a_crash_and_expiry(tmp_path):
    flights = pd.read_csv(shared_data("flights/flights.csv.gz")).dropna(subset="arr_delay")
    flights = flights[["timestamp", "origin", "delay_forecast", "arr_delay"]].sample(frac=1, random_state=0)
    flights["id"] = flights.index
    rig = Rig(tmp_path, **FLIGHTS)
    for start in range(0, len(flights), 50_000):
        assert not rig.send(*flights[start : start + 50_000].to_dict("records"))
        history(rig)
    assert_equals_pandas(rig, flights)

    flights.loc[flights.index[:50], "arr_delay"] += 500
    rig.send(*flights[["id", "arr_delay"]][:50].to_dict("records"))
    assert_equals_pandas(rig, flights)
    expire(rig)
    assert_equals_pandas(rig, flights)
    rig.restart(crash=True)
    assert_equals_pandas(rig, flights)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("America/New_York", "2026-03-08", 23),
        ("America/New_York", "2026-11-01", 25),
        ("Asia/Kolkata", "2026-11-01", 24),
    ],
)
def test_days_and_hours_are_local(tmp_path, zone, day, hours):
    midnight = pd.Timestamp(day, tz=zone).timestamp()
    rig = Rig(tmp_path, **PLAIN, timezone=zone)
    rig.send(*(pair(midnight + minutes * 60) for minutes in range(-60, 60 * 30, 10)))
    for _ in "stored", "expired":
        (found,) = history(rig, since=midnight + 5, until=midnight + 6)
        assert (found.start, found.end, found.samples) == (midnight, midnight + hours * HOUR, 6 * hours)
        by_hour = history(rig, "hour", since=found.start, until=found.end)
        assert [(one.start, one.samples) for one in by_hour] == [(midnight + at * HOUR, 6) for at in range(hours)]
        expire(rig)


@pytest.mark.parametrize(("clock", "days_ago"), [("prediction", 5), ("outcome", 3), ("arrival", 0)])
def test_it_follows_window_by(tmp_path, clock, days_ago):
    rig = Rig(tmp_path, **PLAIN, window_by=clock)
    rig.send(pair(START - 5 * DAY, outcome_timestamp=START - 3 * DAY))
    assert [one.start for one in history(rig)] == [(START // DAY - days_ago) * DAY]


def test_days_and_hours_are_bounded_and_none_is_given_in_part(tmp_path):
    rig = Rig(tmp_path, **PLAIN)
    rig.send(*(pair(START - days * DAY) for days in range(500)))
    assert len(history(rig)) == len(history(rig, "hour")) == 500
    expire(rig)
    assert len(history(rig)) == archive.KEPT_DAYS
    assert len(history(rig, "hour")) == 15
    rig.send(pair(START - 450 * DAY), pair(START - 20 * DAY), pair(START))
    assert sorted(sizes(rig)) == [1] * (archive.KEPT_DAYS - 2) + [2, 2]
    assert sizes(rig, "hour") == [1] * 14 + [2]


def test_a_config_edit_keeps_what_it_can(tmp_path):
    rig = Rig(tmp_path, **PLAIN, segments=["a"])
    rig.send(pair(START - DAY, 2, a="x"), pair(START, 2, a="x"))
    expire(rig)
    rig.reload(metrics=["mae", "rmse"], segments=["b"], windows=["2h"])
    rig.send(pair(START, 4, b="y"), pair(START + DAY, 4, b="y"))
    for _ in "stored", "expired":
        assert [one.metrics for one in history(rig)] == [{"mae": 2}, {"mae": 3}, {"mae": 4, "rmse": 4}]
        assert [(one.segment, one.samples) for one in history(rig, field="b")] == [("y", 1)]
        expire(rig)
    rig.reload(segments=["a"], timezone="Europe/Paris")
    assert sizes(rig) == [1, 2, 1]
    assert sizes(rig, field="a", segment="x") == [1]


def test_segments_beyond_the_cap_are_pooled_and_a_named_one_is_whole(tmp_path):
    rig = Rig(tmp_path, **PLAIN, segments=["a"], max_segments=2)
    monday = pd.Timestamp("2026-11-02", tz="UTC").timestamp()
    rig.send(*(pair(monday, a=name) for name in "xxxyyz"), *(pair(monday + DAY, a=name) for name in "xz"), pair(monday))
    expected = {"x": 4, "y": 2, "__other__": 2, "__missing__": 1}
    assert {one.segment: one.samples for one in history(rig, "week", field="a")} == expected


def test_a_late_outcome_keeps_its_segment_s_name(tmp_path):
    rig = Rig(tmp_path, task="regression", segments=["a"])
    rig.send({"id": 1, "prediction": 0, "a": "x"})
    rig.wait(13 * DAY)
    rig.send({"id": 1, "outcome": 1})
    rig.wait(5 * DAY)
    expire(rig)
    assert [one.segment for one in history(rig, field="a")] == ["x"]


def test_partitions_are_pooled_and_scores_stay_exact(tmp_path):
    rig = Rig(tmp_path, partitions=["0", "1"], task="binary", metrics=["auc"], alerts=[])
    random = np.random.default_rng(0)
    scores = random.random(12_000)
    outcomes = (random.random(len(scores)) < scores).astype(int)
    events = [{"prediction": p, "outcome": y} for p, y in zip(scores.tolist(), outcomes.tolist(), strict=True)]
    rig.send(*events[:9000], partition="0")
    rig.send(*events[9000:], partition="1")
    expire(rig)
    assert [one.metrics["auc"] for one in history(rig)] == [pytest.approx(roc_auc_score(outcomes, scores), rel=1e-12)]


def test_corrections_and_expiry_during_a_reading_count_once(tmp_path):
    rig = Rig(tmp_path, **PLAIN)
    rig.send(pair(START, id=1), pair(START, id=2))
    reading = read_periods(rig.model, PeriodQuery(), rig.now)
    next(reading)
    rig.send({"id": 1, "outcome": 5})
    rig.wait(2 * DAY)
    rig.wait(2 * DAY)
    with pytest.raises(StopIteration) as end:
        while True:
            next(reading)
    assert [one.samples for one in end.value.value] == [2]
    assert [one.metrics for one in history(rig)] == [{"mae": 3}]
    expire(rig)
    assert [one.metrics for one in history(rig)] == [{"mae": 3}]


def test_the_endpoint_and_replay_agree(tmp_path):
    events = [pair(f"2026-11-0{day}T12:00:00Z", day, a="x") for day in (1, 2, 3)]
    daemon = Daemon(tmp_path, {"m": PLAIN | {"segments": ["a"]}}).start()

    def get(query):
        response = daemon.request("GET", f"/v1/models/m/history?{query}")
        return response.status, json.loads(response.body)

    try:
        daemon.post(events)
        served = get("by=week")[1]["periods"]
        assert [(one["samples"], one["metrics"]) for one in served] == [(1, {"mae": 1}), (2, {"mae": 2.5})]
        (only,) = get("since=2026-11-02T01:00:00+01:00&until=2026-11-03&field=a&segment=x")[1]["periods"]
        assert (only["segment"], only["metrics"]) == ("x", {"mae": 2})
        for query in "by=year", "since=soon", "field=b", "segment=x", "sinse=1d", "since=1d&until=2d":
            assert get(query)[0] == 400
    finally:
        daemon.kill()
    (tmp_path / "events.ndjson").write_text("\n".join(map(json.dumps, events)))
    replay = ("replay", daemon.config, tmp_path / "events.ndjson", "--by", "week")
    replayed = json.loads(run(*replay, "--json").stdout)["m"]["periods"]
    assert [one["start"] for one in replayed] == ["2026-10-26T00:00:00Z", "2026-11-02T00:00:00Z"]
    assert [one["metrics"] for one in replayed] == [one["metrics"] for one in served]
    assert "2026-10-26" in run(*replay).stdout

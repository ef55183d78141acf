"""The first pairs are the first by their own time, and never those of an incident."""

import numpy as np
import pytest

from monitor.baseline import thinning
from monitor.store.records import IncidentSpan
from tests.support.rig import DAY, HOUR, MINUTE, START

WORSE = {"name": "Worse", "metric": "mae", "worse_by": "5%", "window": 200}
STEP = 5 * MINUTE

# Each setting, with the number of pairs that it takes at one a `STEP`.
SETTINGS = [({}, 1000), ({"first": 500}, 500), ({"first": "7d"}, 2016)]
each_setting = pytest.mark.parametrize(("setting", "size"), SETTINGS, ids=["default", "count", "span"])


def history(count=3000, start=START - 20 * DAY):
    """Pairs whose error grows a little with each, so that the baseline's value tells which it holds."""
    return [
        {"prediction": 0, "outcome": 1 + n / 1e5, "timestamp": start + n * STEP, "region": "abc"[n % 3]}
        for n in range(count)
    ]


def feed(rig, events, batch=250):
    for start in range(0, len(events), batch):
        assert not rig.send(*events[start : start + batch])
        rig.wait(1)


def baseline(rig):
    scrape = rig.scrape()
    return scrape.get("model_baseline_samples"), scrape.get("model_mae_baseline", window="last_1000")


def of_first(size):
    return size, pytest.approx(1 + (size - 1) / 2e5, rel=1e-9)


def stray(timestamp):
    return {"prediction": 0, "outcome": 1000, "timestamp": timestamp}


@each_setting
@pytest.mark.parametrize("position", [0, 100, 3000])
def test_a_few_pairs_stamped_long_ago_are_left_out(rig, setting, size, position):
    rig = rig(baseline=setting, alerts=[])
    events = history()
    events[position:position] = [stray("1980-01-01T00:00:01Z"), stray("1980-01-01T00:00:02Z"), stray(1e9)]
    feed(rig, events)
    assert baseline(rig) == of_first(size)


@each_setting
@pytest.mark.parametrize("days", [0.9, 6.9, 30])
def test_a_trial_days_before_the_traffic_is_left_out(rig, setting, size, days):
    rig = rig(baseline=setting, alerts=[])
    rig.send_pairs([1000, 1000], [0, 0])
    rig.wait(days * DAY)
    events = history(start=rig.now)
    for start, end in (0, 1), (1, 20), (20, 400), (400, 3000):
        assert not rig.scrape().get("model_baseline_ready")
        rig.now = events[end - 1]["timestamp"]
        rig.send(*events[start:end])
    assert baseline(rig) == of_first(size)


@each_setting
def test_a_live_pair_before_a_backfill_does_not_end_the_baseline(rig, setting, size):
    rig = rig(baseline=setting, alerts=[])
    rig.send(stray(rig.now))
    events = history()
    feed(rig, events[:400], batch=100)
    assert not rig.scrape().get("model_baseline_ready")
    feed(rig, events[400:])
    assert baseline(rig) == of_first(size)


@each_setting
@pytest.mark.parametrize("order", ["reversed", "shuffled", "shuffled files"])
def test_a_backfill_in_any_order_gives_the_baseline_of_time_order(rig, setting, size, order):
    events = history(3300)
    random = np.random.default_rng(0)
    positions = {
        "reversed": np.arange(3300)[::-1],
        "shuffled": random.permutation(3300),
        "shuffled files": random.permutation(np.arange(3300).reshape(-1, 300)).ravel(),
    }[order]
    in_order, other = (rig(baseline=setting, segments=["region"], alerts=[WORSE]) for _ in range(2))
    feed(in_order, events)
    feed(other, [events[position] for position in positions[:1500]])
    other.restart(crash=True)
    feed(other, [events[position] for position in positions[1500:]])
    assert baseline(other) == of_first(size)
    by_region = [one.scrape().by("segment", "model_segment_mae_baseline", window="1h") for one in (in_order, other)]
    assert len(by_region[0]) == 3 and by_region[1] == pytest.approx(by_region[0], rel=1e-9)


def test_an_even_sample_of_a_reversed_backfill_covers_the_right_span(rig, monkeypatch):
    monkeypatch.setattr(thinning, "OVERALL_ROWS", 300)
    rig = rig(baseline={"first": "7d"}, alerts=[])
    feed(rig, history()[::-1])
    assert baseline(rig) == (pytest.approx(2016, rel=0.05), pytest.approx(1 + 2015 / 2e5, abs=3e-4))


def test_a_model_that_runs_in_small_batches_has_no_strays(rig):
    rig = rig(baseline={"first": "7d"}, alerts=[])
    for _ in range(8):
        rig.send_pairs([1] * 10, [0] * 10)
        rig.wait(DAY)
    assert baseline(rig) == (70, 1)


def test_a_baseline_that_has_stood_for_a_day_takes_no_earlier_pairs(rig):
    rig = rig(baseline={"first": 100}, alerts=[])
    rig.send_pairs([2] * 100, [0] * 100)
    rig.wait(DAY + HOUR)
    feed(rig, history(500))
    assert baseline(rig) == (100, 2)


def traffic(rig, error, big=200, small=10, **where):
    sizes = {"big": big, "small": small}
    pairs = ({"prediction": 0, "outcome": error, "region": name} for name in sizes for _ in range(sizes[name]))
    rig.send(*pairs, **where)
    rig.wait(MINUTE)


def small_baseline(rig):
    return rig.scrape().get("model_segment_mae_baseline", window="1h", segment="small")


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("first_bad_batch", [10, 200], ids=["learning", "finishing"])
def test_a_small_segment_learns_nothing_during_a_breach(rig, first_bad_batch, crash):
    rig = rig(baseline={"first": 100}, segments=["region"], alerts=[WORSE])
    traffic(rig, 1)
    traffic(rig, 9, small=first_bad_batch)
    rig.restart(crash)
    traffic(rig, 9, small=200)
    assert rig.scrape().get("model_alert_breached") == 1
    assert small_baseline(rig) is None
    traffic(rig, 1)
    traffic(rig, 1, small=100)
    assert rig.scrape().get("model_alert_breached") == 0
    assert small_baseline(rig) == 1


@pytest.mark.parametrize(("severity", "learned"), [("warning", None), ("info", 9)])
def test_a_segments_own_breach_above_info_pauses_only_that_segment(rig, severity, learned):
    alert = {"metric": "mae", "above": 5, "min_samples": 1, "where": {"region": "small"}, "severity": severity}
    rig = rig(baseline={"first": 100}, segments=["region"], alerts=[alert])
    traffic(rig, 1, small=0)
    traffic(rig, 9, big=0)
    traffic(rig, 9, big=0, small=100)
    rig.send_pairs([3] * 100, [0] * 100, region="new")
    assert small_baseline(rig) == learned
    assert rig.scrape().get("model_segment_mae_baseline", window="1h", segment="new") == 3


def test_a_limit_that_is_breached_from_the_start_does_not_prevent_the_first_baseline(rig):
    rig = rig(baseline={"first": 500}, alerts=[{"metric": "mae", "above": 0.5}])
    for _ in range(3):
        traffic(rig, 1)
    assert baseline(rig) == (500, 1)


def test_a_stream_can_be_told_of_an_incident_that_began_earlier(rig):
    rig = rig(baseline={"first": 1000}, alerts=[])
    traffic(rig, 1)
    onset = rig.now - 1
    traffic(rig, 9)
    rig.model.stream.set_incidents([IncidentSpan("", "", onset, rig.now - 1)], rig.now)
    traffic(rig, 1, big=1000)
    assert baseline(rig) == (1000, 1)


def test_a_partition_that_arrives_during_an_incident_learns_nothing_from_it(rig):
    rig = rig(baseline={"first": 100}, partitions=["0"], alerts=[WORSE])
    traffic(rig, 1, partition="0")
    traffic(rig, 9, partition="0")
    rig.open_partition("1")
    traffic(rig, 9, partition="1")
    assert baseline(rig) == (100, 1)
    assert rig.scrape().get("model_alert_breached") == 1

import pytest

from tests.support.rig import DAY, HOUR, MINUTE, START


def samples(monitor):
    return monitor.scrape().by("window", "model_samples")


def segments(monitor, window="last_1000"):
    return monitor.scrape().by("segment", "model_segment_samples", window=window)


def test_a_time_window_empties_during_silence(rig):
    monitor = rig()
    monitor.send_pairs([1], [2])
    monitor.wait(2 * HOUR)
    assert samples(monitor) == {"last_1000": 1, "1h": 0, "24h": 1}
    assert monitor.scrape().by("window", "model_rmse") == {"last_1000": 1, "24h": 1}


@pytest.mark.parametrize(("clock", "inside"), [("prediction", "24h"), ("outcome", "6h"), ("arrival", "1h")])
def test_window_by_picks_the_clock(rig, clock, inside):
    monitor = rig(windows=["1h", "6h", "24h"], window_by=clock)
    monitor.send_pairs([1], [2], timestamp=START - 12 * HOUR, outcome_timestamp=START - 3 * HOUR)
    assert next(window for window, count in samples(monitor).items() if count) == inside


def test_a_lagged_window_waits_for_slow_outcomes(rig):
    monitor = rig(windows=[{"length": "1h", "lag": "2h"}], window_by="prediction")
    monitor.send({"id": 1, "prediction": 1, "outcome": 1}, {"id": 2, "prediction": 1})
    monitor.wait(110 * MINUTE)
    monitor.send({"id": 2, "outcome": 1})
    assert samples(monitor) == {"1h_lag_2h": 0}
    monitor.restart()
    monitor.wait(12 * MINUTE)
    assert samples(monitor) == {"1h_lag_2h": 2}
    monitor.wait(HOUR)
    assert samples(monitor) == {"1h_lag_2h": 0}


def test_pairs_too_old_for_every_time_window_are_counted(rig):
    monitor = rig()
    monitor.send_pairs([1], [2], timestamp=START - 2 * DAY)
    assert samples(monitor) == {"last_1000": 1, "1h": 0, "24h": 0}
    assert monitor.scrape().get("model_late_pairs_total") == 1


def test_each_segment_has_its_own_last_n(rig):
    monitor = rig(windows=[2], segments=["region"])
    monitor.send_pairs([9, 1, 3], [0, 0, 0], region="rare")
    monitor.send_pairs([5] * 50, [0] * 50, region="busy")
    assert monitor.scrape().by("segment", "model_segment_mae") == {"rare": 2, "busy": 5}


def test_segments_past_the_cap_are_pooled_until_others_fall_silent(rig):
    monitor = rig(segments=["user"], max_segments=50)
    monitor.send(*({"prediction": 1, "outcome": 1, "user": user} for user in [None, *range(10_000)]))
    assert segments(monitor, "1h") == {"__missing__": 1, "__other__": 9950} | {str(user): 1 for user in range(50)}
    monitor.wait(20 * HOUR)
    monitor.send_pairs([1], [1], user=3)
    monitor.wait(5 * HOUR)
    monitor.send_pairs([1], [1], user=9999)
    assert segments(monitor) == {"3": 2, "9999": 1}


def test_different_values_never_share_a_label(rig):
    monitor = rig(segments=["a", ["a", "b"]])
    values = [("x,y", "z"), ("x", "y,z"), ("__other__", None), ("__missing__", None), (None, 'q"\n\\'), (None, None)]
    monitor.send(*({"prediction": 1, "outcome": 1, "a": a, "b": b} for a, b in values))
    scrape = monitor.scrape()
    assert len(scrape.by("segment", "model_segment_samples", window="1h", field="a,b")) == 6
    alone = scrape.by("segment", "model_segment_samples", window="1h", field="a")
    assert alone == {"x,y": 1, "x": 1, r"\__other__": 1, r"\__missing__": 1, "__missing__": 2}


def test_a_new_metric_or_window_is_filled_from_stored_pairs(rig):
    monitor = rig(metrics=["mae"], windows=[2], segments=["region"], alerts=[])
    monitor.send_pairs([7, 1, 3], [0, 0, 0], region="eu")
    monitor.wait(2 * HOUR)
    monitor.reload(metrics=["mae", "max_error"], windows=[2, 10, "1h", "3h"])
    for name in "model_max_error", "model_segment_max_error":
        assert monitor.scrape().by("window", name) == {"last_2": 3, "last_10": 7, "3h": 7}


@pytest.mark.parametrize("crash", [False, True])
def test_windows_outlast_the_stored_events(rig, crash):
    monitor = rig(metrics=["mae"], windows=[5, "30d"], max_delay="1h")
    monitor.send_pairs([1, 3], [0, 0])
    monitor.wait(20 * DAY)
    monitor.restart(crash, metrics=["rmse", "mae"])
    assert monitor.scrape().by("window", "model_mae") == {"last_5": 2, "30d": 2}
    monitor.wait(20 * DAY)
    monitor.wait(DAY)
    monitor.restart(crash, metrics=["max_error"])
    assert monitor.scrape().by("window", "model_max_error") == {"last_5": 3}


def test_a_segment_keeps_its_name_after_the_stored_texts_have_gone(rig):
    monitor = rig(windows=[5], segments=["region"], max_delay="1m", alerts=[])
    monitor.send_pairs([1], [0], region="eu")
    for _ in range(3):
        monitor.wait(HOUR)
    monitor.restart(crash=True, metrics=["max_error"])
    assert segments(monitor, "last_5") == {"eu": 1}


def test_a_clock_that_steps_loses_nothing(rig):
    monitor = rig(segments=["region"])
    monitor.send({"id": 1, "prediction": 1, "region": "eu"}, {"prediction": 1, "outcome": 1, "region": "eu"})
    for step in 400 * DAY, -800 * DAY, 400 * DAY:
        monitor.scrape()
        monitor.now += step
        monitor.pipeline.give_grace(step)
        monitor.wait(MINUTE)
    monitor.send({"id": 1, "outcome": 1})
    assert segments(monitor, "1h") == {"eu": 2}

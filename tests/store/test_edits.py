"""No edit of the config destroys what was learned, and a reload gives what a restart gives."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.rig import DAY, HOUR, MINUTE, Rig

WORSE = {"name": "Worse", "metric": "mae", "worse_by": "5%"}
DRIFT = {"name": "Drift", "metric": {"feature_psi": {"feature": "size"}}, "worse_by": 0.2, "severity": "info"}
ORIGINAL = {
    "task": "regression",
    "metrics": ["mae"],
    "segments": ["region"],
    "features": ["size"],
    "windows": [300, "24h"],
    "window_by": "outcome",
    "max_delay": "1h",
    "baseline": {"first": 500},
    "alerts": [WORSE, DRIFT],
}
EDITS = [
    {"baseline": {"first": 600}},
    {"baseline": {"first": 200}},
    {"baseline": {"first": "7d"}},
    {"baseline": {}},
    {"features": ["size", "colour"]},
    {"features": ["colour"], "alerts": [WORSE]},
    {"metrics": ["rmse", "mae"]},
    {"windows": [100, "10m"]},
    {"windows": [300, "1d", 1000]},
    {"segments": []},
    {"segments": ["colour", "region"]},
    {"window_by": "arrival"},
    {"alerts": []},
    {"alerts": [WORSE | {"worse_by": "10%"}, DRIFT]},
]
WAYS = {
    "reload": lambda rig, changes: rig.reload(**changes),
    "restart": lambda rig, changes: rig.restart(**changes),
    "crash": lambda rig, changes: rig.restart(crash=True, **changes),
}


def send(rig, count, error, shift=0):
    """Every pair is off by `error`."""
    sizes = np.random.default_rng(count).integers(100, size=count) + shift
    common = {"prediction": 0, "outcome": error}
    rig.send(*(common | {"size": int(size), "region": "ab"[size % 2], "colour": size % 3 * 1.0} for size in sizes))


def break_down(rig, silence=2 * DAY):
    send(rig, 500, 1)
    rig.wait(silence)
    send(rig, 1000, 5, shift=60)
    rig.wait(MINUTE)
    assert breached(rig) == {"Worse": 1, "Drift": 1}


def breached(rig):
    return rig.scrape().by("alert", "model_alert_breached")


def baseline(rig):
    return max(rig.scrape().by("window", "model_mae_baseline").values())


def learned(rig):
    """The series that no edit may change for good. Time windows of predictions last only as long as their events."""
    values = rig.scrape().values()
    names = "model_mae", "model_samples", "model_segment_", "model_baseline_", "model_alert_breached"
    return {key: value for key, value in values.items() if key[0].startswith(names)}


@settings(max_examples=15)
@given(
    st.sampled_from([MINUTE, 2 * DAY]),
    st.lists(st.tuples(st.sampled_from([*EDITS, ORIGINAL, {}]), st.sampled_from(list(WAYS))), min_size=1, max_size=5),
    st.sampled_from([0, 2 * HOUR]),
)
def test_the_baseline_and_the_breach_survive_edits_and_their_undoing(silence, steps, pause):
    with TemporaryDirectory() as folder, closing(Rig(Path(folder), **ORIGINAL)) as rig:
        break_down(rig, silence)
        before = learned(rig)
        for edit, way in steps:
            WAYS[way](rig, ORIGINAL | edit)
            rig.wait(pause)
            assert baseline(rig) == 1
            assert breached(rig) == {alert["name"]: 1 for alert in rig.settings["alerts"]}
        WAYS[steps[0][1]](rig, ORIGINAL)
        assert learned(rig) == pytest.approx(before)


@pytest.mark.parametrize("edit", EDITS)
def test_a_reload_and_a_restart_give_the_same(rig, edit):
    results = []
    for way in "reload", "restart":
        one = rig(**ORIGINAL)
        break_down(one)
        WAYS[way](one, edit)
        send(one, 200, 5, shift=60)
        assert baseline(one) == 1
        results.append(one.scrape().values())
    assert results[0] == pytest.approx(results[1])


def test_a_larger_baseline_takes_its_further_pairs_after_the_incident(rig):
    rig = rig(**ORIGINAL | {"windows": [300]})
    break_down(rig)
    rig.reload(baseline={"first": 600})
    for error, samples in (5, 500), (1, 500), (1, 600):
        send(rig, 300, error)
        rig.wait(MINUTE)
        assert (baseline(rig), rig.scrape().get("model_baseline_samples")) == (1, samples)


def test_a_healthy_model_learns_a_new_setting_from_its_stored_pairs(rig):
    rig = rig(**ORIGINAL | {"alerts": []})
    send(rig, 500, 1)
    send(rig, 1000, 3)
    assert baseline(rig) == 1
    rig.reload(baseline={"first": 1000})
    assert baseline(rig) == 2


def test_a_longer_span_goes_on_where_the_expired_one_ended(rig):
    rig = rig(**ORIGINAL | {"baseline": {"first": "1d"}, "alerts": []})
    for day in range(14):
        if day == 8:
            rig.reload(baseline={"first": "3d"})
        for _ in range(2):
            send(rig, 50, 1)
            rig.wait(DAY / 2)
    assert rig.scrape().get("model_baseline_samples") == pytest.approx(300, abs=50)


def test_a_feature_that_is_listed_later_has_its_own_baseline_and_is_not_missing_before(rig):
    rig = rig(**ORIGINAL)
    break_down(rig)
    rig.reload(features=["size", "colour"])
    assert rig.scrape().get("model_feature_missing_ratio", feature="colour", window="last_300") is None
    assert breached(rig)["Drift"] == 1
    send(rig, 100, 1)
    assert rig.scrape().by("window", "model_feature_missing_ratio", feature="colour") == {"last_300": 0, "24h": 0}
    rig.wait(2 * DAY)
    for _ in range(3):
        send(rig, 600, 1)
        rig.wait(MINUTE)
    rig.restart()
    assert rig.scrape().get("model_feature_psi", feature="colour", window="last_300") < 0.1


def test_a_feature_that_is_listed_again_has_its_old_baseline(rig):
    rig = rig(**ORIGINAL)
    break_down(rig)
    rig.reload(features=[], alerts=[WORSE])
    send(rig, 200, 5, shift=60)
    rig.reload(**ORIGINAL)
    assert rig.scrape().by("window", "model_feature_missing_ratio") == {"last_300": 0, "24h": 0}
    send(rig, 300, 5, shift=60)
    assert rig.scrape().get("model_feature_psi", window="last_300") > 1


def test_a_reload_takes_up_a_new_spelling_and_an_edited_baseline_file(rig, tmp_path):
    (tmp_path / "holdout.csv").write_text("prediction,outcome\n0,1\n")
    rig = rig(windows=["60m"], baseline={"file": "../holdout.csv"}, alerts=[])
    send(rig, 10, 1)
    rig.reload(windows=["1h"])
    assert rig.scrape().by("window", "model_samples") == {"1h": 10}
    (tmp_path / "holdout.csv").write_text("prediction,outcome\n0,2\n")
    rig.reload()
    assert baseline(rig) == 2

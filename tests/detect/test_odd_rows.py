"""No accepted value, time or segment makes the detection fail, since that would stop the model's join."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.pipeline.reset import reset_baseline
from tests.support.logs import during, incidents, log, post, replayed
from tests.support.rig import DAY, START, Rig

VALUES = {
    "usual": lambda random, size: random.normal(10, 1, size),
    "zero": lambda random, size: np.zeros(size),
    "rare": lambda random, size: random.random(size) // 0.99,
    "tiny": lambda random, size: random.random(size) * 1e-300,
    "any size": lambda random, size: random.choice([-1, 1], size) * 10 ** random.uniform(-99, 37, size),
}
spells = st.fixed_dictionaries(
    {
        "size": st.sampled_from([1, 40, 300]),
        "days": st.sampled_from([0, 0.01, 3, 12, 400]),
        "prediction": st.sampled_from(list(VALUES)),
        "error": st.sampled_from(list(VALUES)),
        "regions": st.sampled_from([1, 3, 50]),
        "then": st.sampled_from(["", "", "reset", "crash", "go back", "other segments"]),
    }
)


@settings(max_examples=10)
@given(st.sampled_from(["regression", "binary"]), st.lists(spells, min_size=3, max_size=7))
def test_odd_rows_are_judged_without_failing(tmp_path_factory, task, spells):
    model = {"segments": ["region"], "max_segments": 5, "features": ["x"], "timezone": "Asia/Kolkata"}
    rig, random = (
        Rig(tmp_path_factory.mktemp("odd"), task=task, metrics=[], windows=[1], **model),
        np.random.default_rng(0),
    )
    start = START - 3000 * DAY
    for spell in spells:
        size = spell["size"]
        prediction, error = (VALUES[spell[name]](random, size) for name in ("prediction", "error"))
        if task == "binary":
            prediction = np.abs(prediction) % 1
        outcome = (prediction > 0.5) ^ (error > 0.5) if task == "binary" else prediction + error
        times = start + np.linspace(0, spell["days"] * DAY, size)
        regions = random.integers(spell["regions"], size=size)
        post(rig, {"timestamp": times, "prediction": prediction, "outcome": outcome * 1, "region": regions, "x": error})
        found = incidents(rig)
        json.dumps(found, allow_nan=False)
        assert all(one["onset"] <= one["opened_at"] <= (one["closed_at"] or np.inf) for one in found)

        start = times[-1] - 30 * DAY * (spell["then"] == "go back")
        if spell["then"] == "reset":
            reset_baseline(rig.model, rig.now)
        elif spell["then"] == "crash":
            rig.restart(crash=True)
        elif spell["then"] == "other segments":
            rig.reload(segments=[] if rig.settings["segments"] else ["region"], max_segments=9)
    rig.close()


@pytest.mark.parametrize(("task", "noise"), [("regression", 0), ("regression", 1e-13), ("binary", 0)])
def test_the_first_errors_of_a_flawless_model_are_told_at_their_size(tmp_path, task, noise):
    columns = log(4, task=task)
    flawless = columns["outcome"] + noise if task == "regression" else columns["outcome"]
    broken = flawless + 3 if task == "regression" else 1 - flawless
    columns["prediction"] = np.where(during(columns, 3), broken, flawless)
    (incident,) = replayed(tmp_path, columns, every=10 * DAY, task=task)["incidents"]
    value, usual = re.search(r"rose to (\S+) .* where (\S+) is usual", incident["alerts"][0]["text"]).groups()
    assert 0.1 < float(value) <= 5
    assert float(usual) == pytest.approx(noise, rel=0.2, abs=0)

"""Values that other tools have got wrong. None means that the series is absent."""

import numpy as np
import pytest
from sklearn import metrics as sk

from tests.support.rig import MINUTE

FLOOR = {"zero_guard": {"policy": "floor", "epsilon": 2}}


@pytest.mark.parametrize(
    ("task", "outcomes", "predictions", "settings", "expected"),
    [
        ("regression", [0, 0, 0, 100], [9, 9, 9, 120], {}, {"mape": 0.2, "mae": 47 / 4, "wape": 0.47}),
        ("regression", [0, 0], [1, 3], {}, {"mape": None, "mpe": None, "wape": None, "r2": None, "mae": 2}),
        ("regression", [-10], [-11], {}, {"mape": 0.1, "max_error": 1, "mse": 1}),
        ("regression", [100], [90], {}, {"mpe": 0.1, "bias": 10}),
        ("regression", [0, -1], [1, 3], FLOOR, {"mape": 1.25, "mpe": 0.75}),
        ("regression", [0.1] * 3, [1, 2, 3], {}, {"r2": None}),
        ("binary", [1, 1], [0.7, 0.9], {}, {"auc": None, "mcc": None, "recall": 1}),
        ("binary", [0, 0, 1, 1], [0.001, 0.002, 0.003, 0.004], {}, {"auc": 1}),
        ("binary", [1, 0], [0.5, 0.5], {}, {"auc": 0.5, "precision": 0.5}),
        ("binary", [0, 0], [0.1, 0.2], {}, {"accuracy": 1, "precision": None, "recall": None, "f1": None}),
        ("binary", [True, "True", 1, 1.0, "1"], [0.9] * 5, {}, {"accuracy": 1}),
        ("binary", [1, 0, 1], [1, 0, 0], {}, {"accuracy": 2 / 3, "log_loss": None, "auc": None}),
        ("binary", [1, 0, 1], [True, False, False], {}, {"accuracy": 2 / 3, "log_loss": None, "auc": None}),
        ("binary", [1, 0, 1], [1, 0.5, 0], {}, {"auc": 0.5}),
        ("binary", [1], [0.0], {}, {"log_loss": -np.log(np.finfo(float).eps)}),
        ("binary", ["b", "a"], ["b", "b"], {"classes": ["a", "b"]}, {"accuracy": 0.5, "auc": None}),
        ("binary", [2, 1, 1], [2, 1, 2], {"classes": [1, 2]}, {"accuracy": 2 / 3, "recall": 1}),
        ("binary", [0, 1], [0.2, 0.3], {"threshold": 0.3}, {"accuracy": 1}),
    ],
)
def test_value(rig, task, outcomes, predictions, settings, expected):
    monitor = rig(task, metrics=list(expected), windows=[100, "1h"], **settings)
    monitor.send_pairs(outcomes, predictions)
    scrape = monitor.scrape()
    for window in "last_100", "1h":
        assert {name: scrape.get(f"model_{name}", window=window) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("size", "errors", "rmse"), [(2, [1e9, 1, 1, 1], 1), (3, [0.1, 0.7, 0.3, 0, 0, 0], 0)])
def test_a_value_that_has_left_a_window_leaves_no_trace(rig, size, errors, rmse):
    monitor = rig(windows=[size, f"{size - 0.5}m"])
    for error in errors:
        monitor.wait(MINUTE)
        monitor.send_pairs([error], [0])
    assert list(monitor.scrape().by("window", "model_rmse").values()) == [rmse, rmse]


def test_r2_of_large_outcomes_with_a_small_spread(rig):
    random = np.random.default_rng(0)
    outcomes = 1e9 + random.normal(size=3000)
    predictions = outcomes + random.normal(size=3000)
    monitor = rig(windows=[3000, "1h"])
    for part in np.split(np.arange(3000), 10):
        monitor.send_pairs(outcomes[part].tolist(), predictions[part].tolist())
        monitor.wait(MINUTE)
    right = pytest.approx(sk.r2_score(outcomes - 1e9, predictions - 1e9), rel=1e-9)
    assert monitor.scrape().by("window", "model_r2") == {"last_3000": right, "1h": right}


def test_auc_is_pooled_over_panes_not_averaged(rig):
    monitor = rig("binary")
    monitor.send_pairs([0, 1], [0.1, 0.2])
    monitor.wait(5 * MINUTE)
    monitor.send_pairs([0, 1], [0.8, 0.9])
    assert monitor.scrape().get("model_auc", window="1h") == 0.75


SPREADS = {
    "even": lambda p: p,
    "tiny": lambda p: p * 1e-12,
    "bunched": lambda p: 0.5 + p * 1e-7,
    "bunched among outliers": lambda p: np.where((p < 0.01) | (p > 0.6), p, 0.3 + p * 1e-9),
    "tied": lambda p: np.where(p < 0.1, 0.1, p.round(4)),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("rarity", [1, 0.05])
def test_auc_over_time_is_close_whatever_the_scores(rig, spread, rarity):
    random = np.random.default_rng(0)
    chances = random.beta(1, 3, 30_000)
    outcomes, scores = (random.random(30_000) < chances * rarity).astype(int), SPREADS[spread](chances)
    monitor = rig("binary", metrics=["auc"], windows=["1h"], segments=["side"], alerts=[])
    for step, part in enumerate(np.split(np.arange(30_000), 20)):
        monitor.send_pairs(outcomes[part].tolist(), scores[part].tolist(), side="a")
        monitor.wait(MINUTE * (step % 8 == 7))
    scrape, right = monitor.scrape(), sk.roc_auc_score(outcomes, scores)
    assert scrape.get("model_auc") == pytest.approx(right, abs=1e-4)
    assert scrape.get("model_segment_auc") == pytest.approx(right, abs=1e-3)

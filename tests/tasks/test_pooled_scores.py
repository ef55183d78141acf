"""Time windows pool scores past a limit. Metrics of their order must stay close to the count window's exact value."""

from collections import Counter

import numpy as np
import pytest

from monitor.tasks.binary.score_metrics import SCORES
from tests.support.rig import MINUTE


def assert_close(model, name, overall, in_segment):
    scrape = model.scrape()
    for series, tolerance in (f"model_{name}", overall), (f"model_segment_{name}", in_segment):
        exact, pooled = scrape.by("window", series).values()
        assert pooled != exact and pooled == pytest.approx(exact, abs=tolerance)


def test_average_precision_of_rare_positives(rig):
    model = rig("binary", scores="raw", metrics=["average_precision"], windows=[100_000, "1h"], segments=["part"])
    rng = np.random.default_rng(0)
    for _ in range(12):
        outcomes = rng.random(5000) < 0.001
        model.send_pairs(outcomes.tolist(), (rng.normal(size=5000) + 2.5 * outcomes).tolist(), part="x")
        model.wait(2 * MINUTE)
    assert_close(model, "average_precision", 5e-4, 5e-3)


@pytest.mark.parametrize("wide", [[0.5], [-1e300, -0.0, 0.0, 1e-300, np.inf], np.linspace(-3, 3, 500)])
@pytest.mark.parametrize("groups", [1, 5000])
def test_scores_that_differ_in_their_last_bit_stay_apart_and_in_order(wide, groups):
    rng = np.random.default_rng(0)
    scores = rng.choice([*wide, *(1 - np.arange(300) * 2.0**-53), *(-2 + np.arange(9) * 2.0**-52)], 5000)
    group = rng.choice([0, groups // 2, groups - 1], 5000)
    curve = rng.integers(0, 3, 5000)
    table = SCORES.merge(
        {"curve": curve, "score": scores, "positive": np.ones(5000), "negative": np.zeros(5000)}, group
    )
    found = zip(table["group"], table["curve"], table["score"], strict=True)
    assert list(zip(found, table["positive"], strict=True)) == sorted(
        Counter(zip(group, curve, scores, strict=True)).items()
    )


def test_auc_of_many_classes(rig):
    model = rig("multiclass", classes=list(range(70)), metrics=["auc"], windows=[100_000, "1h"], segments=["part"])
    rng = np.random.default_rng(0)
    for _ in range(3):
        chances = rng.dirichlet(np.full(70, 0.3), 1500)
        outcomes = (chances.cumsum(axis=1) > rng.random((1500, 1))).argmax(axis=1)
        model.send_pairs(outcomes.tolist(), chances.tolist(), part="x")
        model.wait(2 * MINUTE)
    assert_close(model, "auc", 1e-4, 1e-3)

"""Results that were too bad from the start are put down to the config, and those that became so are not."""

import numpy as np
import pytest

from monitor.status.describe import describe
from monitor.status.examples import examples
from monitor.status.page import render
from tests.support.rig import Rig

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(400)
HITS = (RANDOM.random(400) < SCORES).astype(int)
PRICES = RANDOM.normal(100, 10, 400)
ANIMALS = RANDOM.integers(0, 3, 400)

# The settings, the outcomes, good predictions, wrong ones, and the finding.
CASES = {
    "binary": ({}, HITS, SCORES, 1 - SCORES, "the AUC is 0.1"),
    "regression": ({}, PRICES, PRICES + RANDOM.normal(0, 15, 400), PRICES * 1e9, "the median error is 9.9"),
    "multiclass": ({"classes": [0, 1, 2]}, ANIMALS, ANIMALS, (ANIMALS + 1) % 3, "the accuracy is 0.00"),
}


@pytest.mark.parametrize("task", CASES)
@pytest.mark.parametrize("story", ["wrong", "good", "good wrong wrong wrong", "wrong good good good"])
def test_the_page_warns_only_of_pairs_that_were_always_wrong(tmp_path, task, story):
    settings, outcomes, good, wrong, finding = CASES[task]
    rig = Rig(tmp_path, task=task, **settings)
    for part in story.split():
        rig.send_pairs(outcomes.tolist(), (good if part == "good" else wrong).tolist())
    rig.scrape()
    status = describe(rig.model.report, examples=examples(rig.model, rig.now))
    rig.close()
    if story == "wrong":
        assert f"The columns may be the wrong ones: from the first pairs on, {finding}" in render([status])
    else:
        assert not status["warnings"]


def test_a_confidence_is_that_of_the_chosen_class(tmp_path):
    rig = Rig(tmp_path, task="binary", classes=["no", "yes"], fields={"confidence": "sure"})
    given = [("yes", 0.75), ("no", 0.875), ("yes", 0.25), ("no", None)]
    assert not rig.send(*({"prediction": label, "sure": sure, "outcome": label} for label, sure in given))
    assert rig.send({"prediction": "no", "sure": 90, "outcome": "no"})[0].field == "sure"
    rig.scrape()
    pairs = examples(rig.model, rig.now).sample.pairs
    rig.close()
    assert pairs["prediction"].tolist() == [0.75, 0.125, 0.25, 0]
    written = rig.model.plan.task.write_predictions(pairs)
    assert list(zip(written["prediction"], written["confidence"], strict=True)) == given

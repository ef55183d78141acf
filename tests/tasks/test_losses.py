"""Each task's loss and signal per pair, against plain formulas."""

import math

import numpy as np
import pytest
from pycocotools import mask as coco
from sklearn.metrics import mean_pinball_loss

from monitor.columns import take
from monitor.config import ModelConfig
from monitor.decode.events import Decoder
from monitor.tasks import checked_task
from tests.tasks.samples import CLASSES, PREDICTING, SETTINGS, encoded, events

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

BOX, FAR = {"bbox": [0, 0, 4, 4], "class": "a"}, {"bbox": [9, 9, 4, 4], "class": "a"}
FULL, BLANK, WIDE = encoded(np.ones((2, 2))), encoded(np.zeros((2, 2))), encoded(np.ones((2, 3)))


def decoded(name, made, **more):
    task = checked_task(ModelConfig.model_validate({"task": name, **SETTINGS.get(name, {}), **more}))
    records = {key: [event.get(key) for event in made] for key in made[0]}
    batch = Decoder(task).decode(records, len(made), 0.0)
    assert not batch.problems
    return task, batch.rows


def capped(probability):
    return min(-math.log(probability), 5) if probability else 5


def one_less_f1(common, predicted, observed):
    return 1 - 2 * common / (predicted + observed) if predicted + observed else 0


def regression(y, quantiles):
    return 2 * np.mean([mean_pinball_loss([y], [value], alpha=float(level)) for level, value in quantiles.items()])


def binary(y, score):
    return capped(score if y else 1 - score)


def multiclass(y, probabilities):
    return capped(probabilities[CLASSES.index(y)])


def multilabel(y, probabilities):
    chosen = {name for name, probability in probabilities.items() if probability >= 0.4}
    return one_less_f1(len(chosen & set(y)), len(chosen), len(y))


def ranking(grades, items):
    def dcg(gains):
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:10], 1))

    if not grades:
        return 1
    return 1 - dcg([grades.get(str(item), 0) for item in items]) / dcg(sorted(grades.values(), reverse=True))


def detection(truth, found):
    def iou(one, box):
        return coco.iou([one["bbox"]], [box["bbox"]], [box["iscrowd"]])[0, 0] if one["class"] == box["class"] else 0

    free = [box for box in truth if not box["iscrowd"]]
    labelled, hits, misses = len(free), 0, 0
    for one in sorted(found, key=lambda one: -one["score"]):
        if near := [box for box in free if iou(one, box) >= 0.5]:
            best = max(reversed(near), key=lambda box: iou(one, box))
            free = [box for box in free if box is not best]
            hits += 1
        elif not any(box["iscrowd"] and iou(one, box) >= 0.5 for box in truth):
            misses += 1
    return one_less_f1(hits, hits + misses, labelled)


def segmentation(truth, guess):
    def pixels(masks, name):
        return coco.decode(masks[name]) > 0 if name in masks else False

    sides = [(pixels(truth, name), pixels(guess, name)) for name in truth | guess]
    return 1 - np.mean([(y & p).sum() / (y | p).sum() for y, p in sides])


@pytest.mark.parametrize("name", PREDICTING)
def test_a_loss_equals_its_formula_in_any_batch(name):
    made = events(name, 80)
    task, pairs = decoded(name, made)
    right = [globals()[name](event["outcome"], event["prediction"]) for event in made]
    assert task.loss(pairs) == pytest.approx(right, nan_ok=True, abs=1e-12)
    assert task.loss(take(pairs, slice(7, 9))) == pytest.approx(right[7:9], nan_ok=True, abs=1e-12)
    assert task.loss(take(pairs, slice(0))).shape == (0,)
    assert not (task.loss(pairs) < 0).any() and task.loss_name


@pytest.mark.parametrize(
    ("name", "settings", "cases"),
    [
        ("regression", {}, [(3, 5, 2), (4, 4, 0)]),
        ("regression", {}, [(3, 5, 2), ({"0.5": 3}, 5, 2), ({"0.1": 1, "0.9": 9}, 5, 0.8)]),
        ("binary", {}, [(1.0, 1, 0), (1e-9, 1, 5), (0, 1, 5), (0, 0, 0), (0.5, 0, math.log(2))]),
        ("binary", {"classes": ["no", "yes"]}, [("yes", "no", 1), ("no", "no", 0), (0.5, "no", math.log(2))]),
        ("binary", {"scores": "raw", "threshold": 2}, [(2, 1, 0), (1.9, 1, 1), (-7, 0, 0)]),
        ("multiclass", {}, [("a", "b", 1), ("a", "a", 0), ({"a": 1}, "b", 5), ({"a": 1}, "a", 0)]),
        ("multilabel", {}, [([], [], 0), (["a"], [], 1), (["a"], ["a", "b"], 1 / 3)]),
        ("ranking", {}, [(["a"], [], 1), ([], ["a"], 1), (["a", "b"], ["a"], 0)]),
        ("detection", {}, [([], [], 0), ([], [BOX], 1), ([BOX | {"score": 0.1}], [BOX, FAR], 1 / 3)]),
        ("segmentation", {}, [({}, {"a": BLANK}, 0), ({}, {"a": FULL}, 1), ({"a": WIDE}, {"a": FULL}, math.nan)]),
    ],
)
def test_losses_at_the_edges(name, settings, cases):
    task, pairs = decoded(name, [{"prediction": p, "outcome": y} for p, y, _ in cases], **settings)
    assert task.loss(pairs) == pytest.approx([loss for *_, loss in cases], nan_ok=True, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "predictions", "right"),
    [
        ("regression", [3, {"0.1": 1, "0.5": 2}], [3, 2]),
        ("binary", [0.2, 1], [0.2, 1]),
        ("multiclass", [{"a": 0.3, "d": 0.7}, "c", [0.5, 0.5, 0, 0, 0]], [0.7, 3, 0.5]),
        ("multiclass", ["b"], [1]),
        ("multilabel", [["a"]], None),
        ("ranking", [["a"]], None),
        ("detection", [[]], None),
        ("segmentation", [{}], None),
    ],
)
def test_a_signal_needs_no_outcome(name, predictions, right):
    task, rows = decoded(name, [{"id": at, "prediction": one} for at, one in enumerate(predictions)])
    assert task.signal(rows) == pytest.approx(right)

"""Seeded events of every task, with ties, zeros, weights and a segment."""

import numpy as np
from pycocotools import mask as coco

from monitor.tasks import TASKS

PREDICTING = [name for name, task in TASKS.items() if task.has_predictions]  # a score has tests of its own
CLASSES = ["a", "b", "never", "c", "d"]
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
ITEMS = 25
SETTINGS = {"regression": {"fields": {"benchmark": "naive", "scale": "spread"}}}
SETTINGS |= {"multiclass": {"classes": CLASSES}, "multilabel": {"classes": CLASSES, "threshold": 0.4}}


def regression(rng):
    middle = rng.lognormal(1, 0.5)
    outcome = rng.choice([0, -3, middle * rng.lognormal(0, 0.3)], p=[0.05, 0.05, 0.9])
    return outcome, {str(level): middle * (0.5 + level) for level in LEVELS}


def naive(median):
    return np.round(median) + 1


def spread(median):
    return 0.5 + median / 4


def binary(rng):
    score = round(rng.beta(2, 3), 2) + 0.001
    return int(rng.random() < score), score


def multiclass(rng):
    chances = np.insert(rng.multinomial(16, rng.dirichlet([1, 1, 1, 1])), 2, 0) / 16
    outcome = rng.choice(CLASSES, p=0.7 * chances + 0.3 * np.array([0.4, 0.3, 0, 0.2, 0.1]))
    return str(outcome), chances.tolist()


def multilabel(rng):
    chances = {name: round(rng.random(), 1) for name in CLASSES if name != "never" and rng.random() < 0.6}
    return [name for name in CLASSES if name != "never" and rng.random() < chances.get(name, 0.1)], chances


def ranking(rng):
    relevant = rng.choice(ITEMS, rng.integers(9), replace=False).tolist()
    return {str(item): int(rng.integers(1, 4)) for item in relevant}, rng.permutation(ITEMS)[:12].tolist()


def detection(rng):
    def box(**more):
        return {"bbox": (rng.integers([0, 0, 4, 4], [6, 6, 9, 9])).tolist(), "class": int(rng.integers(3)), **more}

    truth = [box(iscrowd=int(rng.random() < 0.15)) for _ in range(rng.integers(7))]
    near = [{"bbox": (one["bbox"] + rng.integers(2, size=4)).tolist(), "class": one["class"]} for one in truth * 2]
    found = [one for one in [*near, box(), box() | {"class": 9}] if rng.random() < 0.6]
    return truth, [one | {"score": round(rng.random(), 1)} for one in found]


def encoded(pixels):
    mask = coco.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def segmentation(rng):
    truth = rng.integers(4, size=(3, 4)).repeat(rng.integers(1, 9), axis=0).repeat(2, axis=1)
    guess = np.where(rng.random(truth.shape) < 0.2, rng.integers(3), truth)
    return [{str(one): encoded(image == one) for one in np.unique(image)} for image in (truth, guess)]


def events(task, count=240):
    rng = np.random.default_rng(1)
    made = []
    for number in range(count):
        outcome, prediction = globals()[task](rng)
        weight = 1 if task == "detection" else rng.uniform(0.2, 3)  # COCO knows no weights
        part = str(rng.choice(["x", "y"]))
        made.append({"id": number, "outcome": outcome, "prediction": prediction, "weight": weight, "part": part})
        if task == "regression":
            made[-1] |= {"naive": naive(prediction["0.5"]), "spread": spread(prediction["0.5"])}
    return made

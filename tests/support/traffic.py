"""Made-up pairs for each task. `harm`, from 0 to 1, makes the model worse."""

import numpy as np

ANIMALS = ["cat", "dog", "fox", "owl", "hare"]

MODELS = {
    "regression": {},
    "binary": {"classes": ["stay", "leave"]},
    "multiclass": {"classes": ANIMALS},
    "multilabel": {"classes": ANIMALS},
    "ranking": {},
    "detection": {},
    "segmentation": {},
    "score": {"fields": {"value": "outcome"}},
}


def pair(task, random, harm=0.0):
    prediction, outcome = globals()[f"_{task}"](random, harm)
    return {"id": f"{random.integers(1 << 32):08x}", "prediction": prediction, "outcome": outcome}


def _regression(random, harm):
    minutes = random.gamma(6, 4)
    return minutes, minutes * random.lognormal(harm / 3, 0.12)


def _binary(random, harm):
    odds = random.normal(-1.2, 1.6)
    return 1 / (1 + np.exp(0.8 - odds)), "leave" if random.logistic(odds * (1 - harm)) > 0 else "stay"


def _multiclass(random, harm):
    chances = random.dirichlet([0.25] * len(ANIMALS))
    return chances.tolist(), str(random.choice(ANIMALS, p=None if random.random() < harm else chances))


def _multilabel(random, harm):
    chances = random.beta(0.4, np.arange(1, 6) / 3)
    present = random.random(len(ANIMALS)) < chances * (1 - harm)
    return dict(zip(ANIMALS, chances.tolist(), strict=True)), np.array(ANIMALS)[present].tolist()


def _ranking(random, harm):
    return list(range(10)), (random.geometric(0.25 - harm / 5, 2) - 1).tolist()


def _detection(random, harm):
    boxes = [{"bbox": [*random.uniform(0, 200, 2), 40, 30], "class": name} for name in ANIMALS[:3]]
    moved = [box | {"bbox": abs(box["bbox"] + random.normal(0, 2 + 5 * harm, 4)).tolist()} for box in boxes]
    return [box | {"score": random.random()} for box in moved], boxes


def _segmentation(random, harm):
    def road(start):
        return {"road": {"size": [10, 10], "counts": [start, 40, 60 - start]}}

    return road(int(random.integers(0, 10 + 40 * harm))), road(0)


def _score(random, harm):
    return None, random.normal(4 - 2 * harm, 0.5)


def trips(start, days, faulty_days, a_day=200):
    """Pairs with an error of about 2. In the last days, `distance` is 0 in Oslo, where the error is then 12."""
    random = np.random.default_rng(0)
    events = []
    for number in range(days * a_day):
        city = ("Oslo", "Lima", "Pune")[number % 3]
        distance = round(random.uniform(1, 30), 1)
        is_faulty = city == "Oslo" and number >= (days - faulty_days) * a_day
        event = {"id": f"trip-{number}", "timestamp": start + number * 86400 / a_day, "city": city}
        outcome = 20 + distance + random.normal(12 if is_faulty else 0, 2.5)
        events.append(
            event | {"distance": 0 if is_faulty else distance, "prediction": 20 + distance, "outcome": outcome}
        )
    return events

"""Events per CPU-second of the daemon over HTTP, for each task with its default metrics and windows.

    python benchmarks/tasks.py [TASK...]

Predictions and outcomes travel apart, 1,000 a request over 8 connections, in 10 segments. The clock stops after a
scrape that holds every pair. Exits 1 if multiclass or ranking is below a quarter of regression's rate.
"""

import sys

import numpy as np
from harness import Server, ndjson, value

BATCH, LAG, ROUNDS, LEAST = 1000, 10, 3, 0.25  # outcomes come LAG requests after their predictions
rng = np.random.default_rng(0)


def names(count):
    return [f"class{number}" for number in range(count)]


def regression(size):
    predictions = rng.lognormal(4, 0.5, size)
    return {"task": "regression"}, predictions.tolist(), (predictions * rng.lognormal(0, 0.15, size)).tolist()


def forecast(size):
    model, points, outcomes = regression(size)
    forecasts = [{"0.05": 0.8 * point, "0.5": point, "0.95": 1.3 * point} for point in points]
    return model | {"metrics": ["mae", "rmse", "pinball", "coverage"]}, forecasts, outcomes


def binary(size):
    scores = rng.beta(1, 4, size)
    return {"task": "binary"}, scores.tolist(), (rng.random(size) < scores).astype(int).tolist()


def multiclass(size):
    chances = rng.dirichlet(np.full(10, 0.5), size)
    outcomes = np.array(names(10))[(chances.cumsum(axis=1) > rng.random((size, 1))).argmax(axis=1)]
    return {"task": "multiclass", "classes": names(10)}, chances.tolist(), outcomes.tolist()


def multiclass_by_name(size):
    model, chances, outcomes = multiclass(size)
    return model, [dict(zip(model["classes"], row, strict=True)) for row in chances], outcomes


def multiclass_1000(size):
    chosen = rng.integers(1000, size=size)
    outcomes = np.where(rng.random(size) < 0.8, chosen, rng.integers(1000, size=size))
    return {"task": "multiclass", "classes": names(1000)}, *np.array(names(1000))[[chosen, outcomes]].tolist()


def multilabel(size):
    tags = np.array(names(20))[(rng.integers(20, size=(size, 1)) + np.array([0, 3, 7, 12])) % 20]
    return {"task": "multilabel", "classes": names(20)}, tags[:, :3].tolist(), tags[:, 1:].tolist()


def ranking(size):
    items = np.char.add("sku", rng.integers(10**6, size=(size, 15)).astype(str))
    relevant = rng.random((size, 15)) < 0.15
    return {"task": "ranking"}, items[:, :10].tolist(), [a[b].tolist() for a, b in zip(items, relevant, strict=True)]


def detection(size):
    """Seven boxes an image, of 20 classes."""
    truth, classes = rng.uniform(20, 300, (size, 7, 4)), rng.integers(20, size=(size, 7)).tolist()
    found, scores = (truth + rng.normal(0, 3, truth.shape)).round(1).tolist(), rng.random((size, 7)).tolist()
    boxes = [
        [[{"bbox": b, "class": c, "score": s} for b, c, s in zip(*image, strict=True)] for image in images]
        for images in (zip(half, classes, scores, strict=True) for half in (found, truth.round(1).tolist()))
    ]
    return {"task": "detection"}, *boxes


def segmentation(size):
    """Three discs in 256 × 256 pixels."""
    from pycocotools import mask

    def disc(x, y, radius):
        rows, columns = np.ogrid[:256, :256]
        encoded = mask.encode(np.asfortranarray(np.hypot(rows - y, columns - x) < radius, np.uint8))
        return encoded | {"counts": encoded["counts"].decode()}

    discs = [disc(*rng.uniform([100, 100, 30], [156, 156, 90])) for _ in range(50)]
    halves = rng.integers(50, size=(2, size, 3)).tolist()
    return {"task": "segmentation"}, *([{f"class{n}": discs[d] for n, d in enumerate(i)} for i in h] for h in halves)


PAIRS = dict.fromkeys([regression, forecast, binary, multiclass, multiclass_by_name, multiclass_1000], 200_000)
PAIRS |= {multilabel: 200_000, ranking: 200_000, detection: 20_000, segmentation: 5000}


def requests(predictions, outcomes):
    ids = [rng.bytes(18).hex() for _ in outcomes]
    made = [{"id": id, "prediction": predictions[n], "region": f"r{n % 10}"} for n, id in enumerate(ids)]
    known = [{"id": id, "outcome": y} for id, y in zip(ids, outcomes, strict=True)]
    starts = range(0, len(ids), BATCH)
    timeline = [(at + lag * BATCH, half[at : at + BATCH]) for lag, half in ((0, made), (LAG, known)) for at in starts]
    return [ndjson(events) for _, events in sorted(timeline, key=lambda one: one[0])]


def run(model, bodies, pairs):
    """Events per CPU-second, and the peak of memory in megabytes."""
    with Server({"m": model | {"segments": ["region"]}}) as server:
        before = server.cpu_seconds()
        server.post(bodies)
        assert value(server.scrape(), "model_samples", window="1h") == pairs
        return 2 * pairs / (server.cpu_seconds() - before), server.peak_megabytes()


def main(wanted):
    rates = {}
    print(f"{'':20}{'events/CPU-s':>14}{'/ regression':>14}{'MB':>6}")
    for workload, pairs in PAIRS.items():
        if (name := workload.__name__) in ("regression", *wanted) or not wanted:
            model, *halves = workload(pairs)
            bodies = requests(*halves)
            rates[name], memory = np.median([run(model, bodies, pairs) for _ in range(ROUNDS)], axis=0)
            print(f"{name:20}{rates[name]:14,.0f}{rates[name] / rates['regression']:14.2f}{memory:6.0f}", flush=True)
    held = [rate for name, rate in rates.items() if name.startswith(("multiclass", "ranking"))]
    return any(rate < LEAST * rates["regression"] for rate in held)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

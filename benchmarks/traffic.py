"""Seeded events. Any of them can be made again from its number, so a long run need keep none."""

import numpy as np
from harness import ndjson

METRICS = {"regression": ["rmse", "mae", "mape", "r2"], "binary": ["auc", "log_loss", "f1", "accuracy"]}


def _ids(numbers):
    """36 characters, like a UUID."""
    return [f"{number * 0x9E3779B97F4A7C15F39CC0605CEDC835A1B3 % 16**36:036x}" for number in numbers.tolist()]


def _uniform(numbers, salt):
    return (np.sin(numbers * 12.9898 + salt) * 43758.5453) % 1 * 0.98 + 0.01


def predictions(numbers, segments=10, **fields):
    regions = (_uniform(numbers, 1) * 1000 * segments).astype(int) % segments
    columns = zip(_ids(numbers), _uniform(numbers, 0).tolist(), regions.tolist(), strict=True)
    return [{"id": id, "prediction": score, "region": f"r{region}", **fields} for id, score, region in columns]


def outcomes(numbers, task="regression", **fields):
    score, chance = _uniform(numbers, 0), _uniform(numbers, 2)
    values = (chance < score).astype(int) if task == "binary" else score * (0.8 + 0.4 * chance)
    return [{"id": id, "outcome": value, **fields} for id, value in zip(_ids(numbers), values.tolist(), strict=True)]


def bodies(task, pairs, batch, segments=10, lag=100_000):
    """Predictions and outcomes in separate requests, the outcomes `lag` behind."""
    for start in range(0, pairs + lag, batch):
        if start < pairs:
            yield ndjson(predictions(np.arange(start, start + batch), segments))
        if start >= lag:
            yield ndjson(outcomes(np.arange(start - lag, start - lag + batch), task))

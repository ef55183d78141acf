"""Seeded logs of a model, as columns, and ways to give them to a `Rig` or a replay."""

import numpy as np
import yaml

from monitor.pipeline.plan import load
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from tests.support.rig import DAY, START, ndjson


def log(days, per_day=200, seed=0, start=START, task="regression"):
    """A healthy model with four regions and a feature."""
    random = np.random.default_rng(seed)
    size = int(days * per_day)
    columns = {"timestamp": start + np.arange(size) * (DAY / per_day), "region": random.integers(0, 4, size)}
    columns["distance"] = random.lognormal(1, 0.5, size)
    if task == "binary":
        score = random.beta(1, 3, size).clip(0.001, 0.999)
        return columns | {"prediction": score, "outcome": (random.random(size) < score).astype(int)}
    prediction = random.normal(100, 20, size)
    return columns | {"prediction": prediction, "outcome": random.normal(prediction, 5)}


def during(columns, first_day, last_day=np.inf):
    days = (columns["timestamp"] - columns["timestamp"][0]) / DAY
    return (first_day <= days) & (days < last_day)


def worsened(columns, where, factor):
    error = columns["outcome"] - columns["prediction"]
    return columns | {"outcome": columns["prediction"] + error * np.where(where, factor, 1)}


def changed(columns, where, **values):
    return columns | {name: np.where(where, value, columns[name]) for name, value in values.items()}


def rows_of(columns, which):
    return {name: values[which] for name, values in columns.items()}


def events_of(columns):
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [{name: value for name, value in zip(columns, row, strict=True) if value == value} for row in rows]


def post(rig, columns, partition=None):
    """Sends the rows at once. The rig's clock moves on to the last of them, unless that lies in its past."""
    rig.now = max(rig.now, columns["timestamp"].max())
    assert not rig.send(*events_of(columns), partition=partition)


def incidents(rig):
    rig.scrape()
    return [incident.describe() for incident in rig.model.report.incidents]


def breached(rig):
    """Each alert above `info` that is breached, with its segment."""
    rig.scrape()
    verdicts = rig.model.report.verdicts
    return [(one.alert.name, one.segment.value) for one in verdicts if one.breached and one.alert.pages]


def replayed(folder, columns, every=None, **model):
    (folder / "replay.yaml").write_text(yaml.safe_dump({"models": {"m": {"task": "regression", **model}}}))
    (folder / "log.ndjson").write_bytes(ndjson(events_of(columns)))
    (plan,) = load(folder / "replay.yaml")[1]
    now = columns["timestamp"].max()
    return summarise(replay(plan, [folder / "log.ndjson"], now, lambda *_: None, every, with_page=False))

"""A month of a classifier's log, as real ones look, and the same in each kind of file."""

import sqlite3
import tempfile
import time
import uuid
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ndjson

DAY = 86400
END = time.time() - 60
FAULT = END - 2 * DAY
FEATURES = ["distance", "riders", "fare", "vehicle"]
FLAT = {"task": "binary", "segments": ["city", "version"], "features": FEATURES}
NESTED = FLAT | {
    "fields": {"id": "request.id", "prediction": "response.scores.1"},
    "segments": ["request.city", "version"],
    "features": [f"request.inputs.{name}" for name in FEATURES],
}

_folder = tempfile.TemporaryDirectory(prefix="model-monitor-benchmark-")


@cache
def table(size, cities=30, versions=2):
    """A few cities have most trips. From `FAULT` on, the long trips of one are scored the wrong way round."""
    random = np.random.default_rng(size)
    times = np.sort(random.uniform(END - 30 * DAY, END, size))
    chance = random.beta(1, 3, size)
    trips = pd.DataFrame({"id": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(size)]})
    trips["timestamp"] = np.datetime_as_string((times * 1000).astype("datetime64[ms]"), timezone="UTC")
    trips["city"] = [f"city-{number}" for number in random.zipf(1.3, size) % cities]
    trips["version"] = [f"v{number}" for number in random.integers(versions, size=size)]
    trips["vehicle"] = random.choice(["car", "van", "bike", "e-scooter"], size)
    trips["distance"] = random.lognormal(1, 1, size).round(2)
    trips["riders"] = random.integers(1, 5, size)
    trips["fare"] = (3 + trips["distance"] * random.uniform(1, 2, size)).round(2)
    is_broken = (times >= FAULT) & (trips["city"] == "city-1") & (trips["distance"] > 2)
    trips["prediction"] = np.where(is_broken, 1 - chance, chance).round(6)
    trips["outcome"] = (random.random(size) < chance).astype(int)
    return trips


def nested(trips):
    """As a model server logs its requests and its responses."""
    inputs = trips[FEATURES].to_dict("records")
    requests = zip(trips["id"], trips["city"], inputs, strict=True)
    return trips[["timestamp", "version", "outcome"]].assign(
        request=[{"id": id, "city": city, "inputs": one} for id, city, one in requests],
        response=[{"scores": [round(1 - score, 6), score]} for score in trips["prediction"]],
    )


def nested_as_text(trips):
    """JSON inside the cells."""
    frame = nested(trips)
    return frame.assign(**{name: ndjson(list(frame[name])).decode().splitlines() for name in ("request", "response")})


def half_bad(trips):
    return trips.assign(outcome=np.where(trips.index % 2, "unknown", trips["outcome"].astype(str)))


def parts(frame, rows):
    return [frame[start : start + rows] for start in range(0, len(frame), rows)]


def encoded(frame, form):
    if form == "csv":
        return frame.to_csv(index=False).encode()
    if form == "parquet":
        return frame.to_parquet(index=False)
    return frame.to_json(orient="records", lines=form == "ndjson").encode()


def saved(frame, form):
    path = Path(tempfile.mkdtemp(dir=_folder.name), f"trips.{form}")
    if form == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            frame.to_sql("trips", database, index=False)
    else:
        path.write_bytes(encoded(frame, form))
    return path


@cache
def file(size, form, layout=None):
    return saved(layout(table(size)) if layout else table(size), form)


@cache
def folder(files, form):
    """Partitioned, with 100 rows in each file."""
    root = Path(tempfile.mkdtemp(dir=_folder.name))
    for number, part in enumerate(parts(table(100 * files), 100)):
        path = root / f"batch={number // 24}" / f"part-{number:05}.{form}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encoded(part, form))
    return root

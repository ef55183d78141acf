"""What an explanation over a million pairs with 20 features costs a daemon, and what a scrape takes meanwhile."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import Server, ndjson, row, timed

PAIRS = 1_000_000
BATCH = 10_000
NUMBERS = [f"number{n}" for n in range(15)]
CATEGORIES = [f"category{n}" for n in range(5)]
MODEL = {"task": "regression", "segments": ["region"], "features": NUMBERS + CATEGORIES}
WEEK = 7 * 86400


def bodies(start):
    """In the last fifth of the week, one slice has three times the error."""
    random = np.random.default_rng(0)
    for first in range(0, PAIRS, BATCH):
        columns = {"timestamp": start + (first + np.arange(BATCH)) * (WEEK / PAIRS), "prediction": np.zeros(BATCH)}
        columns |= {name: random.lognormal(size=BATCH).round(3) for name in NUMBERS}
        columns |= {name: np.char.add("v", random.integers(40, size=BATCH).astype(str)) for name in CATEGORIES}
        columns["region"] = random.integers(8, size=BATCH)
        is_broken = (first >= 0.8 * PAIRS) & (columns["region"] == 3) & (columns["number7"] >= 2)
        columns["outcome"] = random.normal(0, np.where(is_broken, 3, 1)).round(3)
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        yield ndjson([dict(zip(columns, values, strict=True)) for values in rows])


def main():
    start = time.time() - WEEK
    path = f"/v1/models/m/explanation?since={start + 0.8 * WEEK}"
    with Server({"m": MODEL}) as server, ThreadPoolExecutor(1) as thread:
        server.post(bodies(start), connections=1)
        server.scrape()
        server.get("/v1/models/m/incidents")
        memory, before = server.peak_megabytes(), server.cpu_seconds()
        row("The cause", json.loads(server.get(path))["m"]["text"])
        row("CPU", f"{server.cpu_seconds() - before:.2f} s")
        row("Peak memory", f"{memory:.0f} MB before, {server.peak_megabytes():.0f} MB after")
        alone = max(timed(server.scrape)[0] for _ in range(5))
        explaining = thread.submit(server.get, path)
        meanwhile = []
        while not explaining.done():
            meanwhile.append(timed(server.scrape)[0])
        row("The slowest scrape", f"{alone * 1000:.0f} ms alone, {max(meanwhile) * 1000:.0f} ms meanwhile")


if __name__ == "__main__":
    main()

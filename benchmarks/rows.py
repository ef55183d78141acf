"""Times the history, each export and forgetting on a daemon with some pairs: `python benchmarks/rows.py [PAIRS...]`."""

import subprocess
import sys
import threading
import time
import urllib.request

import numpy as np
from harness import NDJSON, Server, ndjson

from monitor import Client

MODEL = {"task": "regression", "segments": ["region"], "features": ["distance", "vehicle"]}
BATCH = 10_000


def backfill(server, count):
    """Pairs of the last 90 days."""
    random = np.random.default_rng(0)
    now = time.time()
    for start in range(0, count, BATCH):
        values = random.lognormal(size=(min(BATCH, count - start), 3)).round(3).tolist()
        events = [
            {
                "id": f"trip-{at}",
                "prediction": p,
                "outcome": y,
                "distance": d,
                "timestamp": now - 90 * 86400 * (1 - at / count),
            }
            | {"region": f"r{at % 20}", "vehicle": f"v{at % 7}"}
            for at, (p, y, d) in enumerate(values, start)
        ]
        urllib.request.urlopen(
            urllib.request.Request(f"{server.url}/v1/models/m/events", ndjson(events), NDJSON)
        ).read()
        if start % (10 * BATCH) == 0:
            server.get("/metrics")
    server.get("/v1/models/m/pairs?limit=1")


def timed(server, name, work):
    """Prints its time, the daemon's CPU time and peak memory, and the slowest scrape meanwhile."""
    thread = threading.Thread(target=lambda: (work(), ends.append(time.perf_counter())))
    ends, scrapes, memory = [], [0.0], [server.process.memory_info().rss]
    began, cpu = time.perf_counter(), sum(server.process.cpu_times()[:2])
    thread.start()
    while thread.join(0.5) or thread.is_alive():
        asked = time.perf_counter()
        server.get("/metrics")
        scrapes.append(time.perf_counter() - asked)
        memory.append(server.process.memory_info().rss)
    cpu = sum(server.process.cpu_times()[:2]) - cpu
    print(
        f"| {name} | {ends[0] - began:.2f} s | {cpu:.2f} s | {max(memory) >> 20} MB | {max(scrapes):.2f} s |",
        flush=True,
    )


def measure(count):
    with Server({"m": MODEL}) as server:

        def command(*arguments):
            line = [sys.executable, "-m", "monitor", *arguments, "--model", "m", "--url", server.url]
            return lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

        print(f"\n| {count:,} pairs | Time | Daemon's CPU | Memory | Slowest scrape |\n|---|---|---|---|---|")
        timed(server, "Backfill", lambda: backfill(server, count))
        for query in "by=day", "by=day", "by=week&field=region", "by=hour", "by=hour":
            timed(server, f"`history?{query}`", lambda query=query: server.get(f"/v1/models/m/history?{query}"))
        for form in "csv", "ndjson", "parquet":
            timed(server, f"`export`, {form}", command("export", "-o", server.folder / f"pairs.{form}"))
        timed(server, "`Client.pairs`, one region", lambda: Client("m", server.url).pairs(where={"region": "r1"}))
        timed(server, "`forget`, one id", command("forget", "trip-5"))
        timed(
            server, "`forget`, 1,000 ids", command("forget", *(f"trip-{at}" for at in range(0, count, count // 1000)))
        )
        print(f"The ledger has {(server.folder / 'data/models/m/ledger.sqlite').stat().st_size >> 20} MB.")


if __name__ == "__main__":
    for size in sys.argv[1:] or ["1000", "1000000"]:
        measure(int(size))

"""Events per CPU-second over HTTP, beside a hand-written river service and a service that only decodes."""

import asyncio
import sys
import time
from pathlib import Path

import aiohttp
import numpy as np
import traffic
import uvloop
from harness import MONITOR, NDJSON, Server, row, value

RIVER = [sys.executable, Path(__file__).with_name("river_service.py")]


def model(task, *more_windows):
    windows = [1000, 10_000, *more_windows]
    return {"m": {"task": task, "segments": ["region"], "metrics": traffic.METRICS[task], "windows": windows}}


def rate(command, models, bodies, events, connections):
    """The clock stops after a last scrape, so work that is put off counts."""
    with Server(models, command) as server:
        before = server.cpu_seconds()
        server.post(bodies, connections=connections)
        scrape = server.scrape()
        return events / (server.cpu_seconds() - before), server.peak_megabytes(), scrape


def race(case, task, pairs, batch, segments, connections):
    load = list(traffic.bodies(task, pairs, batch, segments, lag=pairs // 5)), 2 * pairs, connections
    ours, megabytes, scrape = rate(MONITOR, model(task, "1h"), *load)
    assert value(scrape, "model_samples", window="1h") == pairs
    river, floor = (rate([*RIVER, *flags], model(task), *load)[0] for flags in ([], ["--decode-only"]))
    row(
        case,
        f"**{ours / river:.1f}×** river, {ours / floor:.2f} of the floor; {ours:,.0f} events/CPU-s; {megabytes:.0f} MB",
    )


async def latencies(server, bodies, per_second):
    """Requests leave on schedule whatever became of earlier ones, so a stall is not hidden."""

    async def send(body):
        began = time.perf_counter()
        async with client.post("/v1/models/m/events", data=body, headers=NDJSON) as response:
            assert response.status == 200
        return time.perf_counter() - began

    async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=64)) as client:
        start, sending = time.perf_counter(), []
        for number, body in enumerate(bodies):
            await asyncio.sleep(start + number / per_second - time.perf_counter())
            sending.append(asyncio.create_task(send(body)))
        return await asyncio.gather(*sending)


def main():
    for task in traffic.METRICS:
        for segments in 10, 100:
            race(f"Batches of 1,000, {task}, {segments} segments", task, 500_000, 1000, segments, 8)
    for task in traffic.METRICS:
        race(f"One event a request, 64 connections, {task}", task, 30_000, 1, 10, 64)
    with Server(model("regression", "1h")) as server:
        seconds = uvloop.run(latencies(server, list(traffic.bodies("regression", 20_000, 1, lag=1000)), 2000))
    row(
        "Answers at 2,000 requests/s",
        "median {:.1f} ms, p99 {:.1f} ms".format(*1000 * np.quantile(seconds, [0.5, 0.99])),
    )


if __name__ == "__main__":
    main()

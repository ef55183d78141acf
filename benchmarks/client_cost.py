"""What a client call costs its caller, with the daemon up and down. Exits 1 if a plain call's median passes 3 µs.

python benchmarks/client_cost.py
"""

import json
import logging
import socket
import statistics
import sys
import time

import numpy as np
from harness import Server

from monitor import Client

CALLS, ROUNDS, LIMIT = 20_000, 5, 3.0
SCORE = np.float64(412.5)
CASES = {
    "prediction": lambda client, id: client.prediction(412.5, id, region="north"),
    "prediction, new id": lambda client, id: client.prediction(412.5, region="north"),
    "prediction, numpy scalar": lambda client, id: client.prediction(SCORE, id, region="north"),
    "outcome": lambda client, id: client.outcome(398.0, id),
    "log, both halves": lambda client, id: client.log(prediction=412.5, outcome=398.0, region="north"),
    "json.dumps, for scale": lambda client, id: json.dumps({"id": id, "prediction": 412.5, "region": "north"}),
}


def time_calls(call, client, first):
    """Microseconds for each call by the wall clock, since that is what a caller waits. The timer's cost is included."""
    spans = []
    for id in map(str, range(first, first + CALLS)):
        start = time.perf_counter_ns()
        call(client, id)
        spans.append(time.perf_counter_ns() - start)
    return [span / 1000 for span in spans]


def time_table(client, size):
    values = np.random.default_rng(0).normal(size=size)
    start = time.thread_time()
    client.log_many(prediction=values, outcome=values + 1, region="north")
    return (time.thread_time() - start) / size * 1e6


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def measure(url):
    clients = {
        "up": Client("m", url, timeout=60),
        "down": Client("m", closed_port(), timeout=0),
        "down, buffer full": Client("m", closed_port(), timeout=0, buffer_bytes=1000),
    }
    print(f"{'µs: median (99th percentile)':30}" + "".join(f"{state:>20}" for state in clients) + "   down / up")
    medians = []
    for case, (name, call) in enumerate(CASES.items()):
        spans = {state: [] for state in clients}
        for turn in range(ROUNDS):  # in turns, so that a busy moment hits each state alike
            for state, client in clients.items():
                spans[state] += time_calls(call, client, (case * ROUNDS + turn) * CALLS)
            clients["up"].flush()
        middle = {state: statistics.median(values) for state, values in spans.items()}
        cells = [f"{middle[state]:.2f} ({np.percentile(spans[state], 99):.1f})" for state in clients]
        print(f"{name:30}" + "".join(f"{cell:>20}" for cell in cells) + f"{middle['down'] / middle['up']:12.2f}")
        medians += [] if name.startswith("json") else middle.values()
    for size in 100, 10_000, 1_000_000:
        print(f"log_many, {size:>9,} rows: {time_table(clients['up'], size):.2f} µs of CPU a row")
    assert clients["up"].flush() and not clients["up"].stats.dropped + clients["up"].stats.rejected
    return max(medians)


if __name__ == "__main__":
    logging.disable()
    with Server({"m": {"task": "regression", "segments": ["region"]}}) as server:
        sys.exit(measure(server.url) > LIMIT)

"""What the status page and the advice cost the daemon, against a scrape of the same model."""

import statistics

import numpy as np
from harness import Server, ndjson, row


def events(task, size, segments, seed=0):
    random = np.random.default_rng(seed)
    score = random.beta(1, 3, size)
    outcome = (random.random(size) < score**0.7).astype(int) if task == "binary" else random.normal(score, 0.1)
    rows = zip(score.tolist(), outcome.tolist(), random.integers(segments, size=size).tolist(), strict=True)
    return [{"prediction": p, "outcome": y, "shop": f"shop-{shop}"} for p, y, shop in rows]


def cost(server, path, task, times):
    """CPU-milliseconds for one request, with a few new events before each."""
    server.get(path)
    spent = []
    for seed in range(times):
        server.post([ndjson(events(task, 10, 1, seed))], connections=1)
        before = server.cpu_seconds()
        server.get(path)
        spent.append(server.cpu_seconds() - before)
    return 1000 * statistics.mean(spent)


def main():
    for task, size, segments in ("regression", 1000, 1), ("regression", 500_000, 100), ("binary", 500_000, 100):
        with Server({"m": {"task": task, "segments": ["shop"]}}) as server:
            server.post(ndjson(events(task, size // 10, segments, seed)) for seed in range(10))
            server.scrape()
            scrape = cost(server, "/metrics", task, 20)
            paths = {"/": 20, "/v1/status": 20}
            if task == "binary":
                paths |= {"/v1/models/m/advice": 3, "/v1/models/m/advice?pairs=200000": 1}
            for path, times in paths.items():
                spent = cost(server, path, task, times)
                result = f"{spent:.0f} ms, {spent / scrape:.1f} scrapes; peak {server.peak_megabytes():.0f} MB"
                row(f"`{path}`: {task}, {size:,} pairs, {segments} segments", result)


if __name__ == "__main__":
    main()

"""How stale a quiet model gets while another is under a heavy load. Usage: isolation.py [LOAD...]

A watcher posts one pair to the quiet model, and scrapes until it shows. It takes the longest such wait, on the wall
clock and in the daemon's CPU time. On a busy machine, the latter is nearer to what the daemon would do on its own core.
"""

import json
import multiprocessing
import signal
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from harness import NDJSON, Server, ndjson, row

DAY = 86400
BINARY = {"task": "binary", "segments": ["g"]}
random = np.random.default_rng(0)


def post(server, model="m", size=20_000, **columns):
    def bodies():
        for start in range(0, len(next(iter(columns.values()))), size):
            rows = zip(*(np.asarray(one[start : start + size]).tolist() for one in columns.values()), strict=True)
            yield ndjson([dict(zip(columns, values, strict=True)) for values in rows])

    server.post(bodies(), model, connections=1)


def post_scores(server, count, segments, model="m", days=1.1, **more):
    score = random.random(count).round(5)
    columns = {"timestamp": np.linspace(time.time() - days * DAY, time.time(), count)} | more
    post(
        server,
        model,
        prediction=score,
        outcome=(random.random(count) < score) * 1,
        g=np.arange(count) % segments,
        **columns,
    )


def watch(server, stop, waits):
    sent = 0
    while not (waits and stop.wait(0.5)):
        began = time.monotonic()
        spent = server.cpu_seconds()
        pair = json.dumps({"prediction": 1, "outcome": 2}).encode()
        urllib.request.urlopen(urllib.request.Request(f"{server.url}/v1/models/quiet/events", pair, NDJSON)).close()
        sent += 1
        while f'\nmodel_pairs_total{{model="quiet"}} {sent}.0\n' not in server.get("/metrics"):
            pass
        waits.append((time.monotonic() - began, server.cpu_seconds() - spent))


@contextmanager
def watched(case, **models):
    context = multiprocessing.get_context("fork")
    with Server(models | {"quiet": {"task": "regression"}}) as server, context.Manager() as shared:
        server.scrape()
        stop = shared.Event()
        waits = shared.list()
        watcher = context.Process(target=watch, args=(server, stop, waits), daemon=True)
        watcher.start()
        yield server
        server.scrape()
        stop.set()
        watcher.join(120)
        assert watcher.exitcode == 0
        wall, cpu = np.max(list(waits), axis=0)
        row(case, f"at most {wall:.1f} s and {cpu:.1f} CPU-s stale, in {len(waits)} looks")


def corrections():
    count = 3_000_000
    model = BINARY | {"max_delay": "90d", "windows": [1000, "24h", "90d"]}
    with watched("3M unsorted pairs; corrections, a reload that refills the windows, and `forget`", m=model) as server:
        post_scores(
            server, count, 10, id=np.arange(count), timestamp=time.time() - random.uniform(3600, 89 * DAY, count)
        )
        for ids in random.choice(count, (5, 30), replace=False):
            server.scrape()
            post(server, id=ids, outcome=ids % 2)
        server.configure({"m": model | {"windows": ["60d"]}, "quiet": {"task": "regression"}})
        server.process.send_signal(signal.SIGHUP)
        while "reloaded" not in server.log:
            time.sleep(0.2)
        forget = urllib.request.Request(f"{server.url}/v1/models/m/forget", b'{"ids": [7]}')
        urllib.request.urlopen(forget, timeout=600).close()


def nightly():
    count = 2_000_000
    features = [f"f{number}" for number in range(20)]
    model = {"task": "regression", "segments": ["g"], "features": features}
    with watched("2M outcomes in random order, for predictions with 20 features", m=model) as server:
        outcome = random.uniform(100, 200, count).round(2)
        feature = random.integers(0, 99, count)
        prediction = random.normal(outcome, 5).round(2)
        post(server, id=np.arange(count), prediction=prediction, g=feature % 10, **dict.fromkeys(features, feature))
        order = random.permutation(count)
        post(server, id=order, outcome=outcome[order])


def classes():
    count = 10_000
    names = [f"c{number}" for number in range(1000)]
    with watched("1,000 classes", m={"task": "multiclass", "classes": names, "segments": ["g"]}) as server:
        chosen = random.integers(0, len(names), count)
        probabilities = random.dirichlet(np.ones(len(names)), count) / 4
        probabilities[np.arange(count), chosen] += 0.75
        outcome = np.take(names, np.where(random.random(count) < 0.75, chosen, chosen[::-1]))
        times = np.linspace(time.time() - 9 * DAY, time.time(), count)
        post(server, size=200, prediction=probabilities.round(6), outcome=outcome, timestamp=times, g=chosen % 10)


def segments():
    with watched("5,000 segments", m=BINARY | {"max_segments": 5000}) as server:
        post_scores(server, 1_000_000, 5000)
        for _ in range(3):
            server.scrape()
            post_scores(server, 200, 200, days=0)


def models():
    names = [f"m{number}" for number in range(200)]
    with watched("200 models", **dict.fromkeys(names, BINARY | {"task": "regression"})) as server:
        for name in names:
            post_scores(server, 5000, 5, name)


def one_busy_id():
    with watched("One ranked list with 1,000 outcomes", m={"task": "ranking"}) as server:
        post(server, id=["anonymous"], prediction=[np.arange(10)])
        post(server, size=100, id=["anonymous"] * 1000, outcome=random.permutation(100_000).reshape(1000, 100))


def viewers():
    """Not a staleness, but the cost of scrapes and pages with 20 models of 100 segments."""
    names = [f"m{number}" for number in range(20)]
    with Server(dict.fromkeys(names, BINARY)) as server, ThreadPoolExecutor(10) as pool:

        def cost(read, news=names):
            for name in news:
                post_scores(server, 200, 100, name, days=0)
            before = server.cpu_seconds()
            read()
            return server.cpu_seconds() - before

        def view():
            began = time.monotonic()
            list(pool.map(server.get, ["/"] * 10))
            time.sleep(max(0, 5 - (time.monotonic() - began)))

        for name in names:
            post_scores(server, 20_000, 100, name)
        server.scrape()
        for news in names, names[:1]:
            seconds = np.median([cost(server.scrape, news) for _ in range(3)])
            row(f"A scrape of 20 models of 100 segments, with news for {len(news)}", f"{seconds:.2f} CPU-s")
        share = np.mean([cost(view) for _ in range(6)]) / 5
        row(
            "Ten viewers of their page, with news for all",
            f"{share:.0%} of a core; peak {server.peak_megabytes():.0f} MB",
        )


if __name__ == "__main__":
    for load in corrections, nightly, classes, segments, models, one_busy_id, viewers:
        if load.__name__ in sys.argv or not sys.argv[1:]:
            load()

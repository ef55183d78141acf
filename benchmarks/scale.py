"""Time and memory when idle, and with many events, series, segments or classes. Name cases to run only those."""

import signal
import statistics
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import traffic
from harness import Server, ndjson, row, timed, value

from monitor.series import RELOADED

MODEL = {"m": {"task": "regression", "segments": ["region"]}}


def share_of_a_core(server, work):
    before = server.cpu_seconds()
    seconds, result = timed(work)
    return (server.cpu_seconds() - before) / seconds, result


def idle():
    with Server(MODEL) as server:
        server.kill()
        ready = server.start()
        share, _ = share_of_a_core(server, lambda: time.sleep(30))
        row("Idle", f"{share:.1%} of a core, {server.peak_megabytes():.0f} MB; ready in {ready:.2f} s")


def waiting(size=10_000_000):
    with Server(MODEL) as server:
        server.post(ndjson(traffic.predictions(numbers)) for numbers in np.split(np.arange(size), size // 1000))
        server.scrape()
        scrapes = []
        for numbers in np.split(np.random.default_rng(0).choice(size, 2000, replace=False), 10):
            server.post([ndjson(traffic.outcomes(numbers))])
            scrapes.append(timed(server.scrape)[0])
        megabytes, disk = server.peak_megabytes(), server.disk_megabytes()
        server.kill()
        restart, scrape = timed(lambda: server.start() and server.scrape())
        assert (value(scrape, "model_pairs_total"), value(scrape, "model_pending_predictions")) == (2000, size - 2000)
        row(
            f"{size / 1e6:g}M waiting predictions",
            f"{megabytes:.0f} MB, {disk:,.0f} MB on disk;"
            f" a scrape after 200 outcomes {1000 * statistics.median(scrapes):.0f} ms;"
            f" `kill -9` to a right scrape {restart:.1f} s",
        )


def stored(size=100_000_000):
    """Then each second brings 500 predictions, and 500 outcomes for predictions from anywhere in the store."""
    made, answered = size * 6 // 10, size * 4 // 10

    def fill():
        for numbers in (np.arange(start, start + 1000) for start in range(0, made, 1000)):
            yield ndjson(traffic.predictions(numbers))
            if numbers[0] % 3000:
                yield ndjson(traffic.outcomes(numbers))

    def trickle():
        scrapes, start = [], time.perf_counter()
        for second, late in enumerate(np.split(np.random.default_rng(0).choice(made // 3, 30_000, replace=False), 60)):
            new = traffic.predictions(made + np.arange(second * 500, second * 500 + 500))
            server.post([ndjson(new), ndjson(traffic.outcomes(late // 1000 * 3000 + late % 1000))])
            if second % 15 == 14:
                scrapes.append(timed(server.scrape)[0])
            time.sleep(max(0, start + second + 1 - time.perf_counter()))
        return scrapes

    with Server(MODEL) as server:
        server.post(fill())
        server.scrape()
        filling = size / server.cpu_seconds()
        share, scrapes = share_of_a_core(server, trickle)
        assert abs(value(server.scrape(), "model_pairs_total") - answered - 30_000) < 1000
        row(
            f"{size / 1e6:g}M stored events, then 1,000 events/s",
            f"{share:.1%} of a core; slowest scrape {max(scrapes):.2f} s; {server.peak_megabytes():.0f} MB,"
            f" {server.disk_megabytes():,.0f} MB on disk; filled at {filling:,.0f} events/CPU-s",
        )


def series(models=20, per_pane=2000):
    """Half regression, half binary. Every pane of 1h and 24h holds about 20 pairs of each segment.

    The pairs span over a day, so the baselines are complete.
    """
    tasks = {f"m{number}": ["regression", "binary"][number % 2] for number in range(models)}
    ages = [*range(90_320, 3600, -1440), *range(3550, 0, -60)]

    def pairs(task, step, age):
        numbers = np.arange(step * per_pane, (step + 1) * per_pane)
        made = traffic.predictions(numbers, 100, timestamp=time.time() - age)
        return ndjson([one | other for one, other in zip(made, traffic.outcomes(numbers, task), strict=True)])

    with Server({name: {"task": task, "segments": ["region"]} for name, task in tasks.items()}) as server:
        for name, task in tasks.items():
            server.post((pairs(task, step, age) for step, age in enumerate(ages)), name, connections=1)
        server.scrape()
        scrapes, answers = [], []
        costs = []
        for step in range(len(ages), len(ages) + 8):
            if step == len(ages) + 7:
                time.sleep(60 - time.time() % 60)  # the last scrape finds that the window of 1h has moved on
            for name, task in tasks.items():
                server.post([pairs(task, step, 0)], name)
            before = server.cpu_seconds()
            (scraper := threading.Thread(target=lambda: scrapes.append(timed(server.scrape)))).start()
            while scraper.is_alive():
                answers.append(timed(lambda: server.post([b""], "m0"))[0])
                time.sleep(0.02)
            costs.append(server.cpu_seconds() - before)
        seconds, lines = statistics.median(seconds for seconds, _ in scrapes), scrapes[-1][1].count("\nmodel_")
        row(
            f"{models} models × 100 segments × 3 windows, full panes",
            f"{lines:,} series; a scrape {seconds:.2f} s, or {statistics.median(costs):.2f} CPU-s;"
            f" the first of a minute {costs[-1]:.2f} CPU-s;"
            f" slowest answer meanwhile {1000 * max(answers):.0f} ms;"
            f" {server.peak_megabytes():.0f} MB, and {_scratch_megabytes(server):.0f} MB in the scratch file",
        )


def _scratch_megabytes(server):
    """The file has no name, so it is found among the daemon's descriptors."""
    size = 0
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # closed meanwhile
            found = descriptor.stat()
            size += 512 * found.st_blocks * (found.st_nlink == 0)
    return size / 2**20


def _binary(random, times, segments, **columns):
    """Bodies of pairs with these times."""
    scores = random.random(len(times)).round(5)
    columns |= {"prediction": scores, "outcome": (random.random(len(times)) < scores) * 1, "timestamp": times}
    return _bodies(columns | {"region": random.integers(0, segments, len(times))})


def _bodies(columns, size=10_000):
    for start in range(0, len(columns["outcome"]), size):
        rows = zip(*(values[start : start + size].tolist() for values in columns.values()), strict=True)
        yield ndjson([dict(zip(columns, values, strict=True)) for values in rows])


def _report(case, server, news):
    """Prints the CPU time of a scrape after each list of bodies, the peak before and after a reload, and scratch."""
    server.scrape()
    costs = []
    for bodies in news:
        before = server.cpu_seconds()
        server.post(bodies)
        server.scrape()
        costs.append(server.cpu_seconds() - before)
    peak = server.peak_megabytes()
    scratch = _scratch_megabytes(server)
    reloaded = value(server.scrape(), RELOADED.name)
    server.process.send_signal(signal.SIGHUP)
    while value(server.scrape(), RELOADED.name) == reloaded:
        time.sleep(1)
    row(case, f"{statistics.median(costs):.2f} s | {peak:.0f} MB | {server.peak_megabytes():.0f} MB | {scratch:.0f} MB")


def segments(count=5000, pairs=1_000_000):
    random = np.random.default_rng(0)
    with Server({"m": {"task": "binary", "segments": ["region"], "max_segments": count}}) as server:
        server.post(_binary(random, time.time() - np.linspace(95_000, 0, pairs), count), connections=1)
        news = (_binary(random, np.full(200, time.time()), count) for _ in range(3))
        _report(f"Binary, {count:,} segments, {pairs:,} pairs", server, news)


def count_window(size=1_000_000, pairs=3_000_000):
    random = np.random.default_rng(0)
    with Server({"m": {"task": "binary", "segments": ["region"], "windows": [size]}}) as server:
        server.post(_binary(random, time.time() - np.linspace(95_000, 0, pairs), 10), connections=1)
        news = (_binary(random, np.full(200, time.time()), 10) for _ in range(3))
        _report(f"Binary, a count window of {size:,}, 10 segments, {pairs:,} pairs", server, news)


def classes(count=1000, pairs=10_000):
    random = np.random.default_rng(0)

    def bodies(times):
        for some in np.array_split(times, len(times) // 200):
            chances = random.dirichlet(np.ones(count), len(some)).round(6)
            columns = {"prediction": chances, "outcome": random.integers(0, count, len(some)), "timestamp": some}
            yield from _bodies(columns | {"region": random.integers(0, 10, len(some))})

    with Server(
        {"m": {"task": "multiclass", "classes": list(map(str, range(count))), "segments": ["region"]}}
    ) as server:
        server.post(bodies(time.time() - np.linspace(800_000, 0, pairs)), connections=1)
        news = (bodies(np.full(200, time.time())) for _ in range(3))
        _report(f"{count:,} classes with probabilities, 10 segments, {pairs:,} pairs", server, news)


def corrections(pairs=3_000_000):
    random = np.random.default_rng(0)
    model = {"task": "binary", "segments": ["region"], "windows": [1000, "24h", "90d"], "max_delay": "90d"}
    with Server({"m": model}) as server:
        times = time.time() - random.uniform(3600, 89 * 86_400, pairs)
        server.post(_binary(random, times, 10, id=np.arange(pairs)), connections=1)
        news = (_bodies({"id": random.choice(pairs, 200), "outcome": np.arange(200) % 2}) for _ in range(3))
        _report(f"Binary, {pairs:,} pairs of 90 days in any order; the events are further outcomes", server, news)


CASES = [idle, waiting, stored]
SIZING = [series, segments, count_window, classes, corrections]  # for docs/sizing.md

if __name__ == "__main__":
    for case in CASES + SIZING:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()

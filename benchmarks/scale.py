"""Time and memory when idle, with a large store, and with many series. Name cases to run only those."""

import statistics
import sys
import threading
import time

import numpy as np
import traffic
from harness import Server, ndjson, row, timed, value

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
    """Half regression, half binary. Every pane of 1h and 24h holds about 20 pairs of each segment."""
    tasks = {f"m{number}": ["regression", "binary"][number % 2] for number in range(models)}
    ages = [*range(86_000, 3600, -1440), *range(3550, 0, -60)]

    def pairs(task, step, age):
        numbers = np.arange(step * per_pane, (step + 1) * per_pane)
        made = traffic.predictions(numbers, 100, timestamp=time.time() - age)
        return ndjson([one | other for one, other in zip(made, traffic.outcomes(numbers, task), strict=True)])

    with Server({name: {"task": task, "segments": ["region"]} for name, task in tasks.items()}) as server:
        for name, task in tasks.items():
            server.post((pairs(task, step, age) for step, age in enumerate(ages)), name, connections=1)
        server.scrape()
        scrapes, answers = [], []
        for step in range(len(ages), len(ages) + 5):
            for name, task in tasks.items():
                server.post([pairs(task, step, 0)], name)
            (scraper := threading.Thread(target=lambda: scrapes.append(timed(server.scrape)))).start()
            while scraper.is_alive():
                answers.append(timed(lambda: server.post([b""], "m0"))[0])
                time.sleep(0.02)
        seconds, lines = statistics.median(seconds for seconds, _ in scrapes), scrapes[-1][1].count("\nmodel_")
        row(
            f"{models} models × 100 segments × 3 windows, full panes",
            f"{lines:,} series; a scrape {seconds:.2f} s; slowest answer meanwhile {1000 * max(answers):.0f} ms;"
            f" {server.peak_megabytes():.0f} MB",
        )


CASES = [idle, waiting, series, stored]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()

"""What the daemon does when things go wrong. Each case fails loudly if a promise is broken. Name cases to run those.

`full_disk` mounts a small tmpfs, so it needs root, or `unshare --map-root-user --mount`.
"""

import gzip
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import numpy as np
import traffic
from harness import NDJSON, Server, ndjson, row, timed, value

MODEL = {"task": "regression", "segments": ["region"]}


def status(server, body, model="m", **headers):
    """0 if there was no answer."""
    request = urllib.request.Request(f"{server.url}/v1/models/{model}/events", body, NDJSON | headers)
    try:
        with urllib.request.urlopen(request, timeout=120) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except (OSError, HTTPException):
        return 0


def both_halves(numbers):
    return ndjson(traffic.predictions(numbers) + traffic.outcomes(numbers))


def kills(times=200, batch=200):
    """Only requests that got no answer are sent again. `brief` keeps expiry busy, and reloads refill its windows."""
    chance, stopping, batches = random.Random(0), threading.Event(), itertools.count()

    def send(server, body, model):
        while status(server, body, model) != 200:
            time.sleep(0.02)

    def sender(server):
        while not stopping.is_set():
            numbers = next(batches) * batch + np.arange(batch)
            send(server, ndjson(traffic.predictions(numbers)), "m")
            send(server, both_halves(numbers), "brief")
            send(server, ndjson(traffic.outcomes(numbers)), "m")
            with suppress(OSError, HTTPException):
                server.get("/metrics" if numbers[0] % 7 == 0 else "/-/ready")

    def models():
        return {"m": MODEL, "brief": MODEL | {"max_delay": "3s", "windows": [chance.choice([100, 200]), "5s"]}}

    with Server(models()) as server, ThreadPoolExecutor(2) as pool:
        senders = [pool.submit(sender, server) for _ in range(2)]
        try:
            for _ in range(times):
                time.sleep(chance.choice([0.1, 0.1, 0.1, 0.3, 2.5]) * chance.random())
                if chance.random() < 0.3:
                    server.configure(models())
                    server.process.send_signal(signal.SIGHUP)
                    time.sleep(0.1 * chance.random())
                server.kill()
                server.start()
        finally:
            stopping.set()
        for done in senders:
            done.result()
        scrape, numbers = server.scrape(), np.arange(next(batches) * batch)
        halves = zip(traffic.predictions(numbers), traffic.outcomes(numbers), strict=True)
        mae = np.mean([abs(made["prediction"] - known["outcome"]) for made, known in halves])
        for name in "predictions_total", "outcomes_total", "pairs_total":
            assert value(scrape, f"model_{name}", model="m") == len(numbers), name
        assert value(scrape, "model_samples", model="m", window="24h") == len(numbers)
        assert abs(value(scrape, "model_mae", model="m", window="24h") / mae - 1) < 1e-9
        assert "Traceback" not in server.log, server.log
        row(f"{times} × `kill -9`, during commits, joins, expiry and reloads", f"{len(numbers):,} pairs, each once")


def full_disk():
    with tempfile.TemporaryDirectory() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", disk], check=True)
        try:
            with Server({"m": MODEL}, data_dir=f"{disk}/data") as server:
                _fill_and_free(server, Path(disk))
        finally:
            subprocess.run(["umount", disk], check=True)


def _fill_and_free(server, disk):
    server.post([both_halves(np.arange(20_000))])  # accepted, and not yet joined when the disk fills
    with suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while filler.write(os.urandom(1 << 16)):
            pass
    assert status(server, both_halves(np.arange(20_000, 20_010))) == 503
    assert value(server.get("/metrics"), "model_monitor_storage_ok") == 0
    (disk / "filler").unlink()
    assert status(server, both_halves(np.arange(20_000, 20_010))) == 200
    scrape = server.scrape()
    assert (value(scrape, "model_monitor_storage_ok"), value(scrape, "model_pairs_total")) == (1, 20_010)

    # Now its own data fills the disk, and a shorter max_delay must give the space back.
    bodies = (ndjson(traffic.predictions(np.arange(start, start + 10_000))) for start in range(10**5, 10**7, 10_000))
    assert 503 in (status(server, body) for body in bodies)
    server.configure({"m": MODEL | {"max_delay": "1s"}})
    server.process.send_signal(signal.SIGHUP)
    assert any(time.sleep(1) or status(server, both_halves(np.arange(1))) == 200 for _ in range(30)), server.log
    row("A full disk", "503, shown in `/metrics`; nothing accepted is lost; recovers by itself")


def flood(seconds=30):
    """Outcomes that keep correcting a large pane are slower to join than to send."""
    made = [ndjson(traffic.predictions(numbers)) for numbers in np.split(np.arange(500_000), 10)]
    known = [ndjson(traffic.outcomes(numbers)) for numbers in np.split(np.arange(500_000), 10)]
    with Server({"m": MODEL}) as server, ThreadPoolExecutor(32) as pool:
        end = time.monotonic() + seconds

        def sender():
            bodies = itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(made + known))
            return Counter(status(server, body) for body in bodies)

        senders, probes, scrapes = [pool.submit(sender) for _ in range(32)], [], []
        while time.monotonic() < end:
            probes.append(timed(lambda: server.get("/-/healthy"))[0])
            scrapes.append(timed(lambda: server.get("/metrics"))[0])
        answers = sum((done.result() for done in senders), Counter())
        assert answers[429] and answers.keys() <= {200, 429}, answers
        assert value(server.scrape(), "model_pairs_total") <= 500_000
        row(
            "A flood: 32 senders of 4 MB bodies",
            f"{answers[429] / answers.total():.0%} get 429; {server.peak_megabytes():.0f} MB;"
            f" slowest probe {max(probes):.2f} s, slowest scrape {max(scrapes):.1f} s",
        )


def bad_bodies():
    cases = {
        "oversized": (b" " * (17 << 20), {}),
        "gzip bomb of 4 GB": (gzip.compress(b"\n" * (1 << 20)) * 4096, {"Content-Encoding": "gzip"}),
        "nested 8M deep": (b'{"a":' + b"[" * (8 << 20), {"Content-Type": "application/json"}),
        "8M tiny items": (b"[" + b"0," * ((8 << 20) - 2) + b"0]", {"Content-Type": "application/json"}),
        "a field of 5M lists": (b'{"id":1,"outcome":[' + b"[]," * 5_000_000 + b"[]]}", {}),
        "400,000 bad lines": (b"{oops\n" * 400_000, {}),
    }
    for case, (body, headers) in cases.items():
        with Server({"m": MODEL}) as server:
            seconds, answer = timed(lambda: status(server, body, **headers))  # noqa: B023
            assert answer in (400, 413, 422), answer
            row(f"A body: {case}", f"{answer} in {seconds:.2f} s; {server.peak_megabytes():.0f} MB")


def soak(minutes=20):
    """2,000 events/s, a tenth of the predictions never answered, and new segment values every second."""
    with Server({"m": MODEL | {"max_delay": "30s", "windows": [1000, "1m"]}}) as server:
        start, marks = time.monotonic(), []
        for second in range(minutes * 60):
            numbers = second * 1000 + np.arange(1000)
            made = [one | {"region": f"{second}-{one['region']}"} for one in traffic.predictions(numbers)]
            server.post([ndjson(made), ndjson(traffic.outcomes(numbers[100:] - 5000))])
            scrape = server.scrape() if second % 15 == 14 else ""
            if (second + 1) % (minutes * 15) == 0:
                memory, series = server.process.memory_info().rss / 2**20, scrape.count("\nmodel_")
                marks.append(f"{memory:.0f} MB, {server.disk_megabytes():.0f} MB disk, {series:,} series")
            time.sleep(max(0, start + second + 1 - time.monotonic()))
        row(f"A soak of {minutes} minutes, at each quarter", "; ".join(marks))


CASES = [kills, full_disk, flood, bad_bodies, soak]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()

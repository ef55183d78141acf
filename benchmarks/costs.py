"""What each feature costs through each interface, at any size. `growth.py` lists the cases and runs them."""

import json
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import trips
import yaml
from harness import NDJSON, Server, ndjson, value
from sources import Cluster

from monitor import Client

CONTENT_TYPES = {"ndjson": NDJSON["Content-Type"], "json": "application/json", "csv": "text/csv"}

# The kernel's own figure for a child's peak memory would include that of this process.
COMMAND = """
import atexit, runpy, sys, time
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(time.process_time(), peak(), file=sys.stderr))
runpy.run_module("monitor", run_name="__main__")
"""

kept = ExitStack()  # the daemons that several cases ask


class Cost(NamedTuple):
    seconds: float = 0.0  # of CPU, in all processes together
    megabytes: float = 0.0  # the peak of the largest


def command(*arguments):
    line = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    seconds, kilobytes = done.stderr.split()[-2:]
    return Cost(float(seconds), int(kilobytes) / 1024)


def offline(name, models, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(yaml.safe_dump({"models": models}))
        output = ["-o", Path(folder, "report.html")] if name == "report" else []
        return command(name, config, *arguments, *output)


def measured(server, work):
    """What the work costs the daemon, and the sender if it returns a cost of its own."""
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # which resets the peak
    before = server.cpu_seconds()
    own = work()
    own = own if isinstance(own, Cost) else Cost()
    return Cost(server.cpu_seconds() - before + own.seconds, max(server.peak_megabytes(), own.megabytes))


def in_client(work):
    before = time.process_time()
    work()
    return Cost(time.process_time() - before)


def post(server, path, body, headers):
    urllib.request.urlopen(urllib.request.Request(f"{server.url}/v1/models/{path}", body, headers), timeout=120).read()


def wait_for(server, count):
    """Scrapes seldom, so that scrapes are little of the cost."""
    for _ in range(100):
        if value(server.get("/metrics"), "model_predictions_total") == count:
            return
        time.sleep(2)
    raise RuntimeError(f"never reached {count} predictions: {server.log[-2000:]}")


def ingest(model, count, deliver):
    """The cost until a scrape has all the rows."""

    def work():
        own = deliver(server)
        wait_for(server, count)
        return own

    with Server({"m": model}) as server:
        return measured(server, work)


def model_for(layout):
    return trips.NESTED if layout else trips.FLAT


def by_http(form, size, layout=None, model=None, **shape):
    frame = trips.table(size, **shape)
    bodies = [trips.encoded(part, form) for part in trips.parts(layout(frame) if layout else frame, 1000)]
    headers = {"Content-Type": CONTENT_TYPES[form]}
    return ingest(model or model_for(layout), size, lambda to: [post(to, "m/events", one, headers) for one in bodies])


def send(path, count, model=trips.FLAT):
    return ingest(model, count, lambda server: command("send", path, "--model", "m", "--url", server.url))


def by_send(form, size, layout=None):
    return send(trips.file(size, form, layout), size, model_for(layout))


def by_client(is_table, size):
    frame = trips.table(size)
    events = [] if is_table else frame.to_dict("records")

    def log(server):
        with Client("m", server.url, timeout=60, buffer_bytes=1 << 30) as client:
            for event in events:
                client.log(**event)
            if is_table:
                client.log_many(frame)

    return ingest(trips.FLAT, size, lambda server: in_client(lambda: log(server)))


def from_source(source, count, model=trips.FLAT, feed=None):
    """A source begins with the daemon, so the cost includes its start."""
    with Server({"m": model | {"sources": [source]}}) as server:
        if feed:
            feed(server)
        wait_for(server, count)
        return Cost(server.cpu_seconds(), server.peak_megabytes())


def by_file_source(form, size, layout=None):
    return from_source({"file": {"path": str(trips.file(size, form, layout))}}, size, model_for(layout))


def half_rejected(size):
    return from_source({"file": {"path": str(trips.file(size, "csv", trips.half_bad))}}, size // 2)


def by_sql(size):
    url = f"sqlite:///{trips.file(size, 'sqlite')}"
    return from_source({"sql": {"url": url, "query": "select * from trips", "cursor": "timestamp"}}, size)


def by_kafka(size):
    cluster = Cluster()

    def feed(server):
        sent = 0
        for part in trips.parts(trips.table(size), 100_000):
            events = part.to_dict("records")
            cluster.send(events[::2], events[1::2])
            sent += len(events)
            wait_for(server, sent)

    return from_source(cluster.models["m"]["sources"][0], size, feed=feed)


def by_kserve(rows, size):
    def log(server):
        for part in trips.parts(trips.table(size), rows):
            scores = np.column_stack([1 - part["prediction"], part["prediction"]])
            body = {"outputs": [{"name": "proba", "shape": scores.shape, "data": scores.ravel().tolist()}]}
            headers = {"Ce-Type": "org.kubeflow.serving.inference.response", "Ce-Id": part["id"].iloc[0]}
            headers["Ce-Metadata"] = json.dumps({"X-City": [part["city"].iloc[0]]})
            post(server, "m/kserve", ndjson([body]), headers)

    return ingest({"task": "binary", "segments": ["city"]}, size, log)


def by_replay(form, size, layout=None):
    return offline("replay", {"m": model_for(layout)}, trips.file(size, form, layout))


def send_folder(form, files):
    return send(trips.folder(files, form), 100 * files)


def follow_folder(form, files):
    return from_source({"file": {"path": str(trips.folder(files, form))}}, 100 * files)


def replay_folder(form, files):
    return offline("replay", {"m": trips.FLAT}, trips.folder(files, form))


def idle(form, files):
    """Ten seconds in which no file changes."""
    with Server({"m": trips.FLAT | {"sources": [{"file": {"path": str(trips.folder(files, form))}}]}}) as server:
        wait_for(server, 100 * files)
        return measured(server, lambda: time.sleep(10))


CANARY = trips.FLAT | {"baseline": {"segment": {"version": "v0"}}}


def many(models):
    return {f"m{number}" if number else "m": CANARY | {"max_segments": 1000} for number in range(models)}


def fill(server, frame, models=("m",)):
    bodies = [trips.encoded(part, "ndjson") for part in trips.parts(frame, 5000)]
    for model in models:
        server.post(bodies, model, connections=1)
    server.scrape()
    for model in models:
        server.get(f"/v1/models/{model}/incidents")  # which waits for their causes


@cache
def filled(pairs=3000, models=1, **shape):
    server = kept.enter_context(Server(many(models)))
    fill(server, trips.table(pairs, **shape), many(models))
    return server


def get(server, path):
    return measured(server, lambda: server.get(path))


def ask(server, *arguments):
    return measured(server, lambda: command(*arguments, "--model", "m", "--url", server.url))


def export(form, pairs):
    return ask(filled(pairs), "export", "-o", filled(pairs).folder / f"pairs.{form}")


def export_scattered(pairs):
    """The outcomes came later and in random order, so the ids of neighbouring pairs lie all over the store."""
    frame = trips.table(pairs)
    with Server(many(1)) as server:
        fill(server, frame.drop(columns="outcome"))
        fill(server, frame[["id", "outcome"]].sample(frac=1, random_state=0))
        return ask(server, "export", "-o", server.folder / "pairs.csv")


def client_pairs(pairs):
    server = filled(pairs)
    return measured(server, lambda: in_client(Client("m", server.url).pairs))


def advise(pairs):
    return ask(filled(pairs), "advise", filled(pairs).config, "--pairs=200000")


def on_file(name, option, pairs):
    return offline(name, many(1), trips.file(pairs, "csv"), option)


def forget(pairs, ids):
    body = json.dumps({"ids": trips.table(pairs)["id"].sample(ids, random_state=ids).tolist()}).encode()
    server = filled(pairs)
    return measured(server, lambda: post(server, "m/forget", body, {}))


def merge(replicas):
    """Ten scrapes of a merger, each after a new pair for one model in each replica."""

    def scrape():
        for replica in replicas:
            post(replica, "m/events", ndjson([{"prediction": 0.5, "outcome": 1, "city": "city-1"}]), NDJSON)
        merger.get("/metrics")

    peers = " ".join(f"127.0.0.1:{replica.port}" for replica in replicas)
    line = ["sh", "-c", f'exec "$0" -m monitor merge "$1" {peers}', sys.executable]
    with Server(yaml.safe_load(replicas[0].config.read_text())["models"], line) as merger:
        merger.get("/metrics")
        return measured(merger, lambda: [scrape() for _ in range(10)])


@contextmanager
def webhook():
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def notify(models, cities=30):
    """Every segment of every model breaches. The cost is that of the time until all have been told, and 10 s more."""
    alert = {"metric": "log_loss", "above": 0.01, "per_segment": True, "min_samples": 1, "for": "1s", "window": 1000}
    config = {name: one | {"alerts": [alert]} for name, one in many(models).items()}

    def wait():
        deadline = time.monotonic() + 120
        while len(received) < models:
            assert time.monotonic() < deadline, server.log[-2000:]
            time.sleep(0.2)
        time.sleep(10)

    with webhook() as (url, received), Server(config, notify=[{"webhook": url}]) as server:
        fill(server, trips.table(100 * cities, cities), config)
        return measured(server, wait)


def init_on_wide(columns):
    inputs = np.random.default_rng(0).lognormal(size=(columns, 20_000)).round(3)
    frame = trips.table(20_000).join(pd.DataFrame(inputs.T).add_prefix("input"))
    return command("init", trips.saved(frame, "csv"))


def versions_by_http(versions):
    return by_http("ndjson", 100_000, model=CANARY, versions=versions)


def versions_in_replay(versions):
    return offline("replay", {"m": CANARY}, trips.saved(trips.table(100_000, versions=versions), "csv"))

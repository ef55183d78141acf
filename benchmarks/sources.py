"""Events per CPU-second from Kafka and from log files, and what a merger costs. Name cases to run only those."""

import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack

import msgspec
import numpy as np
import psutil
import traffic
from confluent_kafka import Producer
from harness import Server, ndjson, row, value

MODEL = {"task": "regression", "segments": ["region"]}
ROUND = 100_000  # pairs. The built-in cluster keeps 5 MiB a partition, so it is fed as it is read
ROUNDS = 10

# Takes each message's value, and does nothing with it.
BARE = """
import sys, confluent_kafka
settings = {"group.id": "bare", "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
consumer = confluent_kafka.Consumer(settings | {"bootstrap.servers": sys.argv[1]})
consumer.subscribe(["predictions", "outcomes"])
for goal in map(int, sys.stdin):
    while goal > 0:
        goal -= len([message.value() for message in consumer.consume(20_000, 0.25)])
    print(flush=True)
"""


def rounds():
    """The first is a small one, to warm up. Outcomes come in random order."""
    for numbers in np.split(np.arange(1000 + ROUND * ROUNDS), range(1000, ROUND * ROUNDS, ROUND)):
        yield traffic.predictions(numbers), traffic.outcomes(np.random.default_rng(0).permutation(numbers))


def wait_for(server, count, what="pairs"):
    """Scrapes once a second, far more often than Prometheus does."""
    for _ in range(300):
        time.sleep(1)
        if value(server.scrape(), f"model_{what}_total") == count:
            return
    raise RuntimeError(f"never reached {count} {what}: {server.log[-2000:]}")


def rate(server, deliver, *others):
    """Events per CPU-second of the server, and of each other process, after the first round."""
    pairs, processes, before = 0, [server.process, *others], None
    for predictions, outcomes in rounds():
        deliver(predictions, outcomes)
        wait_for(server, pairs := pairs + len(outcomes))
        spent = np.array([sum(process.cpu_times()[:2]) for process in processes])
        before = spent if before is None else before
    return 2 * ROUND * ROUNDS / (spent - before)


class Cluster:
    """librdkafka's built-in one, on loopback. It lives in this process, so its CPU time counts for neither reader."""

    def __init__(self):
        settings = {"test.mock.num.brokers": 1, "queue.buffering.max.messages": 0, "linger.ms": 50, "log_level": 0}
        self._producer, self._topics = Producer(settings), ["predictions", "outcomes"]
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        self.brokers = f"{broker.host}:{broker.port}"
        self.models = {"m": MODEL | {"sources": [{"kafka": {"brokers": self.brokers, "topics": self._topics}}]}}
        for topic in self._topics:
            self._producer.list_topics(topic, timeout=10)  # creates it, with 4 partitions

    def send(self, *halves):
        for topic, events in zip(self._topics, halves, strict=True):
            for event in events:
                self._producer.produce(topic, msgspec.json.encode(event), event["id"])
        self._producer.flush()


def kafka():
    cluster = Cluster()

    def deliver(*halves):
        cluster.send(*halves)
        print(sum(map(len, halves)), file=bare.stdin, flush=True)
        bare.stdout.readline()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", BARE, cluster.brokers], **pipes) as bare, Server(cluster.models) as server:
        own, floor = rate(server, deliver, bare)
        row("Kafka", f"{own:,.0f} events per CPU-second in {server.peak_megabytes():.0f} MB")
        row("A bare consume loop", f"{floor:,.0f}; the monitor runs at {own / floor:.2f} of that")


def disk():
    for what, answered in ("waiting predictions", False), ("pairs, with their two events", True):
        cluster, sent = Cluster(), 0
        with Server(cluster.models) as server:
            for predictions, outcomes in rounds():
                cluster.send(predictions, outcomes if answered else [])
                wait_for(server, sent := sent + len(predictions), "pairs" if answered else "predictions")
            server.process.terminate()
            server.process.wait()
            ledgers = sum(path.stat().st_size for path in server.folder.rglob("ledger.sqlite"))
            row(f"Disk for a million {what}", f"{ledgers / sent:.0f} MB")


def files():
    def append(*halves):
        with open(server.folder / "events.ndjson", "ab") as file:
            file.writelines(map(ndjson, halves))

    def post(*halves):
        server.post(ndjson(events[start : start + 1000]) for events in halves for start in range(0, len(events), 1000))

    with Server({"m": MODEL | {"sources": [{"file": {"path": "*.ndjson"}}]}}) as server:
        (followed,) = rate(server, append)
        row("A followed file", f"{followed:,.0f} events per CPU-second in {server.peak_megabytes():.0f} MB")
    with Server({"m": MODEL}) as server:
        (posted,) = rate(server, post)
        row(
            "The same over HTTP, 1,000 a request",
            f"{posted:,.0f}; the follower runs at {followed / posted:.2f} of that",
        )


def fleet(size=4, scrapes=10):
    with ExitStack() as running:
        replicas = [running.enter_context(Server({"m": MODEL})) for _ in range(size)]
        for replica, numbers in zip(replicas, np.split(np.arange(size * 20_000), size), strict=True):
            replica.post([ndjson(traffic.predictions(numbers)), ndjson(traffic.outcomes(numbers))])
        peers = [f"127.0.0.1:{replica.port}" for replica in replicas]
        command = ["sh", "-c", f'exec "$0" -m monitor merge "$1" {" ".join(peers)}', sys.executable]
        merger = running.enter_context(Server({"m": MODEL}, command))
        assert value(merger.scrape(), "model_pairs_total") == size * 20_000
        before = merger.cpu_seconds()
        for _ in range(scrapes):
            merger.scrape()
        spent = (merger.cpu_seconds() - before) / scrapes
        with urllib.request.urlopen(replicas[0].url + "/v1/summaries") as answer:
            kilobytes = len(answer.read()) / 1000
        row(f"A merger of {size}", f"{1000 * spent:.0f} ms of CPU a scrape; {kilobytes:,.0f} kB from each replica")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["kafka", "disk", "files", "fleet"]:
        {"kafka": kafka, "disk": disk, "files": files, "fleet": fleet}[case]()

"""An open transaction. librdkafka's mock cluster has no last stable offset, so the broker's answers are given here."""

from concurrent.futures import Future
from types import SimpleNamespace

from confluent_kafka import IsolationLevel

from monitor.sources.kafka.offset_poller import OffsetPoller
from monitor.sources.kafka.partition import Partition
from tests.support.daemon import eventually
from tests.support.rig import HOUR

LAST_STABLE_OFFSET = 10
HIGH_WATERMARK = 14


class Broker:
    def __init__(self, settings):
        self.poll = lambda seconds: 0
        self.describe_configs = lambda resources, request_timeout: {}

    def list_topics(self, topic, timeout):
        return SimpleNamespace(topics={topic: SimpleNamespace(partitions={0: SimpleNamespace(leader=1)})})

    def list_offsets(self, asked, isolation_level, request_timeout):
        answer = Future()
        is_committed = isolation_level == IsolationLevel.READ_COMMITTED
        answer.set_result(SimpleNamespace(offset=LAST_STABLE_OFFSET if is_committed else HIGH_WATERMARK))
        return dict.fromkeys(asked, answer)


def test_nothing_settles_until_the_consumer_is_past_the_transaction(rig, monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.offset_poller.AdminClient", Broker)
    rig = rig(settle="1h", default_outcome=0)
    stream = rig.model.stream
    stream.start_rebuilding()
    rig.send({"id": 1, "prediction": 1})
    partition = Partition(0, stream, {"events": LAST_STABLE_OFFSET}, rig.now)
    rig.wait(2 * HOUR)
    poller = OffsetPoller({}, ("events",), lambda: rig.now)
    poller.logs = [("events", 0)]
    poller.wake.set()
    polled = eventually(lambda: poller.latest and poller.latest.ends and poller.latest)
    poller.close()

    def defaulted():
        partition.advance_watermark(polled)
        stream.settle(rig.now)
        return stream.progress.counts.get("defaulted", 0)

    assert (partition.lag(polled), defaulted()) == (4, 0)
    partition.offsets["events"] = HIGH_WATERMARK
    assert (partition.lag(polled), defaulted()) == (0, 1)

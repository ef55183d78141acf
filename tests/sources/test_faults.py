import random

import pytest
from confluent_kafka import Producer

from monitor.sources.kafka.faults import PARTITIONERS, Faults, topic_faults
from monitor.sources.kafka.offset_poller import EndOffsets
from monitor.sources.kafka.partition import Partition
from tests.support.rig import DAY

JAVA, LIBRDKAFKA, SARAMA = PARTITIONERS.values()


@pytest.mark.parametrize(("option", "digest"), [("murmur2", JAVA), ("consistent", LIBRDKAFKA), ("fnv1a", SARAMA)])
def test_the_hashes_place_keys_as_the_client_does(kafka, option, digest):
    (topic,), placed = kafka.topics(7), {}
    producer = Producer({"bootstrap.servers": kafka.brokers, "partitioner": option})
    for size in range(1, 100):
        key = random.Random(size).randbytes(size)
        producer.produce(topic, b"", key, on_delivery=lambda _, sent: placed.update({sent.key(): sent.partition()}))
    producer.flush(30)
    assert len(placed) == 99
    assert placed == {key: digest(key) % 7 for key in placed}


def own(key):
    return sum(key)


@pytest.mark.parametrize("count", [2, 3, 64])
@pytest.mark.parametrize(
    ("producers", "is_broken"),
    [
        ({"a": [JAVA], "b": [JAVA]}, False),
        ({"a": [own], "b": [own]}, False),
        ({"a": [JAVA], "b": [LIBRDKAFKA]}, True),
        ({"a": [SARAMA], "b": [own]}, True),
        ({"a": [JAVA, LIBRDKAFKA]}, True),
    ],
)
def test_one_partition_is_enough_to_tell_whether_partitioners_differ(count, producers, is_broken):
    faults, keys = Faults(), [f"trip-{n}".encode() for n in range(60 * count + 400)]
    for topic, digests in producers.items():
        for batch in keys[:10], keys[10:]:
            mine = [key for n, key in enumerate(batch) if digests[n % len(digests)](key) % count == 1]
            faults.sample(topic, 1, count, mine)
            found = faults.found(count, now=0)
    assert bool(found) == is_broken


@pytest.mark.parametrize(
    ("counts", "settings", "expected"),
    [
        ({"a": 4, "b": 4}, {"retention.ms": "1209600000", "cleanup.policy": "delete"}, []),
        ({"a": 4, "b": 4}, {"retention.ms": "-1"}, []),
        ({"a": 4, "b": 4}, {"retention.ms": "604800000"}, ["retention"]),
        ({"a": 4, "b": 4}, {"retention.ms": "604800000", "cleanup.policy": "compact"}, []),
        ({"a": 4}, {"cleanup.policy": "compact"}, ["compaction"]),
        ({"a": 4, "b": 0}, {}, ["missing_topic"]),
    ],
)
def test_what_the_settings_of_topics_show(counts, settings, expected):
    assert list(topic_faults(counts, {"a": settings}, 14 * DAY)) == expected


def test_a_partition_that_never_reaches_its_end_is_still_complete_up_to_a_moment(rig, tmp_path):
    running = rig()
    stream = running.model.open_partition("p", tmp_path / "p", running.now)
    partition = Partition(0, stream, {"t": 0}, now=10)

    def after(read, at, end):
        partition.offsets["t"] = read
        partition.advance_watermark(EndOffsets(at, {"t": 1}, {("t", 0): end}))
        return stream.rebuilding, stream.watermark

    assert after(read=0, at=9, end=0) == (True, 0)  # from before it was gained
    assert after(read=50, at=11, end=100) == (True, 0)
    assert after(read=150, at=12, end=200) == (False, 11)
    assert after(read=160, at=13, end=300) == (False, 11)
    assert after(read=300, at=14, end=300) == (False, 14)

"""Kafka for the tests: librdkafka's built-in cluster on loopback, or the real one that TEST_KAFKA_BROKERS names."""

import ctypes
import json
import os
import uuid
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import psutil
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

REAL_BROKERS = os.environ.get("TEST_KAFKA_BROKERS")
built_in_only = pytest.mark.skipif(bool(REAL_BROKERS), reason="takes control of the broker")


class Cluster:
    brokers = ""
    session_ms = 6000  # the least that a real broker allows by default

    def topics(self, *counts):
        """New topics, with that many partitions each."""
        names = [f"model-monitor-test-{uuid.uuid4().hex[:8]}-{position}" for position in range(len(counts))]
        self._create(dict(zip(names, counts, strict=True)))
        return names

    def source(self, topics, **options):
        quick = {"session.timeout.ms": self.session_ms, "heartbeat.interval.ms": 200, "fetch.wait.max.ms": 50}
        return {"kafka": {"brokers": self.brokers, "topics": topics, "group": topics[0], "options": quick | options}}

    def send(self, topic, events, partitioner="murmur2_random", keyed=True, **message):
        """Each event is keyed by its id. Bytes and None go as they are."""
        producer = Producer({"bootstrap.servers": self.brokers, "partitioner": partitioner, "log_level": 0})
        for event in events:
            if isinstance(event, dict):
                producer.produce(topic, json.dumps(event), str(event["id"]) if keyed else None, **message)
            else:
                producer.produce(topic, event, "any", **message)
        assert producer.flush(30) == 0


class RealCluster(Cluster):
    def __init__(self, brokers):
        self.brokers, self._admin, self._made = brokers, AdminClient({"bootstrap.servers": brokers}), []

    def close(self):
        for answer in self._admin.delete_topics(self._made).values() if self._made else ():
            answer.result()

    def _create(self, counts):
        for name, answer in self._admin.create_topics([NewTopic(*topic) for topic in counts.items()]).items():
            answer.result()
            self._made.append(name)


class BuiltInCluster(Cluster):
    """Through the C interface, since Python's can neither choose a partition count nor stop a broker."""

    session_ms = 2000

    def __init__(self):
        self._library = ctypes.CDLL(next(m.path for m in psutil.Process().memory_maps() if "librdkafka" in m.path))
        settings = self._call("conf_new", returns=c_void_p)
        self._call("conf_set", c_void_p(settings), b"log_level", b"0", None, c_size_t(0))
        self._client = c_void_p(self._call("new", 0, c_void_p(settings), None, c_size_t(0), returns=c_void_p))
        self._cluster = c_void_p(self._call("mock_cluster_new", self._client, 1, returns=c_void_p))
        self._call("mock_group_initial_rebalance_delay_ms", self._cluster, 100)
        self.brokers = self._call("mock_cluster_bootstraps", self._cluster, returns=c_char_p).decode()

    def go_down(self):
        assert not self._call("mock_broker_set_down", self._cluster, 1)

    def set_leader(self, topic, partition, broker):
        """The cluster's one broker is 1, and -1 is none. The mock crashes if that is set while a consumer fetches."""
        assert not self._call("mock_partition_set_leader", self._cluster, topic.encode(), partition, broker)

    def come_up(self):
        assert not self._call("mock_broker_set_up", self._cluster, 1)

    def close(self):
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._client)

    def _create(self, counts):
        for name, count in counts.items():
            assert not self._call("mock_topic_create", self._cluster, name.encode(), count, 1)

    def _call(self, name, *arguments, returns=c_int):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = returns
        return function(*arguments)

"""Asks the brokers where each partition ends. Only an answer proves that silence is not an outage."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from monitor.sources.kafka.clients import describe

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
TIMEOUT = 5.0
SETTINGS_SECONDS = 600.0

_FIRST = OffsetSpec.earliest()  # type: ignore[no-untyped-call]
_END = OffsetSpec.latest()  # type: ignore[no-untyped-call]

Log = tuple[str, int]  # a topic and a partition


@dataclass(frozen=True)
class EndOffsets:
    at: float  # from before the question, so whatever was written by then lies below `ends`
    counts: dict[str, int]  # of partitions, by topic. 0 for a topic that is missing
    ends: dict[Log, int]  # without those that have no leader to ask


class OffsetPoller:
    """It has a thread and connections of its own: on the consumer's, a question would wait behind each fetch."""

    def __init__(self, settings: dict[str, Any], topics: tuple[str, ...], clock: Callable[[], float]) -> None:
        self._topics = topics
        self._clock = clock
        own: dict[str, Any] = {"error_cb": self._note, "allow.auto.create.topics": False}
        self._admin = AdminClient(settings | own)
        self._cause = ""
        self._asked_settings_at = -SETTINGS_SECONDS
        self._stopping = threading.Event()
        self.wake = threading.Event()
        self.logs: list[Log] = []
        self.latest: EndOffsets | None = None
        self.error: str | None = None
        self.topic_settings: dict[str, dict[str, str]] = {}
        threading.Thread(target=self._run, name="kafka offsets", daemon=True).start()

    def close(self) -> None:
        self._stopping.set()
        self.wake.set()

    def cluster_id(self) -> str:
        return self._admin.list_topics(self._topics[0], TIMEOUT).cluster_id or "unknown"

    def bounds(self, logs: list[Log]) -> dict[Log, tuple[int, int]]:
        """The first offset that each still has, and the one after its last. A log without a leader is left out."""
        leaders = self._leaders()
        starts = self._offsets([one for one in logs if leaders.get(one, -1) >= 0], _FIRST)
        ends = self._offsets(list(starts), _END)
        return {one: (starts[one], end) for one, end in ends.items()}

    def _run(self) -> None:
        while not self._stopping.is_set():
            self.wake.clear()
            try:
                self.error = self._poll()
            except KafkaException as error:
                self._admin.poll(0)
                self.error = self.error or f"Kafka does not answer: {self._cause or describe(error)}"
            self._admin.poll(0)
            self._cause = ""
            self.wake.wait(POLL_SECONDS)

    def _poll(self) -> str | None:
        """Returns why some partition cannot be read, if any cannot."""
        at = self._clock()
        logs = self.logs
        leaders = self._leaders()
        counts = {name: sum(topic == name for topic, _ in leaders) for name in self._topics}
        logs = [one for one in logs if one in leaders]
        ends = self._offsets([one for one in logs if leaders[one] >= 0], _END)
        self.latest = EndOffsets(at, counts, ends)
        if abs(at - self._asked_settings_at) >= SETTINGS_SECONDS and all(counts.values()):
            self._asked_settings_at = at
            resources = [ConfigResource(ConfigResource.Type.TOPIC, topic) for topic in self._topics]
            for resource, answer in self._admin.describe_configs(resources, request_timeout=TIMEOUT).items():
                answer.add_done_callback(lambda answer, topic=resource.name: self._keep_settings(topic, answer))  # type: ignore[misc]
        silent = [f"partition {number} of {topic}" for topic, number in sorted(logs) if (topic, number) not in ends]
        return f"Kafka has no leader that answers for {', '.join(silent)}. The others are read." if silent else None

    def _leaders(self) -> dict[Log, int]:
        """The broker that leads each partition of the topics, or -1."""
        return {
            (topic, number): partition.leader
            for topic in self._topics
            for number, partition in self._admin.list_topics(topic, TIMEOUT).topics[topic].partitions.items()
        }

    def _keep_settings(self, topic: str, answer: Any) -> None:
        with suppress(KafkaException):  # it takes a permission that reading does not
            found = {name: entry.value for name, entry in answer.result().items()}
            self.topic_settings = self.topic_settings | {topic: found}

    def _offsets(self, logs: list[Log], which: Any) -> dict[Log, int]:
        """An end includes open transactions. The consumer cannot pass one, so nothing settles while it holds outcomes.

        A broker that fails costs only its own partitions, unless none answers.
        """
        if not logs:
            return {}
        asked = {TopicPartition(*one): which for one in logs}
        answers = self._admin.list_offsets(
            asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=TIMEOUT
        )
        answered = {one: answer for one, answer in answers.items() if not answer.exception()}
        return {(one.topic, one.partition): answer.result().offset for one, answer in (answered or answers).items()}

    def _note(self, error: KafkaError) -> None:
        """A timeout says nothing, while the failure to connect or to log in behind it does."""
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = error.str()

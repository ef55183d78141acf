"""Consumes a model's topics. The group hands out the partitions; where to read on is in each partition's own store."""

import logging
import shutil
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from monitor.config.sources import KafkaSource
from monitor.config.values import HOUR
from monitor.decode.batch import OUTCOME, PREDICTION, Batch
from monitor.errors import UserError
from monitor.pipeline.model import Model
from monitor.pipeline.source_status import SourceStatus
from monitor.sources.base import Host, Source
from monitor.sources.kafka.clients import client_settings, describe, leave, parser_for
from monitor.sources.kafka.faults import Faults, short_retention, topic_faults
from monitor.sources.kafka.frames import RegistryUnavailable
from monitor.sources.kafka.messages import Messages, sort_out, stamp, unread
from monitor.sources.kafka.offset_poller import TIMEOUT, OffsetPoller
from monitor.sources.kafka.partition import Partition
from monitor.store.checkpoints import KafkaCheckpoint
from monitor.store.folder import PARTITIONS

log = logging.getLogger(__name__)

BATCH_SECONDS = 0.25
BATCH_MESSAGES = 20_000
BATCH_BYTES = 4 << 20
KEYS_A_BATCH = 32


class Kafka(Source):
    def __init__(self, model: Model, host: Host, kafka: KafkaSource) -> None:
        super().__init__(model, host)
        self._topics = kafka.topics
        self._client_settings = client_settings(model.plan.name, kafka)
        self._parse = parser_for(model.plan.name, kafka, self.clock)
        self._faults = Faults()
        self._current_faults: dict[str, str] = {}
        self._partitions: dict[int, Partition] | None = None  # None until the group has decided
        self._poller: OffsetPoller | None = None
        self._consumer: Consumer | None = None  # one that is still leaving has no say any more
        self._cluster = ""
        self._trimmed: set[tuple[str, int]] = set()  # those whose first message will show how long they keep any
        self._failure: Exception | None = None  # of `_on_assign`, which may not raise it
        self._consumer_error: str | None = None

    def source_status(self) -> SourceStatus:
        partitions = self._partitions
        polled = self._poller and self._poller.latest
        held = list((partitions or {}).values())
        rebuilding = partitions is None or any(one.stream.rebuilding for one in held)
        lag = sum(one.lag(polled) for one in held) if polled and not self.error and partitions is not None else None
        expected = [self._name(number) for number in range(self._count)] if self._cluster else []
        behind = self.clock() - self.began_at if partitions is None else self.seconds_behind(one.stream for one in held)
        return SourceStatus("kafka", self.error, rebuilding, lag, behind, len(held), expected, self._current_faults)

    def read(self) -> None:
        self.host.pipeline.check_room()  # a replica that cannot store stays out of the group, so that others take over
        self._failure = None
        self._poller = OffsetPoller(self._client_settings, self._topics, self.clock)
        consumer = Consumer(self._client_settings)
        self._consumer = consumer
        try:
            consumer.subscribe(list(self._topics), on_assign=self._on_assign, on_revoke=self._on_revoke)
            self._consume(consumer, self._poller)
        except KafkaException as error:
            raise UserError(f"Kafka: {describe(error)}") from None
        finally:
            self._consumer = None
            self._poller.close()
            leave(consumer)
            self._close_partitions()

    @property
    def _count(self) -> int:
        polled = self._poller and self._poller.latest
        return max(polled.counts.values()) if polled else 0

    def _name(self, number: int) -> str:
        return f"partition {number} of {'+'.join(sorted(self._topics))} in cluster {self._cluster}"

    def _consume(self, consumer: Consumer, poller: OffsetPoller) -> None:
        most = 100  # messages in a batch. It grows as far as their size allows
        while self.wait_for_room():
            messages = consumer.consume(most, BATCH_SECONDS)
            if self._failure:
                raise self._failure
            if messages:
                sample = messages[:: len(messages) // 32 + 1]
                mean_bytes = 1 + sum(map(len, sample)) // len(sample)
                most = max(1, min(BATCH_MESSAGES, BATCH_BYTES // mean_bytes, 8 * most))
                self._distribute(consumer, messages)
            self._update_status(poller)

    def _distribute(self, consumer: Consumer, consumed: Messages) -> None:
        by_partition, notices = sort_out(consumed)
        held = self._partitions or {}
        for number in by_partition.keys() & held.keys():
            self._take_or_rewind(consumer, held[number], by_partition[number])
        for message in notices:
            self._handle_notice(message, held.get(message.partition()))
        # Only so that the usual tools can show the lag. They are never read back.
        with suppress(KafkaException):
            read = [TopicPartition(topic, n, at) for n, one in held.items() for topic, at in one.offsets.items()]
            if read:
                consumer.store_offsets(offsets=read)
        if any(one.waiting for one in held.values()):
            self.stopping.wait(BATCH_SECONDS)  # or the same messages would be fetched without a pause

    def _handle_notice(self, message: Any, partition: Partition | None) -> None:
        error = message.error()
        topic = message.topic()
        if error.code() == KafkaError._PARTITION_EOF:
            # The markers of transactions take up offsets, but are never delivered.
            if partition and topic in partition.offsets and topic not in partition.waiting:
                partition.offsets[topic] = max(partition.offsets[topic], message.offset())
        elif error.fatal() or error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise KafkaException(error)
        elif error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            self._consumer_error = f"Kafka: {error.str()}"

    def _take_or_rewind(self, consumer: Consumer, partition: Partition, by_topic: dict[str, Messages]) -> None:
        """Messages that wait for a schema are fetched again. The replica keeps its partitions meanwhile."""
        try:
            self._take(partition, by_topic)
        except RegistryUnavailable as error:
            for topic in by_topic.keys() & partition.offsets.keys():
                partition.waiting[topic] = str(error)
                consumer.seek(TopicPartition(topic, partition.number, partition.offsets[topic]))
        else:
            for topic in by_topic:
                partition.waiting.pop(topic, None)

    def _take(self, partition: Partition, by_topic: dict[str, Messages]) -> None:
        messages, after = unread(by_topic, partition.offsets)
        if not messages:
            return
        decoder = self.model.plan.decoder
        parsed = self._parse(decoder.json, messages)
        batch = decoder.decode(decoder.json.records(parsed.items), len(messages), self.clock(), parsed.problems)
        place = "{}, partition {}, offset {}".format
        batch.place = lambda row: place(messages[row].topic(), partition.number, messages[row].offset())
        good = [one for row, one in enumerate(messages) if row not in batch.problems] if batch.problems else messages
        if good:
            stamp(batch.rows, good, partition, decoder)
            self._look_for_faults(batch, good, by_topic, partition.number)
        reached = partition.checkpoints(after)
        checkpoints = {f"{self._cluster}/{topic}": KafkaCheckpoint(offset) for topic, offset in reached.items()}
        self.commit(batch, checkpoints, partition.stream)
        partition.offsets = after
        self._consumer_error = None

    def _look_for_faults(self, batch: Batch, messages: Messages, by_topic: dict[str, Messages], number: int) -> None:
        """An event that holds a prediction and its outcome can be anywhere, and needs no other message."""
        rows = np.flatnonzero(batch.rows["kind"] != PREDICTION | OUTCOME)
        unpaired = messages if len(rows) == len(messages) else [messages[row] for row in rows]
        now = self.clock()
        max_delay = self.model.plan.config.max_delay
        for topic in (topic for topic in by_topic if unpaired and (topic, number) in self._trimmed):
            self._trimmed.remove((topic, number))
            kept = max(now - by_topic[topic][0].timestamp()[1] / 1000, 0)
            # Where only time limits a topic, its settings tell, and a young first message may just follow a silence.
            settings = self._poller.topic_settings.get(topic, {}) if self._poller else {}
            if kept < max_delay and settings.get("retention.bytes") != "-1":
                rounded = kept - kept % (HOUR if kept >= HOUR else 1)
                self._faults.note("retention", short_retention(topic, rounded, max_delay), now)
        polled = self._poller and self._poller.latest
        if not unpaired or not polled or set(polled.counts.values()) != {self._count} or self._count < 2:
            return
        if not all(map(Message.key, unpaired)):
            topic = next(message.topic() for message in unpaired if not message.key())
            cause = f"Messages in {topic} have no key, so they land in any partition. Use the id as the key."
            self._faults.note("missing_keys", cause, now)
        for name, some in groupby(unpaired[:: len(unpaired) // KEYS_A_BATCH + 1], Message.topic):
            self._faults.sample(str(name), number, self._count, set(filter(None, map(Message.key, some))))

    def _update_status(self, poller: OffsetPoller) -> None:
        polled = poller.latest
        found = self._faults.found(self._count, self.clock())
        if polled:
            found |= topic_faults(polled.counts, poller.topic_settings, self.model.plan.config.max_delay)
            for partition in (self._partitions or {}).values():
                partition.advance_watermark(polled)
        if any(self.model.stream.progress.counts.get(f"pending_{kind}") for kind in ("predictions", "outcomes")):
            found["posted_halves"] = "Predictions or outcomes were posted over HTTP, and cannot meet those from Kafka."
        for fault in found.keys() - self._current_faults.keys():
            log.warning("model %s: %s", self.model.plan.name, found[fault])
        self._current_faults = found
        if polled and self._partitions and not any(one.lag(polled) for one in self._partitions.values()):
            self._consumer_error = None
        # An earlier error stands until the partitions are open again, so that one which recurs is a single incident.
        waiting = [cause for one in (self._partitions or {}).values() for cause in one.waiting.values()]
        error = poller.error or min(waiting, default=None) or self._consumer_error
        if error or self._partitions is not None:
            self.report(error)

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        """An exception here would leave the group's own offsets in force, so it is raised after the callback."""
        if consumer is not self._consumer:
            return
        try:
            consumer.assign(self._open(consumer, assigned))
        except Exception as error:
            self._failure = error
            consumer.assign([])

    def _open(self, consumer: Consumer, assigned: list[TopicPartition]) -> list[TopicPartition]:
        """Opens the stores of the assigned partitions, and gives the offsets to read on from."""
        assert self._poller
        # Not the consumer's `list_topics`: inside a callback, it makes the next callback abort the process.
        self._cluster = self._poller.cluster_id()
        logs = [(one.topic, one.partition) for one in assigned]
        bounds = self._poller.bounds(logs)
        now = self.clock()
        folder = self.model.stream.folder / PARTITIONS
        partitions = {}
        for number in sorted({number for _, number in logs}):
            open_store = partial(self.model.open_partition, self._name(number), folder / str(number), now)
            stream = self.host.on_worker(self.model, open_store)
            stored = {key: one.offset for key, one in stream.inbox.checkpoints(KafkaCheckpoint).items()}
            starts = {
                topic: self._start(topic, number, stored.get(f"{self._cluster}/{topic}"), bounds.get((topic, number)))
                for topic in self._topics
                if (topic, number) in logs
            }
            partitions[number] = Partition(number, stream, starts, now)
            partitions[number].unchecked = {topic for topic in starts if (topic, number) not in bounds}
            if not stored and any(starts.values()):
                self._check_baseline(consumer, partitions[number])
        self._partitions = partitions
        self._consumer_error = None
        self._poller.logs = logs
        self._poller.wake.set()
        plan = self.model.plan
        log.info("model %s: reading partitions %s", plan.name, list(partitions))
        _remove_stale(folder, set(map(str, partitions)), now - plan.config.max_delay - plan.layout.idle_limit)
        return [TopicPartition(topic, number, partitions[number].offsets[topic]) for topic, number in logs]

    def _check_baseline(self, consumer: Consumer, partition: Partition) -> None:
        """For a new store of a partition whose oldest messages are gone: says so if the group has read it before."""
        plan = self.model.plan
        if plan.holdout:
            return
        committed = consumer.committed(
            [TopicPartition(topic, partition.number) for topic in partition.offsets], TIMEOUT
        )
        if all(one.offset < 0 for one in committed):
            return
        cause = (
            f"Partition {partition.number} has moved here after its first messages were deleted, so its baseline is "
            "learned again from later ones, which may be an incident's. Check the baseline, or give `baseline` a file."
        )
        if any(alert.spec.worse_by and not alert.against and alert.spec.severity != "info" for alert in plan.alerts):
            self._faults.note("baseline_relearned", cause, self.clock())
        else:
            log.warning("model %s: %s", plan.name, cause)

    def _start(self, topic: str, number: int, stored: int | None, bounds: tuple[int, int] | None) -> int:
        if not bounds:
            return stored or 0  # if its leader returns without that offset, the consumer fails and starts again
        first, end = bounds
        if stored is not None and first <= stored <= end:
            return stored
        if stored is None and first:
            self._trimmed.add((topic, number))
        elif stored is not None:
            cause = (
                f"{first - stored:,} messages in partition {number} of {topic} were deleted before they were read."
                if stored < first
                else f"Partition {number} of {topic} is shorter than what was read from it, and is read from its start."
            )
            self._faults.note("skipped_messages", cause, self.clock())
        return first

    def _on_revoke(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        if consumer is self._consumer:
            self._close_partitions()

    def _close_partitions(self) -> None:
        if self._partitions is not None:
            self._partitions = None
            self.began_at = self.clock()
        self.host.on_worker(self.model, lambda: self.model.close_partitions(self.clock()))


def _remove_stale(folder: Path, held: set[str], before: float) -> None:
    """Nothing expires in the store of a partition that another replica has. It goes once all of it would have."""
    for store in folder.glob("[0-9]*"):
        if store.name not in held and all(file.stat().st_mtime < before for file in store.iterdir()):
            shutil.rmtree(store)

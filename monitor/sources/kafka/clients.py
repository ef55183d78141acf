"""The settings of the librdkafka clients, and of the Schema Registry's."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaException

from monitor.config.sources import FIXED_OPTIONS, KafkaSource
from monitor.decode.records import JsonReader, Parsed
from monitor.errors import UserError, missing_extra
from monitor.sources.kafka.frames import parse_plain

LEAVE_SECONDS = 3.0

_DEFAULTS = {
    "client.id": "model-monitor",
    "queued.max.messages.kbytes": "4096",
    "fetch.queue.backoff.ms": "10",  # librdkafka's whole second would starve a queue this small
    "topic.metadata.refresh.interval.ms": "30000",
}

# librdkafka repeats itself at each attempt to connect. The source logs each error once.
_log = logging.getLogger("librdkafka")
_log.setLevel(logging.CRITICAL)


def client_settings(model: str, kafka: KafkaSource) -> dict[str, Any]:
    options = {name: value.get_secret_value() for name, value in kafka.options.items()}
    if "debug" in options:
        _log.setLevel(logging.DEBUG)
    own = {"bootstrap.servers": ",".join(kafka.brokers), "group.id": kafka.group_of(model), "logger": _log}
    return _DEFAULTS | options | FIXED_OPTIONS | own


def check_options(model: str, kafka: KafkaSource) -> None:
    """Lets librdkafka judge them, in a client that has no broker to connect to."""
    try:
        Consumer(client_settings(model, kafka) | {"bootstrap.servers": ""}).close()
    except (KafkaException, TypeError, ValueError) as error:
        raise UserError(f"model {model!r}: kafka.options: {describe(error)}") from None
    parser_for(model, kafka, time.time)


def parser_for(model: str, kafka: KafkaSource, clock: Callable[[], float]) -> Callable[[JsonReader, list[Any]], Parsed]:
    """It connects to nothing until it meets a schema."""
    if not kafka.schema_registry:
        return parse_plain
    try:
        from monitor.sources.kafka.registry import Registry
    except ImportError:
        raise missing_extra(f"model {model!r} uses a Schema Registry, which", "schema-registry") from None
    try:
        return Registry({name: value.get_secret_value() for name, value in kafka.schema_registry.items()}, clock).parse
    except (ValueError, TypeError, OSError) as error:
        raise UserError(f"model {model!r}: kafka.schema_registry: {error}") from None


def leave(consumer: Consumer) -> None:
    """With no broker to take its leave of, a consumer would hold up a stop or a reload for its whole session."""
    closing = threading.Thread(target=consumer.close, name="kafka leave", daemon=True)
    closing.start()
    closing.join(LEAVE_SECONDS)


def describe(error: Exception) -> str:
    return str(error.args[0].str() if isinstance(error, KafkaException) else error)

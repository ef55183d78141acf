"""The settings of the librdkafka clients."""

import logging
import threading
from typing import Any

from confluent_kafka import Consumer, KafkaException

from monitor.config.sources import FIXED_OPTIONS, KafkaSource
from monitor.errors import UserError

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


def leave(consumer: Consumer) -> None:
    """With no broker to take its leave of, a consumer would hold up a stop or a reload for its whole session."""
    closing = threading.Thread(target=consumer.close, name="kafka leave", daemon=True)
    closing.start()
    closing.join(LEAVE_SECONDS)


def describe(error: Exception) -> str:
    return str(error.args[0].str() if isinstance(error, KafkaException) else error)

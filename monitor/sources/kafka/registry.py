"""Reads messages that are framed for a Schema Registry, by restating each as JSON."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

import msgspec
from confluent_kafka.schema_registry import RegisteredSchema, Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer

from monitor.decode.batch import Problem, Problems
from monitor.decode.records import JsonReader, Parsed
from monitor.sources.kafka.frames import FRAME_BYTES, RegistryUnavailable, framed
from monitor.sources.kafka.messages import Messages
from monitor.sources.kafka.protobuf import ProtobufReader

RETRY_SECONDS = 2.0
YOUNG_SECONDS = 10.0  # for this long after a message was sent, its schema may not have reached every registry node

_DEFAULTS = {"timeout": "5", "max.retries": "0"}  # the client would wait for ever, and the source retries by itself
_NUMBERS = (
    "timeout",
    "cache.capacity",
    "cache.latest.ttl.sec",
    "max.retries",
    "retries.wait.ms",
    "retries.max.wait.ms",
)
_SCHEMA_NOT_FOUND = 40403
_LONGEST_CAUSE = 200

# Without a subject, a schema is found whichever way its producer names them.
_NO_SUBJECT = {"subject.name.strategy": lambda context, record: None}

# The HTTP client logs each request's URL, with any password in it.
logging.getLogger("httpx2").setLevel(logging.WARNING)

Reader = Callable[[bytes], Any]  # from a framed value to an event, or to its JSON


class UnknownSchema(Exception):
    """The registry itself has said that it has no schema of that id."""


class RegistryClient(SchemaRegistryClient):
    """Tells the registry's failures from a message's own, since a deserializer may run into either."""

    def get_schema(self, *arguments: Any, **options: Any) -> Schema:
        with _asking():
            return super().get_schema(*arguments, **options)

    def get_schema_by_guid(self, *arguments: Any, **options: Any) -> Schema:
        with _asking():
            return super().get_schema_by_guid(*arguments, **options)

    def get_version(self, *arguments: Any, **options: Any) -> RegisteredSchema:
        with _asking():
            return super().get_version(*arguments, **options)

    def schema_of(self, frame: bytes, form: str | None = None) -> Schema:
        if frame[0] == 0:
            return self.get_schema(int.from_bytes(frame[1:]), fmt=form)
        return self.get_schema_by_guid(str(UUID(bytes=frame[1:])), fmt=form)


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, SchemaRegistryError) and error.error_code == _SCHEMA_NOT_FOUND:
            raise UnknownSchema(f"the Schema Registry lacks the message's schema: {_cause(error)}") from None
        raise RegistryUnavailable(f"The Schema Registry gives no schema, so messages wait: {_cause(error)}") from None


class Registry:
    def __init__(self, settings: Mapping[str, str], clock: Callable[[], float]) -> None:
        typed = {name: float(text) if name in _NUMBERS else text for name, text in {**_DEFAULTS, **settings}.items()}
        self._client = RegistryClient(typed)
        self._protobuf_client = RegistryClient(typed)  # a client caches a schema in the form that it first asked for
        self._clock = clock
        self._avro: Reader = AvroDeserializer(self._client, conf=_NO_SUBJECT)
        # The payload stays JSON text, and the monitor checks the fields that it uses.
        unchecked = _NO_SUBJECT | {"validate": False}
        self._json: Reader = JSONDeserializer(None, None, self._client, unchecked, json_decode=bytes)
        self._readers: dict[bytes, Reader] = {}  # by frame
        self._has_fitted = False  # whether any message has been read with a schema from this registry
        self._outage = ""
        self._failed_at = -RETRY_SECONDS

    def parse(self, reader: JsonReader, messages: Messages) -> Parsed:
        """A message without a frame is taken for plain JSON. Raises `RegistryUnavailable` if the messages must wait.

        Until one has fitted its schema, the fault for those that do not may be the registry's URL.
        """
        bodies = []
        problems = Problems()
        unknown: dict[bytes, str] = {}
        for row, message in enumerate(messages):
            try:
                bodies.append(self._as_json(message, unknown))
            except RegistryUnavailable:
                raise
            except Exception as error:  # each format's library has errors of its own
                cause = str(error) if isinstance(error, UnknownSchema) else f"does not fit its schema: {_cause(error)}"
                problems[row] = Problem(None, "malformed", cause)
                bodies.append(b"{}")
        if problems and not self._has_fitted:
            raise RegistryUnavailable(
                f"Messages wait until one fits the Schema Registry: {problems[min(problems)].error}. "
                "Is it the registry that the producers use?"
            )
        parsed = reader.messages(bodies)
        parsed.problems.update(problems)
        return parsed

    def _as_json(self, message: Any, unknown: dict[bytes, str]) -> bytes:
        """`unknown` has the frames that the registry has denied, so that it is asked only once in a batch."""
        value = framed(message)
        if not value:
            return message.value() or b""
        frame = value[: FRAME_BYTES[value[:1]]]
        if frame not in self._readers and frame not in unknown:
            try:
                self._readers[frame] = self._fetch_reader(frame)
            except UnknownSchema as error:
                unknown[frame] = str(error)
        if frame in unknown:
            if abs(self._clock() - message.timestamp()[1] / 1000) < YOUNG_SECONDS:
                raise RegistryUnavailable("The Schema Registry does not have a new message's schema yet.")
            raise UnknownSchema(unknown[frame])
        event = self._readers[frame](value)
        self._has_fitted = True
        # Unlike msgspec, `json` keeps a NaN, which is then rejected instead of passing for an absent value.
        return event if isinstance(event, bytes) else json.dumps(event, default=msgspec.to_builtins).encode()

    def _fetch_reader(self, frame: bytes) -> Reader:
        """After a failure it fails at once for a while, or each partition would wait for the timeout in turn."""
        if abs(self._clock() - self._failed_at) < RETRY_SECONDS:
            raise RegistryUnavailable(self._outage)
        try:
            kind = self._client.schema_of(frame).schema_type
            if kind == "PROTOBUF":
                return ProtobufReader(self._protobuf_client.schema_of(frame, "serialized"), self._protobuf_client)
            return self._json if kind == "JSON" else self._avro
        except RegistryUnavailable as error:
            self._outage = str(error)
            self._failed_at = self._clock()
            raise


def _cause(error: Exception) -> str:
    return (str(error) or type(error).__name__)[:_LONGEST_CAUSE]

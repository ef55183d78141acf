"""The frame that a Schema Registry's serializers put before a message. Telling it takes no extra."""

from typing import Any

from monitor.decode.batch import Problem
from monitor.decode.records import JsonReader, Parsed

# A frame is a magic byte, then the schema's id or its GUID. This gives its length by that byte.
FRAME_BYTES = {b"\x00": 5, b"\x01": 17}
_FRAME_HEADER = "__value_schema_id"
_NEEDS_REGISTRY = "the message is in a Schema Registry's format: set `schema_registry: URL` in the `kafka` source"


class RegistryUnavailable(Exception):
    """A message's schema cannot be had just now, so the message must be read again later."""


def framed(message: Any) -> bytes | None:
    """The value behind its frame, which may have come in a header. None if the message has no frame or no value."""
    value: bytes | None = message.value()
    if value is None:
        return None
    value = (dict(message.headers() or ()).get(_FRAME_HEADER) or b"") + value
    length = FRAME_BYTES.get(value[:1])
    return value if length and len(value) >= length else None


def parse_plain(reader: JsonReader, messages: list[Any]) -> Parsed:
    """For a source without a registry."""
    parsed = reader.messages([message.value() or b"" for message in messages])
    for row in [row for row in parsed.problems if framed(messages[row])]:
        parsed.problems[row] = Problem(None, "malformed", _NEEDS_REGISTRY)
    return parsed

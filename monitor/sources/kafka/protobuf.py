"""Reads Protobuf messages by their schema alone. confluent-kafka's deserializer wants a generated class."""

import base64
import io
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from monitor.sources.kafka.frames import RegistryUnavailable

_OWN_FILE = "<schema>"


class ProtobufReader:
    """For all the message types of one schema, which is in the registry's `serialized` form."""

    def __init__(self, schema: Schema, client: SchemaRegistryClient) -> None:
        self._client = client
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        self._deserializers: dict[tuple[int, ...], Any] = {}
        try:
            self._file = self._add(_OWN_FILE, schema)
        except (ValueError, TypeError, KeyError, DecodeError) as error:
            raise RegistryUnavailable(
                f"A Protobuf schema cannot be used, so messages wait: {error}. "
                "The Schema Registry must support `format=serialized`, and have all that the schema imports."
            ) from None

    def __call__(self, value: bytes) -> dict[str, Any]:
        schema_id = SchemaId("PROTOBUF")
        schema_id.from_bytes(io.BytesIO(value))
        indexes = tuple(schema_id.message_indexes or ())
        if indexes not in self._deserializers:
            self._deserializers[indexes] = ProtobufDeserializer(self._class_at(indexes))
        # proto3 does not send a zero, but an outcome of 0 is an outcome.
        event: dict[str, Any] = json_format.MessageToDict(
            self._deserializers[indexes](value),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
        )
        return event

    def _class_at(self, indexes: tuple[int, ...]) -> Any:
        """A frame names its message type by its position in the file, and then in each type around it."""
        names = [self._file.package]
        types = self._file.message_type
        for index in indexes:
            if not 0 <= index < len(types):
                raise ValueError("it names a message type that the schema lacks")
            names.append(types[index].name)
            types = types[index].nested_type
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(".".join(filter(None, names))))

    def _add(self, name: str, schema: Schema | None) -> Any:
        """Adds a file after those that it imports. One without a schema is a well-known one, such as Timestamp's."""
        self._added.add(name)
        if schema:
            serialized = base64.b64decode(schema.schema_str or "", validate=True)
        else:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        file = FileDescriptorProto.FromString(serialized)
        file.name = name
        references = {one.name: one for one in (schema and schema.references) or ()}
        for imported in file.dependency:
            if imported not in self._added:
                self._add(imported, self._fetch(references[imported]) if imported in references else None)
        self._pool.Add(file)
        return file

    def _fetch(self, reference: Any) -> Schema:
        return self._client.get_version(reference.subject, reference.version, deleted=True, fmt="serialized").schema

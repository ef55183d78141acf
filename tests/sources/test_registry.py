"""Messages from confluent-kafka's own serializers, and a registry that fails."""

import io
import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import fastavro
import pytest
import yaml
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from monitor.sources.kafka.frames import RegistryUnavailable
from monitor.sources.kafka.registry import RETRY_SECONDS, YOUNG_SECONDS, Registry
from tests.sources.test_kafka import config, model, showing, unreachable
from tests.support.daemon import free_port, run
from tests.support.registry import PASSWORD, FakeRegistry

AT = datetime(2026, 3, 4, 10, 15, tzinfo=UTC)
AVRO = yaml.safe_load("""
type: record
name: Event
fields:
  - {name: id, type: long}
  - {name: prediction, type: ["null", double], default: null}
  - {name: outcome, type: ["null", {type: bytes, logicalType: decimal, precision: 6, scale: 2}], default: null}
  - {name: timestamp, type: ["null", {type: long, logicalType: timestamp-millis}], default: null}
""")
COMMON, EVENTS = (
    text_format.Parse(text, FileDescriptorProto())
    for text in (
        """name: "common.proto" package: "shop" syntax: "proto3"
        message_type { name: "Place" field { name: "region_name" number: 1 type: TYPE_STRING } }""",
        """name: "events.proto" package: "shop" syntax: "proto3"
        dependency: ["common.proto", "google/protobuf/timestamp.proto"]
        message_type {
          name: "Prediction"
          field { name: "id" number: 1 type: TYPE_INT64 }
          field { name: "prediction" number: 2 type: TYPE_DOUBLE }
          field { name: "timestamp" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
          field { name: "place" number: 4 type: TYPE_MESSAGE type_name: ".shop.Place" }
        }
        message_type {
          name: "Trip"
          nested_type {
            name: "Outcome"
            field { name: "id" number: 1 type: TYPE_INT64 }
            field { name: "outcome" number: 2 type: TYPE_DOUBLE }
          }
        }""",
    )
)
POOL = descriptor_pool.DescriptorPool()
for file in FileDescriptorProto.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb), COMMON, EVENTS:
    POOL.Add(file)
Prediction, Outcome = (
    message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"shop.{name}"))
    for name in ("Prediction", "Trip.Outcome")
)


@pytest.fixture
def registry():
    with FakeRegistry() as server:
        yield server
        server.shutdown()


@pytest.fixture
def write(registry):
    """Serializes as a producer does, then swaps the frame of the producer's in-memory registry for the server's."""
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    conf = {"subject.name.strategy.type": "RECORD"}
    registry.add("PROTOBUF", COMMON, "common.proto")
    frames = {
        "avro": registry.add("AVRO", AVRO),
        "json": registry.add("JSON", {"title": "Event", "type": "object"}),
        "protobuf": registry.add("PROTOBUF", EVENTS, references=["common.proto"]),
    }

    def write(kind, event, by_guid=False):
        if kind == "avro":
            serializer = AvroSerializer(client, json.dumps(AVRO), conf=conf)
        elif kind == "json":
            serializer = JSONSerializer('{"title": "Json", "type": "object"}', client, conf=conf)
        else:
            serializer = ProtobufSerializer(type(event), client, conf)
        return frames[kind][by_guid] + serializer(event, SerializationContext("t", MessageField.VALUE))[5:]

    return write


@pytest.fixture
def consumer(rig, registry):
    """`read` gives the fields of the events in some messages, and the errors."""
    decoder = rig(segments=["place.region_name"]).model.plan.decoder
    own = SimpleNamespace(now=1000.0)
    parser = Registry({"url": registry.url}, lambda: own.now)

    def read(*values, headers=None, sent=0):
        parts = {"headers": lambda: headers, "timestamp": lambda: (1, sent * 1000)}
        parsed = parser.parse(decoder.json, [SimpleNamespace(value=lambda one=one: one, **parts) for one in values])
        fields = decoder.json.records(parsed.items)
        batch = decoder.decode(fields, len(values), time.time(), parsed.problems)
        return fields, {row: problem.error for row, problem in batch.problems.items()}

    own.read = read
    return own


def test_avro_with_its_logical_types_and_a_nan(write, consumer):
    event = {"id": 7, "prediction": 1.5, "outcome": Decimal("2.25"), "timestamp": AT}
    expected = {"id": [7], "prediction": [1.5], "outcome": ["2.25"], "timestamp": ["2026-03-04T10:15:00Z"]}
    assert consumer.read(write("avro", event)) == (expected, {})
    assert list(consumer.read(write("avro", event), write("avro", event | {"prediction": float("nan")}))[1]) == [1]


def test_protobuf_with_imports_a_nested_type_and_a_zero(write, consumer):
    prediction = Prediction(id=7, prediction=1.5, timestamp={"seconds": 60 * 10**6}, place={"region_name": "north"})
    fields, errors = consumer.read(write("protobuf", prediction), write("protobuf", Outcome(id=7, outcome=0)))
    assert (fields["prediction"], fields["outcome"], errors) == ([1.5, None], [None, 0], {})
    assert (fields["timestamp"][0], fields["place.region_name"][0]) == ("1971-11-26T10:40:00Z", "north")


@pytest.mark.parametrize("kind", ["avro", "json", "protobuf"])
def test_a_frame_with_a_guid_in_the_value_or_in_a_header(write, consumer, kind):
    event = Prediction(id=7, prediction=1.5) if kind == "protobuf" else {"id": 7, "prediction": 1.5}
    value = write(kind, event, by_guid=True)
    length = 18 if kind == "protobuf" else 17
    assert consumer.read(value)[0]["prediction"] == [1.5]
    assert consumer.read(value[length:], headers=[("__value_schema_id", value[:length])]) == consumer.read(value)


def test_a_bad_message_is_rejected_alone(write, consumer):
    good = [write("avro", {"id": 1, "prediction": 1.0}), b'{"id": 2, "prediction": 1}']
    protobuf = write("protobuf", Prediction(id=1, prediction=1.5))
    bad = {
        good[0][:-6]: "does not fit its schema",
        protobuf[:-3]: "does not fit its schema",
        protobuf[:5] + b"\x02\x12" + protobuf[6:]: "a message type that the schema lacks",
        write("json", {"id": 1})[:-1]: "not valid JSON",
        b"\0\0\0\1\0garbage": "lacks the message's schema",
        b"\0\0": "not valid JSON",
        None: "not valid JSON",
    }
    _, errors = consumer.read(*bad, *good)
    assert sorted(errors) == list(range(len(bad)))
    for row, cause in enumerate(bad.values()):
        assert cause in errors[row]


@pytest.mark.parametrize("failing", [{"/": 503}, {"/": 404}, {"/": 401}, {"/": 200}, {"/subjects": 500}])
def test_no_failure_of_the_registry_rejects_a_message(registry, write, consumer, failing):
    place = {"type": "record", "name": "Place", "fields": [{"name": "region_name", "type": "string"}]}
    fields = [{"name": "id", "type": "long"}, {"name": "prediction", "type": "double"}]
    registry.add("AVRO", place, "Place")
    trip = {"type": "record", "name": "Trip"}
    frame, _ = registry.add(
        "AVRO", trip | {"fields": [*fields, {"name": "place", "type": "Place"}]}, references=["Place"]
    )
    payload = io.BytesIO()
    inline = trip | {"fields": [*fields, {"name": "place", "type": place}]}
    fastavro.schemaless_writer(payload, inline, {"id": 1, "prediction": 2, "place": {"region_name": "north"}})
    values = [frame + payload.getvalue(), write("protobuf", Prediction(id=2, prediction=2))]

    registry.failing = failing
    for value in values:
        with pytest.raises(RegistryUnavailable):
            consumer.read(value)
        consumer.now += RETRY_SECONDS
    registry.failing = {}
    fields, errors = consumer.read(*values)
    assert (fields["prediction"], errors) == ([2, 2], {})


def test_messages_wait_for_a_schema_that_is_new_or_cannot_be_used(registry, write, consumer):
    unknown = b"\0\0\0\1\0garbage"
    with pytest.raises(RegistryUnavailable, match="yet"):
        consumer.read(unknown, sent=consumer.now)
    consumer.read(write("json", {"id": 1, "prediction": 1}))
    assert consumer.read(unknown, sent=consumer.now - YOUNG_SECONDS)[1]
    registry.serializes = False
    with pytest.raises(RegistryUnavailable, match="format=serialized"):
        consumer.read(write("protobuf", Prediction(id=1)))


def test_a_registry_that_no_message_has_fitted_may_be_the_wrong_one_and_rejects_nothing(write, consumer):
    good = write("avro", {"id": 1, "prediction": 1.0})
    unknown, of_another_schema = b"\0\0\0\1\0" + good[5:], good[:5] + b"\x02\x08"
    for value in unknown, of_another_schema:
        with pytest.raises(RegistryUnavailable, match="Is it the registry that the producers use"):
            consumer.read(value, b'{"id": 2, "prediction": 1}')
    assert sorted(consumer.read(unknown, of_another_schema, good)[1]) == [0, 1]


def test_three_formats_pair_across_an_outage_in_which_nothing_settles(kafka, daemon, registry, write):
    predictions, outcomes = topics = kafka.topics(1, 1)
    source = kafka.source(topics)
    source["kafka"]["schema_registry"] = registry.url
    yesterday = int((time.time() - 86400) * 1000)
    kafka.send(predictions, [json.dumps({"id": n, "prediction": 5}).encode() for n in range(4)], timestamp=yesterday)
    values = [
        write("avro", {"id": 0, "outcome": Decimal("4.00")}),
        write("json", {"id": 1, "outcome": 3}),
        write("protobuf", Outcome(id=2, outcome=0)),
    ]
    kafka.send(outcomes, values, timestamp=yesterday + 1000)
    registry.failing = {"/": 503}
    running = daemon(model(source, settle="1h", default_outcome=5, windows=[100]))
    scrape = showing(running, "model_monitor_source_up", 0)
    assert "The Schema Registry gives no schema" in running.log and scrape.get("model_pairs_total") == 0

    registry.failing = {}
    scrape = showing(running, "model_pairs_total", 4)
    assert scrape.get("model_mae", window="last_100") == (1 + 2 + 5 + 0) / 4
    assert (scrape.get("model_defaulted_outcomes_total"), scrape.get("model_corrections_total")) == (1, 0)
    assert not any(scrape.by("reason", "model_rejected_events_total").values())
    showing(running, "model_monitor_source_up", 1)
    assert running.log.count("reading partitions") == 1 and PASSWORD not in running.log


def test_a_registry_that_refuses_connections_is_named_without_its_password():
    parser = Registry({"url": f"http://monitor:{PASSWORD}@127.0.0.1:{free_port()}"}, time.time)
    with pytest.raises(RegistryUnavailable, match="refused") as raised:
        parser.parse(None, [SimpleNamespace(value=lambda: b"\0\0\0\0\1x", headers=lambda: None)])
    assert PASSWORD not in str(raised.value)


def test_a_framed_message_without_a_registry_names_the_remedy(kafka, daemon, write):
    (topic,) = kafka.topics(1)
    kafka.send(topic, [write("json", {"id": 1, "prediction": 1})])
    running = daemon(model(kafka.source([topic])))
    showing(running, "model_rejected_events_total", 1, reason="malformed")
    assert "set `schema_registry: URL`" in running.request("GET", "/v1/models/m/status").body.decode()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (f"monitor:{PASSWORD}@registry:8081", "write the registry's URL"),
        ({"url": "http://127.0.0.1:9", "basic.auth.userinfo": PASSWORD}, "basic.auth.userinfo"),
    ],
)
def test_a_mistake_in_its_settings_stops_the_start(tmp_path, settings, cause):
    done = run("serve", config(tmp_path, model(unreachable(schema_registry=settings))))
    assert done.returncode == 1 and cause in done.stderr and PASSWORD not in done.stderr


def test_without_the_extra_serve_says_what_to_install(tmp_path):
    without = "import sys; sys.modules['fastavro'] = None; from monitor.commands import main; main()"
    path = config(tmp_path, model(unreachable(schema_registry="http://127.0.0.1:9")))
    done = subprocess.run([sys.executable, "-c", without, "serve", path], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "needs the extra `schema-registry`" in done.stderr

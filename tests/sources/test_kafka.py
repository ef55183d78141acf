import re
import signal
import subprocess
import sys
import time

import pytest
import yaml

from monitor.errors import UserError
from monitor.pipeline.plan import load
from tests.support.daemon import eventually, free_port, run
from tests.support.kafka import built_in_only
from tests.support.rig import DAY, HOUR

HIGH = {"name": "High", "metric": "mae", "window": 1000, "above": 1, "min_samples": 1}


def model(source, **settings):
    return {"m": {"task": "regression", "sources": [source], **settings}}


def showing(daemon, name, value, **labels):
    """The first scrape in which the series has that value."""
    return eventually(lambda: (scrape := daemon.scrape()).get(name, **labels) == value and scrape)


def halves(half, ids, value=1.0):
    return [{"id": n, half: value} for n in ids]


def ago(seconds):
    return int((time.time() - seconds) * 1000)


def test_messages_bad_old_and_repeated(kafka, daemon):
    (topic,) = kafka.topics(2)
    kafka.send(topic, [b"{oops", None, b"[1]", b"\xff", {"id": 0, "prediction": "abc"}])
    kafka.send(topic, [b'{\n  "prediction": 1,\n  "outcome": 3\n}'])
    old = [{"id": 1, "prediction": 1, "outcome": 9}, {"id": 2, "prediction": 1, "outcome": 5, "timestamp": time.time()}]
    kafka.send(topic, old, timestamp=ago(2 * HOUR))
    kafka.send(topic, old)  # as a producer retries: the same event in a later message
    running = daemon(model(kafka.source([topic])))
    scrape = showing(running, "model_duplicates_total", 4)
    assert scrape.by("window", "model_samples") == {"last_1000": 3, "1h": 2, "24h": 3}
    assert scrape.get("model_mae", window="1h") == 3
    rejected = scrape.by("reason", "model_rejected_events_total")
    assert (rejected["malformed"], rejected["invalid_value"]) == (4, 1)
    assert f"({topic}, partition " in running.log

    # Events without ids would count twice if they were read twice.
    running.kill()
    scrape = showing(running.start(), "model_monitor_rebuilding", 0)
    assert scrape.get("model_pairs_total") == 3
    assert scrape.get("model_duplicates_total") == 4


def test_a_backlog_neither_expires_nor_settles_before_it_is_read(kafka, daemon):
    predictions, outcomes = topics = kafka.topics(2, 2)
    kafka.send(predictions, halves("prediction", range(3000)), timestamp=ago(3 * DAY))
    for start in range(0, 2990, 598):
        kafka.send(outcomes, halves("outcome", range(start, start + 598)), timestamp=ago(3 * DAY - 60))
    slowly = {"max.partition.fetch.bytes": 1000, "queued.min.messages": 1, "fetch.queue.backoff.ms": 300}
    running = daemon(model(kafka.source(topics, **slowly), settle="1h", default_outcome=0, max_delay="1d"))
    scrape = showing(running, "model_pairs_total", 3000)
    assert scrape.get("model_defaulted_outcomes_total") == 10
    assert scrape.get("model_corrections_total") == scrape.get("model_expired_predictions_total") == 0


@built_in_only
def test_an_outage_is_shown_and_survived_and_keeps_the_verdict(kafka, daemon):
    (topic,) = kafka.topics(2)
    kafka.send(topic, halves("prediction", range(20)) + halves("outcome", range(10), 9))
    running = daemon(model(kafka.source([topic]), alerts=[HIGH]))
    showing(running, "model_alert_breached", 1)

    kafka.go_down()
    showing(running, "model_monitor_source_up", 0)
    scrape = showing(running, "model_monitor_rebuilding", 1)
    assert (scrape.get("model_alert_breached"), scrape.get("model_alert_evaluable")) == (1, 0)
    assert scrape.get("model_monitor_kafka_lag_messages") is None
    assert "Kafka does not answer" in running.log

    kafka.come_up()
    kafka.send(topic, halves("outcome", range(10, 20)))
    showing(running, "model_pairs_total", 20)
    showing(running, "model_monitor_source_up", 1)
    assert showing(running, "model_alert_evaluable", 1).get("model_mae", window="1h") == 4


@built_in_only
def test_a_partition_without_a_leader_holds_up_only_itself(kafka, daemon):
    (topic,) = kafka.topics(2)
    for partition in 0, 1:
        events = halves("prediction", range(10 * partition, 10 * partition + 10))
        kafka.send(topic, events, partition=partition, timestamp=ago(2 * HOUR))
    kafka.set_leader(topic, 1, -1)
    running = daemon(model(kafka.source([topic]), settle="1h", default_outcome=0))
    showing(running, "model_defaulted_outcomes_total", 10)
    showing(running, "model_monitor_source_up", 0)
    assert f"no leader that answers for partition 1 of {topic}" in running.log

    kafka.set_leader(topic, 1, 1)
    showing(running, "model_defaulted_outcomes_total", 20)
    showing(running, "model_monitor_source_up", 1)


@built_in_only
def test_an_outage_does_not_hold_up_a_stop(kafka, daemon):
    (topic,) = kafka.topics(1)
    kafka.send(topic, halves("prediction", [1]))
    running = daemon(model(kafka.source([topic], **{"session.timeout.ms": 120_000})))
    showing(running, "model_predictions_total", 1)
    kafka.go_down()
    assert running.stop() == 0


def test_set_ups_that_break_the_join_are_reported(kafka, daemon):
    topics = {"partition_counts": kafka.topics(2, 3)}
    topics |= {name: kafka.topics(4, 4) for name in ("missing_keys", "partitioners", "posted_halves", "none")}
    for name, (predictions, outcomes) in topics.items():
        kafka.send(predictions, halves("prediction", range(300)), keyed=name != "missing_keys")
        partitioner = "consistent_random" if name == "partitioners" else "murmur2_random"
        kafka.send(outcomes, halves("outcome", range(300)), partitioner)
    running = daemon({name: model(kafka.source(own), max_delay="1h")["m"] for name, own in topics.items()})
    running.post(halves("outcome", [1]), "posted_halves")

    def faults():
        found = running.scrape().all("model_monitor_kafka_misconfigured")
        return {(one.labels["model"], one.labels["cause"]) for one in found if one.value}

    showing(running, "model_pairs_total", 300, model="none")
    eventually(lambda: len(faults()) >= 4)
    assert faults() == {(name, name) for name in topics if name != "none"}
    assert "murmur2 (Java)" in running.log and "CRC32 (librdkafka)" in running.log


@built_in_only
def test_messages_that_the_topic_has_dropped_are_reported_and_so_is_a_new_baseline(kafka, daemon):
    """The client's own log is on, since it must be able to follow a rebalance."""
    (topic,) = kafka.topics(1)
    config = model(kafka.source([topic], debug="cgrp"), alerts=[{"metric": "mae", "worse_by": "5%"}])
    kafka.send(topic, halves("prediction", [0]))
    first = daemon(config)
    scrape = showing(first, "model_predictions_total", 1)
    assert not any(scrape.by("cause", "model_monitor_kafka_misconfigured").values())
    assert first.stop() == 0
    for n in range(1, 12):  # a partition keeps 5 MiB
        kafka.send(topic, [{"id": n, "prediction": 1, "padding": "x" * 600_000}])

    second = daemon(config)
    for cause in "baseline_relearned", "retention":
        showing(second, "model_monitor_kafka_misconfigured", 1, cause=cause)
    assert "its baseline is learned again" in second.log
    second.stop()

    showing(first.start(), "model_monitor_kafka_misconfigured", 1, cause="skipped_messages")
    assert "were deleted before they were read" in first.log


def test_a_reload_adds_keeps_and_removes_a_source(kafka, daemon):
    (topic,) = kafka.topics(2)
    kafka.send(topic, [{"id": n, "prediction": 1, "outcome": 2} for n in range(10)])
    running = daemon()

    def reload(models):
        running.configure(models)
        running.process.send_signal(signal.SIGHUP)

    reload(model(kafka.source([topic])))
    showing(running, "model_pairs_total", 10)
    reload(model(kafka.source([topic]), windows=[7]))
    eventually(lambda: running.scrape().get("model_samples", window="last_7"))
    reload(model(kafka.source([topic], **{"no.such.option": 1})))
    showing(running, "model_monitor_config_last_reload_successful", 0)
    kafka.send(topic, [{"id": 10, "prediction": 1, "outcome": 2}])
    showing(running, "model_pairs_total", 11)
    assert running.log.count("reading partitions") == 1
    reload({"m": {"task": "regression"}})
    assert showing(running, "model_monitor_source_up", None).get("model_pairs_total") == 0


def config(tmp_path, models):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": models}))
    return path


def unreachable(**settings):
    return {"kafka": {"brokers": f"127.0.0.1:{free_port()}", "topics": ["t"], **settings}}


def test_without_the_extra_check_passes_and_serve_says_what_to_install(tmp_path):
    without = "import sys; sys.modules['confluent_kafka'] = None; from monitor.commands import main; main()"
    command, path = [sys.executable, "-c", without], config(tmp_path, model(unreachable()))
    assert subprocess.run([*command, "check", path], capture_output=True).returncode == 0
    result = subprocess.run([*command, "serve", path], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith("model 'm' reads from Kafka, which needs the extra `kafka`. In a clone")


def test_an_option_that_librdkafka_refuses_stops_the_start(tmp_path):
    result = run("serve", config(tmp_path, model(unreachable(options={"sasl.pasword": "hunter2"}))))
    assert result.returncode == 1
    assert "sasl.pasword" in result.stderr and "hunter2" not in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ([unreachable(options={"partition.assignment.strategy": "roundrobin"})], "leave this out"),
        ([unreachable(options={"group.id": "g"})], "set `group` instead"),
        ([unreachable(topics=["^events.*"])], "a topic's name"),
        ([unreachable(), {"file": {"path": "a.ndjson"}}], "only source"),
        ([{"kafak": {}}], "did you mean 'kafka'"),
        ([{}], "write either"),
    ],
)
def test_mistakes_in_sources(rig, sources, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        rig(sources=sources)


def test_two_models_cannot_split_a_topic_between_them(tmp_path):
    one = model(unreachable(group="g"))["m"]
    with pytest.raises(UserError, match="each would get only part"):
        load(config(tmp_path, {"a": one, "b": one}))

"""Replicas in one consumer group, and their merger, against one daemon that is posted the same events."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from monitor import Client
from tests.support.daemon import Daemon, eventually
from tests.support.rig import contents

WINDOWS = {"windows": [100_000, "1h"], "segments": ["region"]}
MODELS = {
    "eta": {"task": "regression", "metrics": ["rmse"], **WINDOWS},
    "churn": {"task": "binary", "metrics": ["auc"], **WINDOWS},
}
COMPARED = ("rmse", "auc", "samples", "segment_rmse", "segment_auc", "segment_samples", "pairs_total")


def values(scrape):
    series = (one for name in (*COMPARED, "pending_predictions") for one in scrape.all(f"model_{name}"))
    return {(one.name, *sorted(one.labels.items())): one.value for one in series}


def test_the_fleet_equals_one_daemon_through_a_restart_a_join_and_a_kill(kafka, daemon, merger, tmp_path, request):
    predictions, outcomes = topics = kafka.topics(4, 4)
    models = {name: model | {"sources": [kafka.source(topics)]} for name, model in MODELS.items()}
    models["churn"]["sources"][0]["kafka"]["group"] += "-churn"
    single, first, second = daemon(MODELS), daemon(models), Daemon(tmp_path / "second", models)
    request.addfinalizer(second.kill)
    fleet = merger(models, *(f"127.0.0.1:{replica.port}" for replica in (first, second)))

    random = np.random.default_rng(7)
    scores = random.random(3000).round(2)  # few enough to be kept exactly in a segment's time window
    truths = (random.random(3000) < scores).astype(int)
    rounds = iter(range(0, 3000, 500))

    def send():
        """Outcomes trail their predictions, so that each mishap finds some waiting."""
        start = next(rounds)
        made = [{"id": n, "prediction": scores[n], "region": f"r{n % 3}"} for n in range(start, start + 500)]
        seen = [{"id": n, "outcome": int(truths[n])} for n in range(max(0, start - 200), start + 300)]
        kafka.send(predictions, made)
        kafka.send(outcomes, seen)
        for model in MODELS:
            assert single.post(made + seen, model)[0] == 200
        return start + 300

    def agrees(pairs, *holding):
        def whole():
            scrape = fleet.scrape()
            held = [one.value for one in scrape.all("model_monitor_kafka_partitions")]
            busy = [*scrape.all("model_monitor_rebuilding"), *scrape.all("model_monitor_kafka_lag_messages")]
            settled = held == list(holding) * 2 and not any(one.value for one in busy)
            counts = [scrape.get(f"model_{half}_total", model=m) for m in MODELS for half in ("predictions", "pairs")]
            return settled and counts == [pairs + 200, pairs] * 2 and scrape

        scrape = eventually(whole)
        assert values(scrape) == pytest.approx(values(single.scrape()), rel=1e-9)
        rmse, auc = (
            root_mean_squared_error(truths[:pairs], scores[:pairs]),
            roc_auc_score(truths[:pairs], scores[:pairs]),
        )
        assert scrape.get("model_rmse", window="1h") == pytest.approx(rmse, rel=1e-9)
        assert scrape.get("model_auc", window="1h") == pytest.approx(auc, rel=1e-9)
        assert scrape.get("model_samples", model="eta", window="1h") == pairs
        assert not any(one.value for one in scrape.all("model_duplicates_total"))
        assert not any(one.value for one in scrape.all("model_monitor_kafka_misconfigured"))
        return scrape

    agrees(send(), 4)

    assert first.stop() == 0
    pairs = send()
    first.start()
    agrees(pairs, 4)

    second.start()
    pairs = send()
    agrees(pairs, 2, 2)
    assert sum(one.scrape().get("model_samples", model="eta", window="1h") for one in (first, second)) == pairs

    send()
    first.kill()
    scrape = agrees(send(), 4)
    assert scrape.get("model_monitor_replica_up", model="eta", replica=f"127.0.0.1:{first.port}") == 0

    first.start()
    agrees(send(), 2, 2)
    assert "Traceback" not in first.log + second.log + fleet.log


def test_a_replica_gives_and_forgets_the_rows_that_it_holds_and_says_so(kafka, daemon, merger):
    (topic,) = topics = kafka.topics(2)
    models = {"m": {"task": "regression", "sources": [kafka.source(topics)]}}
    replica = daemon(models)
    fleet = merger(models, f"127.0.0.1:{replica.port}")
    kafka.send(topic, [{"id": f"trip-{n}", "prediction": 1, "outcome": 2} for n in range(8)])

    def history(of):
        return json.loads(of.request("GET", "/v1/models/m/history").body)

    eventually(lambda: sum(period["samples"] for period in history(replica)["periods"]) == 8)
    assert "2 Kafka partitions" in history(replica)["notice"]
    assert "Ask each of them" in history(fleet)["notice"]
    request = "POST", "/v1/models/m/forget", '{"ids": ["trip-3"]}'
    assert fleet.request(*request).status == 409
    assert json.loads(replica.request(*request).body)["forgotten"] == 1
    assert not any(b"trip-3" in data for data in contents(replica.folder / "data").values())
    kafka.send(topic, [{"id": "trip-8", "prediction": 1, "outcome": 2}])
    with pytest.warns(UserWarning, match="2 Kafka partitions"):
        eventually(lambda: len(Client("m", replica.url).pairs()) == 8)

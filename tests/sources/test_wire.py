"""A merger takes replicas by the wire format's version, and by whether their aggregates can be pooled."""

import gzip
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sklearn import metrics

from monitor.fleet import wire
from monitor.fleet.merge import Merged

# The answers of version 0.1.0 to `GET /v1/summaries`, with these settings and the events of `traffic`.
RECORDED = Path(__file__).with_name("recorded")
COMMON = {"windows": [50, "1h"], "segments": ["zone"], "features": ["size"], "baseline": {"first": 40}}
MODELS = {"regression": {"metrics": ["mae", "r2", "mpe"]}, "binary": {"metrics": ["auc", "log_loss", "accuracy"]}}
ORACLES = {"regression": ("r2", metrics.r2_score), "binary": ("auc", metrics.roc_auc_score)}


def traffic(task):
    scores = np.arange(100) * 37 % 100 / 100 + 0.005
    noise = np.arange(100) * 11 % 17 / 17
    outcomes = (noise < scores).astype(int) if task == "binary" else scores + noise
    rows = enumerate(zip(scores.tolist(), outcomes.tolist(), strict=True))
    return [{"prediction": p, "outcome": y, "zone": "ab"[n % 2], "size": n % 7} for n, (p, y) in rows]


def answer_of(replica):
    replica.pipeline.refresh()
    return wire.encode(replica.pipeline)


def merge(merger, *answers):
    merged = Merged()
    merged.update(merger.model.plan, {str(number): wire.decode(one) for number, one in enumerate(answers)})
    merger.model.take_remote(merged.parts, merged.findings, merged.rejected, merged.source_status)
    return merger.scrape(), list(merged.status.missing_replicas.values())


@pytest.mark.parametrize("task", MODELS)
def test_a_released_replica_is_pooled_with_a_present_one(rig, task):
    merger, replica = (rig(task, **COMMON, **MODELS[task]) for _ in range(2))
    replica.send(*traffic(task)[:60])
    released = gzip.decompress((RECORDED / f"{task}-format-1.msgpack.gz").read_bytes())
    scrape, missing = merge(merger, released, answer_of(replica))
    assert missing == []

    name, oracle = ORACLES[task]
    y, p = np.array([(event["outcome"], event["prediction"]) for event in traffic(task) + traffic(task)[:60]]).T
    assert scrape.get(f"model_{name}", window="1h") == pytest.approx(oracle(y, p))
    assert scrape.get(f"model_segment_{name}", window="1h", segment="b") == pytest.approx(oracle(y[1::2], p[1::2]))
    assert scrape.get(f"model_{name}_baseline", window="1h") == pytest.approx(oracle(y[:40], p[:40]))
    assert scrape.get(f"model_{name}_lower", window="1h") < oracle(y, p)
    assert scrape.get("model_prediction_samples", window="1h") == scrape.get("model_pairs_total") == 160
    assert scrape.get("model_feature_psi", window="1h") < 0.1


def test_fields_that_a_later_version_adds_are_ignored_and_absent_ones_defaulted(rig):
    merger, replica = rig(), rig()
    replica.send(*traffic("regression"))
    answer = msgspec.msgpack.decode(answer_of(replica))
    model = answer["models"]["m"]
    (part,) = model["parts"]
    aggregates = part["aggregates"]
    for record in answer, model, model["schema"], model["source"], part, aggregates, *aggregates["changes"]:
        record["added_later"] = [{"at": 1}]
    del model["rejected"], part["watermark"], aggregates["shared"]
    scrape, missing = merge(merger, msgspec.msgpack.encode(answer))
    assert (scrape.get("model_samples", window="1h"), missing) == (100, [])


def test_a_replica_may_have_more_windows_and_metrics_than_its_merger(rig):
    merger = rig(windows=["1h"], metrics=["mae"])
    replica = rig(windows=[5, "1h"], metrics=["mae", "r2"], baseline={"first": 7})
    replica.send_pairs([3], [1])
    scrape, missing = merge(merger, answer_of(replica))
    assert (scrape.by("window", "model_mae"), missing) == ({"1h": 2}, [])


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"threshold": 0.7}, "it lacks a metric, or has one with other settings"),
        ({"metrics": ["auc"]}, "it lacks a metric, or has one with other settings"),
        ({"classes": ["b", "a"]}, "its config differs in `classes`"),
        ({"segments": ["zone"]}, "its config differs in `segments`"),
        ({"window_by": "arrival"}, "its config differs in `window_by`"),
    ],
)
def test_a_replica_whose_aggregates_mean_something_else_is_left_out(rig, change, why):
    model = {"classes": ["a", "b"], "metrics": ["auc", "accuracy"]}
    assert merge(rig("binary", **model), answer_of(rig("binary", **model | change)))[1] == [why]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (msgspec.msgpack.encode({"format": 99, "models": "anything"}), "format 99.*upgrade"),
        (msgspec.msgpack.encode({"format": 2}), "cannot be read.*`process`"),
        (b"<html>", "cannot be read"),
    ],
)
def test_an_answer_that_cannot_be_read_is_named(body, why):
    with pytest.raises(wire.UnreadableAnswer, match=why):
        wire.decode(body)

import asyncio
from unittest.mock import ANY

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

from monitor.config.server import Address
from monitor.fleet import wire
from monitor.fleet.merge import Merged
from monitor.fleet.peers import Fetcher, Peers
from monitor.pipeline.plan import load
from monitor.pipeline.source_status import SourceStatus
from tests.support.certificates import self_signed
from tests.support.daemon import run
from tests.support.logs import during, incidents, log, post, worsened

HIGH = {"name": "High", "metric": "mae", "window": "1h", "above": 1, "min_samples": 1, "per_segment": True}
MODEL = {"segments": ["region"], "alerts": [HIGH]}


class Fleet:
    """A merger and its replicas in this process, with the real answers between them."""

    def __init__(self, rig, **model):
        self._rig, self._model, self.merged = rig, model, Merged()
        self.merger = rig(**model)

    def replica(self, **changes):
        return self._rig(**self._model | changes)

    def scrape(self, **replicas):
        answers = {}
        for name, replica in replicas.items():
            replica.pipeline.refresh()
            answers[name] = wire.decode(wire.encode(replica.pipeline))
            answers[name].process = str(replica.folder)
        model = self.merger.model
        self.merged.update(model.plan, answers)
        model.take_remote(self.merged.parts, self.merged.findings, self.merged.rejected, self.merged.source_status)
        return self.merger.scrape()


def hold(replica, name, errors, watermark=0.0):
    """Gives a replica one of two partitions, with these errors in it."""
    model, decoder = replica.model, replica.model.plan.decoder
    stream = model.open_partition(name, replica.folder / name, replica.now)
    stream.rebuilding, stream.watermark = not watermark, watermark
    records = {"prediction": [0] * len(errors), "outcome": errors, "region": [name] * len(errors)}
    model.accept([decoder.decode(records, len(errors), replica.now)], replica.now, into=stream)
    model.source_status = lambda: SourceStatus("kafka", expected=["p0", "p1"])


def test_a_partition_counts_once_and_no_gap_resolves_an_alert_or_resets_a_counter(rig):
    fleet = Fleet(rig, **MODEL)
    a, b, rebuilding, rebuilt = (fleet.replica() for _ in range(4))
    hold(a, "p0", [0, 0], watermark=1)
    hold(b, "p1", [6], watermark=1)
    hold(rebuilding, "p1", [0])
    hold(rebuilt, "p1", [6, 6], watermark=2)

    def state(**replicas):
        scrape = fleet.scrape(**replicas)
        verdict = (scrape.get(f"model_alert_{what}", segment="p1") for what in ("breached", "evaluable"))
        return scrape.get("model_mae", window="1h"), scrape.get("model_pairs_total"), *verdict

    assert state(a=a, b=b, again=b, c=rebuilding) == (2, 3, 1, 1)
    assert state(a=a) == (0, 3, 1, 0)
    assert "No replica holds 1 of the 2 partitions." in fleet.merger.model.notices
    assert state() == (None, 3, 1, 0)
    assert state(a=a, c=rebuilding) == (0, 3, 1, 0)
    assert state(a=a, c=rebuilt, cut_off=b) == (3, 4, 1, 1)


def test_baselines_are_pooled_too(rig):
    worse = {"name": "Worse", "metric": "mae", "window": 200, "worse_by": "10%"}
    fleet, random = Fleet(rig, baseline={"first": 200}, alerts=[worse]), np.random.default_rng(0)
    replicas, errors = {name: fleet.replica() for name in "ab"}, random.random((2, 200)) * [[1], [2]]
    for factor in 1, 3:
        for replica, own in zip(replicas.values(), errors, strict=True):
            replica.send_pairs((factor * own).tolist(), [0] * 200)
        scrape = fleet.scrape(**replicas)
        assert scrape.get("model_mae_baseline", window="last_200") == pytest.approx(errors.mean())
        assert scrape.get("model_alert_breached", alert="Worse") == (factor == 3)


def test_a_replica_with_other_windows_is_left_out_and_named(rig):
    fleet = Fleet(rig)
    (same := fleet.replica()).send_pairs([1], [0])
    (other := fleet.replica(windows=[1000, "2h"])).send_pairs([9], [0])
    assert fleet.scrape(same=same, other=other).get("model_mae", window="last_1000") == 1
    assert fleet.merged.status.missing_replicas == {"other": "it lacks the window 1h"}


def test_a_segment_is_exact_or_pooled_and_the_cap_holds(rig):
    fleet = Fleet(rig, segments=["region"], max_segments=2)
    a, b, c = (fleet.replica() for _ in range(3))
    for replica, regions in (a, "xyz"), (b, "xz"), (c, "vw"):
        for region in regions:
            replica.send_pairs([1], [0], region=region)
    assert fleet.scrape(a=a, b=b).by("segment", "model_segment_samples", window="1h") == {
        "x": 2,
        "y": 1,
        "__other__": 2,
    }
    assert fleet.scrape(b=b, c=c).by("segment", "model_segment_samples", window="1h") == {
        "x": 1,
        "z": 1,
        "__other__": 2,
    }


def test_plain_sidecars_by_address_and_by_name(daemon, merger):
    models, auth = {"m": {"task": "regression", "windows": [10, "1h"]}}, {"auth": {"token": "secret"}}
    sidecars, errors = [daemon(models, **auth) for _ in range(2)], np.arange(50.0)
    for sidecar, own in zip(sidecars, np.split(errors, [15]), strict=True):
        events = [{"prediction": 0, "outcome": error} for error in own]
        sidecar.post([*events, {"outcome": "?"}], Authorization="Bearer secret")
    first, second = (f"127.0.0.1:{sidecar.port}" for sidecar in sidecars)
    fleet = merger(models, first, "--dns", f"localhost:{sidecars[1].port}", **auth)

    scrape = fleet.scrape()
    assert scrape.get("model_mae", window="1h") == pytest.approx(mean_absolute_error(errors, 0 * errors))
    assert scrape.by("window", "model_samples") == {"last_10": 20, "1h": 50}
    assert scrape.get("model_rejected_events_total", reason="invalid_value") == 2
    assert scrape.by("replica", "model_monitor_replica_up") == {first: 1, second: 1}
    assert sidecars[0].request("GET", "/v1/summaries").status == 401

    sidecars[0].kill()
    scrape = fleet.scrape()
    assert scrape.by("replica", "model_monitor_replica_up") == {first: 0, second: 1}
    assert (scrape.get("model_samples", window="1h"), scrape.get("model_pairs_total")) == (35, 50)
    assert (
        f"The replica {first} is missing"
        in fleet.request("GET", "/", headers={"Authorization": "Bearer secret"}).body.decode()
    )


def test_replicas_are_asked_over_tls_with_the_configs_certificate(daemon, tmp_path):
    certificate, key = self_signed(tmp_path)
    replica = daemon(tls={"cert_file": str(certificate), "key_file": str(key)})
    (config, _), address = load(replica.config), Address("127.0.0.1", replica.port)
    answers = asyncio.run(Fetcher(Peers([address])).fetch(config, now=0))
    assert list(answers[str(address)].models) == ["m"]


def test_merge_needs_peers():
    assert "name the daemons" in run("merge", "config.yaml").stderr


def test_a_fault_that_one_replica_finds_is_the_fleets_incident_and_outlasts_that_replica(rig):
    fleet, columns = Fleet(rig), log(15)
    healthy, broken = fleet.replica(), fleet.replica()
    post(healthy, log(15, seed=1))
    post(broken, worsened(columns, during(columns, 14), 4))
    fleet.merger.now = broken.now
    assert fleet.scrape(a=healthy, b=broken).get("model_incident_open") == 1
    assert fleet.scrape().get("model_incident_open") == 1  # an outage resolves nothing
    assert fleet.scrape(a=healthy).get("model_incident_open") == 0
    fleet.merger.restart(crash=True)
    fleet.scrape(a=healthy)
    assert incidents(fleet.merger) == [one | {"closed_at": ANY, "alerts": ANY} for one in incidents(broken)]


def test_a_model_is_measured_again_only_once_a_replica_has_news(rig):
    fleet = Fleet(rig, **MODEL)
    replica = fleet.replica()
    replica.send({"prediction": 0, "outcome": 0.5})
    fleet.scrape(a=replica)
    measured = fleet.merger.model.report.aggregates
    fleet.scrape(a=replica)
    assert fleet.merger.model.report.aggregates is measured
    replica.send({"prediction": 0, "outcome": 4})
    fleet.scrape(a=replica)
    assert fleet.merger.model.report.aggregates is not measured
    assert fleet.merger.model.report.samples["1h"][0] == 2

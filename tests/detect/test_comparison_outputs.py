"""Comparisons as users get them: from a daemon, a merger, Grafana's queries and `replay`."""

import json

import numpy as np
import pytest
import yaml

from tests.sources.test_merge import Fleet
from tests.support import grafana
from tests.support.daemon import eventually, run
from tests.support.prometheus import Prometheus
from tests.support.rig import START, ndjson

ODD = '<b>v"2</b>'
CANARY = {"task": "regression", "segments": ["version"], "baseline": {"segment": {"version": "v1"}}}
SHADOW = {"task": "regression", "variant": "version"}


def canary(count, factor, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "version": ODD if is_new else "v1",
            "prediction": random.normal(100, 5 * factor if is_new else 5),
            "outcome": 100,
        }
        for is_new in random.random(count) < 0.3
    ]


def status(daemon):
    daemon.scrape()
    return json.loads(daemon.request("GET", "/v1/models/m/status").body)


def test_a_daemon_pages_and_shows_the_comparison_everywhere_and_keeps_it_through_a_kill(daemon):
    monitor = daemon({"m": CANARY})
    monitor.post(canary(2000, 2))
    rmse, _ = before = status(monitor)["comparisons"]
    assert (rmse["segment"], rmse["against"], rmse["metric"], rmse["verdict"]) == (ODD, "v1", "rmse", "worse")
    assert rmse["lower"] < 5 < rmse["upper"]

    scrape = monitor.scrape()
    assert scrape.get("model_alert_breached", alert="ModelCanaryWorse", field="version", segment=ODD) == 1
    for name in "difference", "lower", "upper", "samples":
        assert scrape.get(f"model_comparison_{name}", segment=ODD, against="v1", metric="rmse") == rmse[name]
    verdicts = scrape.by("verdict", "model_comparison_verdict", metric="rmse")
    assert verdicts == {"worse": 1, "better": 0, "equal": 0, "too_early": 0}

    page = monitor.request("GET", "/").body.decode()
    assert "Each version against <bdi>v1</bdi>" in page
    assert ODD not in page

    dashboard = json.loads(run("dashboard", monitor.config, check=True).stdout)
    assert not grafana.faults(dashboard)
    targets = {panel["title"]: panel["targets"] for panel in grafana.panels(dashboard)}
    with Prometheus(monitor) as prometheus:
        shown = eventually(lambda: grafana.results(prometheus, targets["Verdicts"][0]))
        assert shown == {f"m {ODD} − v1 rmse": 3, f"m {ODD} − v1 mae": 3}
        lines = [grafana.results(prometheus, target).popitem()[1] for target in targets["Difference in rmse"]]
        assert lines == [rmse["difference"], rmse["lower"], rmse["upper"]]

    monitor.kill()
    assert status(monitor.start())["comparisons"] == [pytest.approx(one) for one in before]


def test_a_challenger_that_predicts_after_the_outcome_is_compared(rig):
    shadow = rig(**SHADOW)
    errors = np.random.default_rng(0).normal(size=500)
    shadow.send(*({"id": id, "version": "old", "prediction": error} for id, error in enumerate(errors)))
    shadow.send(*({"id": id, "outcome": 0} for id in range(500)))
    shadow.wait(3600)
    shadow.restart()
    shadow.send(*({"id": id, "version": "new", "prediction": errors[id] / 2} for id in range(300)))
    scrape = shadow.scrape()
    labels = {"segment": "new", "against": "old", "metric": "mae"}
    assert scrape.get("model_comparison_samples", **labels) == 300
    assert scrape.get("model_comparison_difference", **labels) == pytest.approx(-np.abs(errors[:300]).mean() / 2)
    assert scrape.get("model_comparison_verdict", verdict="better", **labels) == 1
    assert not scrape.all("model_alert_breached", alert="ModelCanaryWorse")


def test_a_model_with_its_own_alerts_is_compared_but_has_no_incident(rig):
    quiet = rig(**CANARY, alerts=[])
    quiet.send(*canary(2000, 2))
    assert quiet.scrape().get("model_comparison_verdict", metric="mae", verdict="worse") == 1
    assert not quiet.model.report.incidents


def test_replay_gives_the_comparisons_as_json_and_as_a_table(tmp_path):
    config, log = tmp_path / "config.yaml", tmp_path / "log.ndjson"
    config.write_text(yaml.safe_dump({"models": {"m": CANARY}}))
    log.write_bytes(ndjson(one | {"timestamp": START - 1e8 + 60 * at} for at, one in enumerate(canary(3000, 0.5))))
    rmse, _ = json.loads(run("replay", config, log, "--json").stdout)["m"]["comparisons"]
    assert rmse["verdict"] == "better"
    assert rmse["since"].startswith("2023-11-")
    rows = [line.split() for line in run("replay", config, log).stdout.splitlines()]
    difference, lower, upper = (f"{rmse[name]:+.4g}" for name in ("difference", "lower", "upper"))
    assert [ODD, "rmse", difference, lower, "to", upper, str(rmse["samples"]), "better"] in rows


def test_a_merger_compares_over_all_replicas(rig):
    fleet = Fleet(rig, **CANARY)
    a, b = fleet.replica(), fleet.replica()
    a.send(*canary(1000, 2, seed=1))
    b.send(*canary(3000, 2, seed=2))
    scrape = fleet.scrape(a=a, b=b)
    own = [one.scrape().get("model_comparison_samples", metric="mae") for one in (a, b)]
    assert scrape.get("model_comparison_samples", metric="mae") == sum(own)
    assert scrape.get("model_comparison_verdict", metric="mae", verdict="worse") == 1


@pytest.mark.parametrize("factor", [1, 2])
def test_a_merger_compares_versions_that_each_have_their_own_sidecar(rig, factor):
    fleet = Fleet(rig, **CANARY)
    sidecars = {"v1": fleet.replica(), ODD: fleet.replica()}
    for step in range(10):
        for version, sidecar in sidecars.items():
            events = canary(300, factor, step)
            sidecar.send(
                *(
                    one | {"timestamp": sidecar.now - 60 + at / 5}
                    for at, one in enumerate(events)
                    if one["version"] == version
                )
            )
            sidecar.wait(60)
        scrape = fleet.scrape(**sidecars)
    labels = {"segment": ODD, "against": "v1", "metric": "mae"}
    samples = scrape.get("model_comparison_samples", **labels)
    assert 600 < samples < 900
    assert fleet.scrape(**sidecars).get("model_comparison_samples", **labels) == samples
    assert scrape.get("model_comparison_verdict", verdict="worse", **labels) == (factor > 1)
    assert bool(scrape.get("model_alert_breached", alert="ModelCanaryWorse", segment=ODD)) == (factor > 1)

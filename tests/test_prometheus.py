"""Against the real Prometheus and its promtool."""

import json
import subprocess

from tests.support.daemon import eventually, run
from tests.support.outside import ROOT, program
from tests.support.prometheus import Prometheus

AWKWARD = 'a "b" \\ {{ c }}\n<d>'
ALERT = {"name": "ErrorHigh", "metric": "rmse", "window": 100, "above": 5, "for": "1s", "per_segment": True}


def pairs(error, region):
    return [{"prediction": n, "outcome": n + error, "region": region} for n in range(100)]


def test_prometheus_fires_when_the_stream_degrades(daemon):
    models = {"m": {"task": "regression", "segments": ["region"], "alerts": [ALERT]}}
    service = daemon(models)
    service.configure(models, external_url=f"{service.url}/")  # for the rules
    service.post(pairs(1, "steady") + pairs(1, AWKWARD))
    with Prometheus(service) as prometheus:
        eventually(lambda: prometheus.query('model_rmse{window="1h"} == 1'))
        assert not prometheus.firing("ErrorHigh")
        service.post(pairs(10, AWKWARD))
        (alert,) = eventually(lambda: prometheus.firing("ErrorHigh"))
        assert alert["labels"]["segment"] == AWKWARD
        assert AWKWARD in alert["annotations"]["description"]
        link = alert["annotations"]["incident_url"]
        (incident,) = json.loads(service.request("GET", "/v1/models/m/incidents").body)["incidents"]
        assert link == f"{service.url}/incident?model=m&alert=ErrorHigh&opened={int(incident['opened_at'])}"
        assert incident["id"] in service.request("GET", link.removeprefix(service.url)).body.decode()
        rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}
        assert [rule["name"] for rule in rules if rule["state"] == "firing"] == ["ErrorHigh"]


def test_promtool_accepts_the_metrics(daemon):
    models = {task: {"task": task, "segments": ["region"]} for task in ("regression", "binary")}
    service = daemon(models)
    for task in models:
        service.post([{"prediction": n / 100, "outcome": n % 2, "region": AWKWARD} for n in range(100)], model=task)
    scrape = service.scrape()
    assert scrape.get("model_segment_auc", window="1h")
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=scrape.text, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_promtool_accepts_the_rules_of_every_example(tmp_path):
    for config in ROOT.glob("configs/*.yaml"):
        (tmp_path / config.name).write_text(run("rules", config, check=True).stdout)
    command = [program("promtool"), "check", "rules", "--lint-fatal", *tmp_path.iterdir()]
    checked = subprocess.run(command, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr

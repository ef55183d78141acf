"""From a model that gets worse to the person on call, through the real Prometheus and Alertmanager."""

import json
import urllib.request
from datetime import datetime

import pytest
import yaml

from tests.support.daemon import eventually, free_port
from tests.support.outside import ROOT, program
from tests.support.prometheus import Prometheus
from tests.support.servers import server


@pytest.fixture
def alertmanager(webhook, tmp_path):
    """Runs the Compose stack's config, with no waits and the webhook as its receiver."""
    config = yaml.safe_load((ROOT / "deploy/compose/alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "200ms"}
    config["receivers"][0]["webhook_configs"] = [{"url": webhook.url}]
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus-alertmanager"),
        f"--config.file={tmp_path}/alertmanager.yml",
        f"--storage.path={tmp_path}/alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    with server(command, tmp_path / "alertmanager.log", lambda: urllib.request.urlopen(f"http://{address}/-/ready")):
        yield address


def trips(region, error):
    return [{"region": region, "prediction": 600, "outcome": 600 + error}] * 100


def test_a_degradation_reaches_the_webhook_and_resolves(daemon, alertmanager, webhook):
    alert = {"name": "EtaErrorHigh", "metric": "mae", "above": 120, "per_segment": True, "severity": "critical"}
    alert |= {"for": "1s", "keep_firing_for": "0s"}
    monitor = daemon({"eta": {"task": "regression", "windows": [100], "segments": ["region"], "alerts": [alert]}})
    monitor.post(trips("north", 30) + trips("south", 30), "eta")

    with Prometheus(monitor, alerting={"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}) as prom:
        eventually(lambda: prom.api("alertmanagers")["activeAlertmanagers"])
        assert [one["value"][1] for one in prom.query('model_alert_breached{alert="EtaErrorHigh"}')] == ["0", "0"]
        assert not webhook.received

        monitor.post(trips("south", 300), "eta")
        (fired,) = webhook.wait_for(1)["alerts"]
        assert fired["status"] == "firing"
        expected = {"alertname": "EtaErrorHigh", "model": "eta", "segment": "south", "severity": "critical"}
        assert expected.items() <= fired["labels"].items()
        assert "south" in fired["annotations"]["description"]

        monitor.post(trips("south", 30), "eta")
        (resolved,) = webhook.wait_for(2)["alerts"]
        assert (resolved["status"], resolved["fingerprint"]) == ("resolved", fired["fingerprint"])


def test_the_daemons_own_webhook_is_what_alertmanager_sends_for_the_same_alert(daemon, alertmanager, webhook):
    alert = {"name": "High", "metric": "mae", "above": 120, "per_segment": True, "for": "0s", "keep_firing_for": "0s"}
    eta = {"task": "regression", "windows": [100], "segments": ["region"], "alerts": [alert]}
    monitor = daemon({"eta": eta}, notify={"webhook": webhook.url, "name": "on-call"}, external_url="http://a.example")
    for count, error in (1, 300), (3, 30):
        monitor.post(trips("Zürich", error), "eta")
        monitor.scrape()
        ours = webhook.wait_for(count)
        given = [{key: one[key] for key in one.keys() - {"status", "fingerprint"}} for one in ours["alerts"]]
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://{alertmanager}/api/v2/alerts", json.dumps(given).encode(), headers)
        urllib.request.urlopen(request).close()
        theirs = webhook.wait_for(count + 1)
        for one in *ours["alerts"], *theirs["alerts"]:
            one |= {key: datetime.fromisoformat(one[key]) for key in ("startsAt", "endsAt")}
        assert ours == theirs | {"externalURL": "http://a.example"}

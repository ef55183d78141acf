"""From a model that gets worse to the person on call, through the real Prometheus and Alertmanager."""

import json
import queue
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.support.daemon import eventually, free_port
from tests.support.outside import ROOT, program
from tests.support.prometheus import Prometheus
from tests.support.servers import server


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            listener.received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.received = queue.Queue()
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.fixture
def alertmanager(webhook, tmp_path):
    """Runs the Compose stack's config, with no waits and the webhook as its receiver."""
    config = yaml.safe_load((ROOT / "deploy/compose/alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "200ms"}
    config["receivers"][0]["webhook_configs"] = [{"url": f"http://127.0.0.1:{webhook.server_port}"}]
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
        assert webhook.received.empty()

        monitor.post(trips("south", 300), "eta")
        (fired,) = webhook.received.get(timeout=60)["alerts"]
        assert fired["status"] == "firing"
        expected = {"alertname": "EtaErrorHigh", "model": "eta", "segment": "south", "severity": "critical"}
        assert expected.items() <= fired["labels"].items()
        assert "south" in fired["annotations"]["description"]

        monitor.post(trips("south", 30), "eta")
        (resolved,) = webhook.received.get(timeout=60)["alerts"]
        assert (resolved["status"], resolved["fingerprint"]) == ("resolved", fired["fingerprint"])

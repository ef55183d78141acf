"""The task that docs/architecture.md adds, as one module and its registry entry, works in every command."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import daemon as commands
from tests.support.daemon import run
from tests.support.grafana import faults, panels
from tests.support.outside import ROOT, program
from tests.support.rig import ndjson

LAUNCHER = """
from bearing import Bearing
from monitor.commands import main
from monitor.tasks import TASKS

TASKS["bearing"] = Bearing
main()
"""
MODELS = {"m": {"task": "bearing", "segments": ["mast"], "windows": [100], "baseline": {"first": 100}}}
ALERT = "ModelMeanAngleWorse"


@pytest.fixture
def monitor(tmp_path, monkeypatch, daemon):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    (module,) = [code for code in examples if "class Bearing(Task)" in code]
    (tmp_path / "bearing.py").write_text(module)
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    monkeypatch.setattr(commands, "COMMAND", [sys.executable, tmp_path / "launcher.py"])
    return daemon(MODELS)


def events(first_id, error):
    """100 predictions, then their outcomes. Those lie across north, `error` degrees away on average."""
    ids = range(first_id, first_id + 100)
    predictions = [{"id": id, "prediction": 359, "mast": "hill"} for id in ids]
    return predictions + [{"id": id, "outcome": error - 1 + (-1) ** id} for id in ids]


def test_the_daemon_measures_it_alerts_on_it_and_shows_it(monitor):
    assert "example-1" in monitor.request("GET", "/").body.decode()
    assert monitor.post([*events(0, error=4), {"prediction": "north", "outcome": 0}])[1]["rejected"] == 1
    scrape = monitor.scrape()
    assert scrape.get("model_mean_angle") == 4
    assert scrape.get("model_segment_mean_angle", segment="hill") == 4
    assert scrape.get("model_alert_breached", alert=ALERT) == 0

    monitor.post(events(100, error=40))
    scrape = monitor.scrape()
    assert scrape.get("model_mean_angle_baseline") == 4
    assert scrape.get("model_mean_angle_lower") < 40 < scrape.get("model_mean_angle_upper")
    assert scrape.get("model_alert_breached", alert=ALERT) == 1

    status = json.loads(monitor.request("GET", "/v1/models/m/status").body)
    assert (status["task"], status["state"]) == ("bearing", "alerting")
    assert status["largest_errors"]["pairs"][0]["value"] == 41
    assert "Mean angle" in monitor.request("GET", "/").body.decode()


def test_the_commands_know_it(monitor, tmp_path):
    (tmp_path / "rules.yml").write_text(run("rules", monitor.config, check=True).stdout)
    assert f"alert: {ALERT}" in (tmp_path / "rules.yml").read_text()
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)

    dashboard = json.loads(run("dashboard", monitor.config, check=True).stdout)
    assert not faults(dashboard)
    (panel,) = [panel for panel in panels(dashboard) if panel["title"] == "mean_angle"]
    assert "model_mean_angle{" in panel["targets"][0]["expr"]

    (tmp_path / "log.ndjson").write_bytes(ndjson(events(0, error=4)))
    assert "mean_angle" in run("replay", monitor.config, tmp_path / "log.ndjson", check=True).stdout

    monitor.configure({"m": {"task": "bearing", "threshold": 0.3}})
    assert "threshold: does not apply to bearing models" in run("check", monitor.config).stderr

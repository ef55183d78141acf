"""The Compose stack and the systemd unit, by the programs that read them."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.outside import ROOT, program

COMPOSE = ROOT / "deploy/compose"


def call(name, *arguments, **options):
    return subprocess.run([program(name), *arguments], capture_output=True, text=True, **options)


def compose_config(**environment):
    return call("docker-compose", "config", "--format=json", cwd=COMPOSE, env=environment)


def test_compose_mounts_files_that_exist_and_publishes_on_loopback():
    done = compose_config(MODEL_MONITOR_TOKEN="secret")
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert services.keys() == {"model-monitor", "prometheus", "alertmanager", "grafana"}
    build = services["model-monitor"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    mounts = {one["target"]: Path(one["source"]) for service in services.values() for one in service.get("volumes", [])}
    assert [path for path in mounts.values() if not path.is_file()] == []
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}

    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    (provider,) = yaml.safe_load((COMPOSE / "grafana/provider.yml").read_text())["providers"]
    assert home in mounts and Path(home).parent == Path(provider["options"]["path"])


def test_compose_has_no_default_token():
    done = compose_config()
    assert done.returncode and "MODEL_MONITOR_TOKEN" in done.stderr


def test_prometheus_accepts_the_stacks_config_and_rules():
    done = call("promtool", "check", "config", "--lint-fatal", COMPOSE / "prometheus.yml")
    assert done.returncode == 0 and "1 rule files found" in done.stdout, done.stdout + done.stderr


def test_systemd_accepts_the_unit(tmp_path):
    text = (ROOT / "deploy/systemd/model-monitor.service").read_text()
    (unit := tmp_path / "model-monitor.service").write_text(text.replace("/opt/model-monitor", sys.prefix))
    done = call("systemd-analyze", "verify", unit)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")  # an unknown key is only a warning

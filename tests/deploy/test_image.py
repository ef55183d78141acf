"""The image's own commands, run without a container engine."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import psutil
import pytest
import yaml

from tests.support.daemon import eventually, free_port
from tests.support.outside import ROOT, program
from tests.support.scrape import Scrape
from tests.support.servers import server

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
CONFIG = (ROOT / "deploy/kubernetes/config/config.yaml").read_text()


def instruction(pattern):
    return re.findall(f"^{pattern}$", DOCKERFILE, re.MULTILINE)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder that the build stage makes from the files that it copies. The packages come from uv's cache."""
    source, target = tmp_path_factory.mktemp("src"), tmp_path_factory.mktemp("opt")
    allowed = (ROOT / "deploy/Dockerfile.dockerignore").read_text().splitlines()
    for line in instruction("COPY ([^-].*)"):
        *names, destination = line.split()
        for name in names:
            assert f"!{name}" in allowed
            (source / destination).parent.mkdir(exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / destination)
    (install,) = instruction("RUN uv (.*)")
    settings = {"UV_PROJECT_ENVIRONMENT": str(target), "UV_PYTHON": sys.executable, "UV_OFFLINE": "1"}
    done = subprocess.run([program("uv"), *shlex.split(install)], cwd=source, env=os.environ | settings, stderr=-1)
    assert done.returncode == 0, done.stderr.decode()
    shutil.rmtree(source)
    shutil.copy(ROOT / "deploy/keep-running", target / "bin")
    return target / "bin"


class Container:
    """Runs a command with the image's paths moved into a folder, and its port on loopback."""

    def __init__(self, installed, folder):
        self.folder, self.config, self.log = folder, folder / "config.yaml", folder / "log"
        self._address = f"127.0.0.1:{free_port()}"
        self._environment = {"PATH": f"{installed}:/usr/bin:/bin", "TMPDIR": folder}
        self._environment |= {"MODEL_MONITOR_TOKEN": "secret", "MODEL_MONITOR_INGEST_TOKEN": "ingest"}

    @contextmanager
    def run(self, command, ready):
        moved = {
            "/etc/model-monitor/config.yaml": self.config,
            "/var/lib/model-monitor": self.folder / "data",
            "0.0.0.0:10464": self._address,
        }
        assert "0.0.0.0:10464" in command
        command = [moved.get(word, word) for word in command]
        with server(command, self.log, ready, env=self._environment, cwd=self.folder) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    process.terminate()
                    process.wait(30)

    def get(self, path, body=None):
        headers = {"Authorization": "Bearer secret", "Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(f"http://{self._address}{path}", body, headers)) as answer:
            return answer.read().decode()

    def pairs(self, model):
        return Scrape(self.get("/metrics")).get("model_pairs_total", model=model)


@pytest.fixture
def container(installed, tmp_path):
    return Container(installed, tmp_path)


def test_the_image_serves_and_stops_cleanly(container):
    container.config.write_text(CONFIG)
    command = [word for line in instruction("(?:ENTRYPOINT|CMD) (.*)") for word in json.loads(line)]
    with container.run(command, lambda: container.get("/-/ready")) as process:
        container.get("/v1/models/eta/events", b'{"prediction": 1, "outcome": 2}')
        assert eventually(lambda: container.pairs("eta")) == 1
    assert process.returncode == 0


def test_the_image_needs_no_time_zones_from_its_base(installed, tmp_path):
    (tmp_path / "config.yaml").write_text("models: {m: {task: regression, timezone: US/Eastern}}")
    command = [installed / "model-monitor", "check", tmp_path / "config.yaml"]
    done = subprocess.run(command, env={"PYTHONTZPATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_image_runs_the_compose_stacks_demo(container):
    service = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())["services"]["model-monitor"]
    with container.run(["model-monitor", *service["command"]], lambda: container.get("/-/ready")):
        eventually(lambda: all(Scrape(container.get("/metrics")).by("model", "model_pairs_total").values()))
        assert "<html" in container.get("/")


def test_the_sidecar_outlasts_a_missing_config_and_a_crash(container):
    pod = yaml.safe_load((ROOT / "deploy/kubernetes/sidecar/statefulset.yaml").read_text())["spec"]["template"]
    (sidecar,) = pod["spec"]["initContainers"]

    def failed(times):
        return container.log.read_text().count("starts again") == times

    with container.run(sidecar["command"] + sidecar["args"], lambda: failed(1)) as process:
        container.config.write_text(CONFIG)
        process.send_signal(signal.SIGHUP)  # which cuts the pause short
        eventually(lambda: container.get("/v1/models/eta/events", b'{"id": 1, "prediction": 1, "outcome": 2}'))

        (daemon,) = psutil.Process(process.pid).children()
        assert daemon.rlimit(psutil.RLIMIT_DATA)[0] == 2 << 30
        daemon.kill()
        eventually(lambda: failed(2))
        process.send_signal(signal.SIGHUP)
        assert eventually(lambda: container.pairs("eta")) == 1

        container.config.write_text(CONFIG + "  added: {task: binary}\n")
        process.send_signal(signal.SIGHUP)
        eventually(lambda: container.pairs("added") == 0)
    assert process.returncode == 0
    assert failed(2) and container.log.read_text().endswith("stopped\n")

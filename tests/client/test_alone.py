"""The client's own wheel, on the oldest Python that it supports, and beside the daemon's."""

import os
import subprocess
import sys

import pytest

from tests.support.daemon import free_port
from tests.support.outside import ROOT, program

USE = """if True:
    import importlib.metadata, multiprocessing, pickle, sys
    from datetime import date, timedelta
    from monitor import Client

    assert {one.metadata["Name"] for one in importlib.metadata.distributions()} == {"model-monitor-client", "msgspec"}
    with Client("m", sys.argv[1], timeout=60) as client:
        client.prediction(timedelta(minutes=9), id=b"req-1", day=date(2026, 12, 1))
        client.log_many(id=["a", "b"], prediction=range(2), day="other")
        client.outcome("late", "a")
        assert client.flush()
        with multiprocessing.Pool(1) as pool:
            pool.apply(client.outcome, (600, "req-1"))
        (pair,) = client.pairs(where={"day": date(2026, 12, 1)})
    print(pair["outcome"] - pair["prediction"], client.stats)
    assert b"monitor.client.calls" in pickle.dumps(client)  # so it may go to or from a process with the daemon
"""


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from the source distribution, so that is whole too."""
    folder = tmp_path_factory.mktemp("wheel")
    run(program("uv"), "build", "--python", sys.executable, "--out-dir", folder, ROOT / "monitor/client", cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_client_runs_with_only_its_own_wheel(wheel, daemon, tmp_path):
    served = daemon({"m": {"task": "regression", "segments": ["day"]}})
    run(program("uv"), "venv", "--python", program("python3.9"), cwd=tmp_path)
    run(program("uv"), "pip", "install", "--python", ".venv", wheel, cwd=tmp_path)
    printed = run(tmp_path / ".venv/bin/python", "-I", "-c", USE, served.url, cwd=tmp_path)
    assert printed == "60.0 Stats(accepted=3, rejected=1, dropped=0, waiting=0)"


def test_the_client_and_the_daemon_come_and_go_without_harm_to_each_other(wheel, tmp_path):
    def pip(action, *arguments):
        run(program("uv"), "pip", action, "--python", ".venv", *arguments, cwd=tmp_path)

    def parts():
        script = f"""if True:
            from importlib.util import find_spec
            from monitor import Client
            Client("m", "127.0.0.1:{free_port()}").close()
            print("both" if find_spec("monitor.decode") else "client")
        """
        return run(tmp_path / ".venv/bin/python", "-I", "-c", script, cwd=tmp_path)

    run(program("uv"), "venv", "--python", sys.executable, cwd=tmp_path)
    pip("install", wheel)
    for daemon in [ROOT], ["--editable", ROOT]:
        pip("install", "--no-deps", *daemon)
        assert parts() == "both"
        pip("uninstall", "model-monitor-client")
        assert parts() == "both"
        pip("install", wheel)
        pip("uninstall", "model-monitor-daemon")
        assert parts() == "client"

"""Follows docs/quickstart.md word for word, except that it uses free ports."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from tests.support.daemon import eventually, free_port
from tests.support.outside import ROOT, program


def series(text):
    return {name: float(value) for name, value in map(str.split, text.splitlines())}


def test_the_quick_start_shows_the_models_rmse(tmp_path):
    program("curl")
    daemon_port, server_port = free_port(), free_port()
    page = (
        (ROOT / "docs/quickstart.md").read_text().replace("10464", str(daemon_port)).replace("8000", str(server_port))
    )
    page = page.replace("serve monitor.yaml", f"serve monitor.yaml --listen 127.0.0.1:{daemon_port}")
    for name, content in re.findall(r"Save this as `(.+?)`:\n\n```\w+\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(content)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "MODEL_MONITOR_URL": f"127.0.0.1:{daemon_port}"}}
    *servers, visits, look = re.findall(r"```sh\n(.*?)\n```", page, re.S)
    shown = series(re.search(r"```text\n(.*?)```", page, re.S)[1])

    with ExitStack() as stack:
        for command in servers:
            server = stack.enter_context(subprocess.Popen(f"exec {command.removesuffix('&')}", shell=True, **shell))
            stack.callback(server.kill)
        for port in daemon_port, server_port:
            eventually(lambda port=port: not socket.create_connection(("127.0.0.1", port)).close())
        subprocess.run(visits, shell=True, check=True, **shell)

        def printed():
            found = series(subprocess.run(look, shell=True, capture_output=True, text=True, **shell).stdout)
            return found == pytest.approx(shown, abs=0.01) and found

        found = eventually(printed)

    features, truth = load_diabetes(return_X_y=True)
    predictions = LinearRegression().fit(features[:300], truth[:300]).predict(features[300:])
    expected = root_mean_squared_error(truth[300:], predictions)
    assert found['model_rmse{model="diabetes",window="1h"}'] == pytest.approx(expected, rel=1e-9)

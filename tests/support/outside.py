"""Programs and data from outside the project. A test skips where one is missing, except in CI."""

import csv
import gzip
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def program(name):
    return shutil.which(name) or missing(f"the program {name}")


def node_modules(name):
    """A folder of npm packages that .ci/run has installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "model-monitor-ci" / name / "node_modules"
    return path if path.exists() else missing(f"the npm packages for {name}")


def shared_file(name):
    path = ROOT.parent / "shared" / name
    return path if path.exists() else missing(f"../shared/{name}")


def shared_data(name):
    return shared_file(f"data/{name}")


def shared_rows(name, delimiter=","):
    path = shared_data(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))

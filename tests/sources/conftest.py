import subprocess

import pytest

from tests.support.daemon import COMMAND, Daemon, eventually
from tests.support.kafka import REAL_BROKERS, BuiltInCluster, RealCluster


@pytest.fixture
def kafka():
    cluster = RealCluster(REAL_BROKERS) if REAL_BROKERS else BuiltInCluster()
    yield cluster
    cluster.close()


@pytest.fixture
def merger(tmp_path):
    """`merger(models, *arguments)` starts `merge` in a process of its own."""
    mergers = []

    def start(models, *arguments, **top_level):
        mergers.append(one := Daemon(tmp_path / f"merger{len(mergers)}", models, **top_level))
        with open(one.folder / "log", "a") as log:
            one.process = subprocess.Popen([*COMMAND, "merge", one.config, *arguments], stdout=log, stderr=log)
        eventually(lambda: one.process.poll() is not None or one.request("GET", "/-/ready"))
        assert one.process.poll() is None, one.log
        return one

    yield start
    for one in mergers:
        one.kill()

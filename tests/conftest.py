import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.daemon import Daemon
from tests.support.outside import ROOT
from tests.support.receivers import Webhook
from tests.support.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# The tests start hundreds of processes, and each takes a second longer if it must compile its imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["PYTHONPYCACHEPREFIX"] = str(ROOT / ".bytecode_cache")


@pytest.fixture
def rig(tmp_path):
    """`rig(task="binary", ...)` starts a pipeline in this process."""
    rigs = []

    def start(task="regression", **model):
        rigs.append(Rig(tmp_path / f"rig{len(rigs)}", task=task, **model))
        return rigs[-1]

    yield start
    for one in rigs:
        one.pipeline.close()


@pytest.fixture
def daemon(tmp_path):
    """`daemon({"m": {"task": "binary"}}, ...)` starts `serve` in a process of its own."""
    daemons = []

    def start(models=None, **top_level):
        daemons.append(Daemon(tmp_path / f"daemon{len(daemons)}", models or {"m": {"task": "regression"}}, **top_level))
        return daemons[-1].start()

    yield start
    for one in daemons:
        one.kill()


@pytest.fixture
def webhook():
    with Webhook() as listener:
        yield listener

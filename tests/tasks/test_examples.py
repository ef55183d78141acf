"""The docs' table is fresh, and each example config works on the events in its own comments."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from monitor.tasks import TASKS
from monitor.tasks.reference import reference
from tests.support.outside import ROOT
from tests.support.rig import HOUR

CONFIGS = ROOT / "configs"
WITH_EVENTS = sorted(path.name for path in CONFIGS.glob("*.yaml") if "#   {" in path.read_text())


def test_the_table_of_metrics_is_fresh():
    written = (ROOT / "docs" / "metrics.md").read_text(encoding="utf-8")
    assert written == reference(), "run: python -m monitor.tasks.reference > docs/metrics.md"


def test_each_task_has_an_example():
    configs = [yaml.safe_load(path.read_text()) for path in CONFIGS.glob("*.yaml")]
    assert {model["task"] for config in configs for model in config["models"].values()} == set(TASKS)


@pytest.mark.parametrize("name", WITH_EVENTS)
def test_an_example_measures_its_own_events(rig, monkeypatch, name):
    monkeypatch.syspath_prepend(CONFIGS)
    text = (CONFIGS / name).read_text()
    (settings,) = yaml.safe_load(text)["models"].values()
    model = rig(**settings)
    assert not model.send(*map(json.loads, re.findall(r"^#   (\{.*)", text, re.MULTILINE)))
    model.wait(0.75 * HOUR)
    scrape = model.scrape()
    assert set(scrape.by("window", "model_samples").values()) == {1}
    watched = settings["alerts"][1]["metric"]
    assert scrape.all(f"model_{watched if isinstance(watched, str) else next(iter(watched))}")


def without_pycocotools(*arguments):
    code = "import sys; sys.modules['pycocotools'] = None; from monitor.commands import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=60)


def test_without_the_vision_extra_a_config_is_valid_but_does_not_run(tmp_path):
    name = "detection.yaml"
    assert without_pycocotools("check", CONFIGS / name).returncode == 0
    refused = without_pycocotools("serve", CONFIGS / name, "--data-dir", tmp_path, "--listen", "127.0.0.1:0")
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert "pip install '.[vision]'" in line

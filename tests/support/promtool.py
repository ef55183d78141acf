"""Unit tests of Prometheus rules, for the model `m`."""

import subprocess

import yaml

from tests.support.outside import program


def series(name, values, **labels):
    labels = {"instance": "a"} | ({} if "disk" in name or name == "up" else {"model": "m"}) | labels
    return {
        "series": name + "{" + ",".join(f"{key}={value!r}" for key, value in labels.items()) + "}",
        "values": values,
    }


def promtool(folder, groups, tests, step="1m"):
    (folder / "rules.yml").write_text(yaml.safe_dump(groups))
    tests = [test | {"interval": step} for test in tests]
    content = {"rule_files": ["rules.yml"], "evaluation_interval": step, "tests": tests}
    (folder / "test.yml").write_text(yaml.safe_dump(content))
    command = [program("promtool"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

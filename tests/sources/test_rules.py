import subprocess

import yaml

from tests.support.daemon import run
from tests.support.outside import program

# Each minute's value of a merger's series, and the alerts that are firing after 20.
CASES = [
    ({"source_up": "1x4 0x2 1x14", "source_lag_seconds": "2x20", "replica_up": "1x12 0x8"}, []),
    ({"source_up": "0x20", "source_lag_seconds": "0+60x20"}, ["ModelSourceDown"]),
    ({"source_up": "1x20", "source_lag_seconds": "0+60x20"}, ["ModelSourceBehind"]),
    ({"kafka_misconfigured": "1x20"}, ["ModelSourceMisconfigured"]),
    ({"replica_up": "0x20"}, ["ModelFleetIncomplete"]),
    ({"replica_up": "1x20", "missing_partitions": "2x20"}, ["ModelFleetIncomplete"]),
]


def test_each_trouble_raises_its_own_alert_and_a_passing_one_none(tmp_path):
    model = {"task": "regression", "sources": [{"kafka": {"brokers": "127.0.0.1:9092", "topics": "events"}}]}
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": {"m": model}}))
    (tmp_path / "rules.yml").write_text(run("rules", config, check=True).stdout)
    firing = 'count by (alertname) (ALERTS{alertstate="firing", alertname=~"Model(Source|Fleet).*"})'
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": f'model_monitor_{name}{{model="m", replica="a"}}', "values": values}
                for name, values in series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": firing,
                    "eval_time": "20m",
                    "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected],
                }
            ],
        }
        for series, expected in CASES
    ]
    (path := tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": ["rules.yml"], "tests": tests}))
    done = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

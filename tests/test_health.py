"""The status page, the generated rules and the dashboard agree on every model, as `promtool` evaluates the latter."""

import json
import subprocess
from dataclasses import replace

import pytest
import yaml

from monitor.config import ModelConfig
from monitor.export.dashboard import dashboard
from monitor.export.families import Families
from monitor.export.health import add_disk, add_health
from monitor.export.rules import rule_groups
from monitor.export.series import add_report
from monitor.health.blind import CONDITIONS
from monitor.health.observation import RECENT, FleetStatus, IntakeStatus, Observation
from monitor.pipeline.plan import plan_model
from monitor.pipeline.source_status import SourceStatus
from monitor.status.describe import describe
from monitor.status.history import History
from monitor.status.page import render
from tests.support.outside import program
from tests.support.rig import DAY, HOUR, MINUTE, START
from tests.support.scrape import Scrape

ALERTS = [
    {"name": "Hint", "metric": "mae", "above": 2, "severity": "info"},
    {"name": "High", "metric": "mae", "above": 5},
]
KAFKA = [{"kafka": {"brokers": ["127.0.0.1:9"], "topics": ["events"]}}]
WEEKLY_QUERY = {
    "max_silence": {"predictions": "30d"},
    "sources": [{"sql": {"url": "sqlite:///a", "query": "select 1", "schedule": "7d"}}],
}
FAILING_METRIC = {"custom_metrics": {"own": {"function": "math.gcd"}}, "metrics": ["mae", "own"]}

# What the dashboard says, and the state that the page must then have.
PAGE_STATES = {
    "Degraded": "alerting",
    "Check the pipeline": "warning",
    "Healthy, with a notice": "healthy",
    "Healthy": "healthy",
    "Too little data": "unjudged",
    "No alerts set": "unjudged",
    "Waiting for pairs": "waiting",
}


def pairs(error, size=40, **fields):
    return [{"prediction": 0, "outcome": error, **fields}] * size


def kafka(**status):
    return IntakeStatus(source=SourceStatus("kafka", **status))


def case(shown, alerts=(), events=(), seconds=MINUTE, text="", model=None, **facts):
    """After these events and seconds, and with these further facts, the dashboard shows this and these alerts fire."""
    return pytest.param(shown, alerts, events, seconds, text, model or {}, facts, id=" ".join(alerts) or shown)


def blind(alert, text, events=(), **more):
    return case("Check the pipeline", [alert], [*pairs(1), *events], text=text, **more)


CASES = [
    case("Waiting for pairs"),
    case("No alerts set", events=pairs(1), model={"alerts": []}),
    case("Too little data", events=pairs(1, size=3)),
    case("Healthy", events=pairs(1)),
    case("Healthy, with a notice", ["Hint"], pairs(3), text="info only: Hint"),
    case("Degraded", ["High", "Hint"], pairs(9), text="Breached: High"),
    case("Degraded", ["High", "Hint", "ModelEventsRejected"], pairs(9) + pairs("x", 5)),
    case("Check the pipeline", ["Hint", "ModelEventsRejected"], pairs(3) + pairs("x", 5)),
    case("Check the pipeline", events=pairs(1), notices=["The config was not reloaded."], text="not reloaded"),
    case(
        "Check the pipeline", ["ModelPredictionsStopped"], seconds=2 * DAY, text="No prediction has arrived for 2 days"
    ),
    case("Healthy", events=pairs(1) + pairs("x", 4), intake=kafka(behind=2.0)),
    blind("ModelPredictionsStopped", "for 3 h", seconds=3 * HOUR, model={"max_silence": {"predictions": "2h"}}),
    blind("ModelOutcomesStopped", "for 3 h", seconds=3 * HOUR, model={"max_silence": {"outcomes": "2h"}}),
    blind("ModelOutcomesStopped", "for 8 days", seconds=8 * DAY, model=WEEKLY_QUERY),
    case("Healthy", events=pairs(1), seconds=6 * DAY, model=WEEKLY_QUERY),
    blind("ModelEventsRejected", "33% of the latest events", pairs("x", 20)),
    blind("ModelOutcomesUnmatched", "60% of the latest", [{"id": id, "outcome": 1} for id in range(60)]),
    blind("ModelPredictionsConflict", "59% of the latest", [{"id": 1, "prediction": n} for n in range(60)]),
    blind(
        "ModelIdsOverused", "48% of the latest", [{"id": 1, "prediction": 1, "outcome": n / 1000} for n in range(2000)]
    ),
    case(
        "Check the pipeline",
        ["ModelPredictionsExpired"],
        [{"id": id, "prediction": 1} for id in range(60)],
        seconds=2 * HOUR,
        text="Raise `max_delay`",
        model={"max_delay": "1h"},
    ),
    blind("ModelPairsTooOld", "60% of the latest", pairs(1, 60, timestamp="2020-01-01")),
    blind("ModelOutcomeLeakage", "In 20% of", pairs(1, 10, timestamp=START, outcome_timestamp=START - 9)),
    case(
        "Check the pipeline",
        ["ModelNotJudged"],
        pairs(1, size=3),
        seconds=4 * DAY,
        text="for 4 days no alert",
        model={"max_silence": "7d", "windows": [100]},
    ),
    blind("ModelMonitorCannotStore", "The disk is full.", intake=IntakeStatus(storage_failure="The disk is full.")),
    blind("ModelMonitorCannotStore", "a cannot store", fleet=FleetStatus({"a": IntakeStatus(0, "Full.")}, {}, 0)),
    blind("ModelMonitorDiskFilling", "under 512 MiB left", disk_free=500 << 20),
    blind("ModelMetricFailing", "The metric own raises", model=FAILING_METRIC),
    blind("ModelValuesStale", "are 10 min old", age=10 * MINUTE),
    blind("ModelEventsSetAside", "set aside 60 s ago", times={"last_set_aside": START}),
    blind("ModelSourceDown", "No broker.", intake=kafka(error="No broker.", behind=900.0)),
    blind("ModelSourceBehind", "for 15 min", fleet=FleetStatus({"a": kafka(behind=900.0)}, {}, 0)),
    blind(
        "ModelSourceLostLines",
        "Lost 7.",
        intake=kafka(recent_gap="Lost 7."),
        model={"sources": [{"file": {"path": "a"}}]},
    ),
    blind("ModelSourceMisconfigured", "Keep more.", intake=kafka(faults={"retention": "Keep more."})),
    blind("ModelFleetIncomplete", "lacks a replica", fleet=FleetStatus({}, {"a": "it is down"}, 0)),
    blind("ModelFleetIncomplete", "or a partition", fleet=FleetStatus({"a": kafka()}, {}, 2)),
]


def test_every_condition_has_a_case():
    assert {condition.alert for condition in CONDITIONS} <= {alert for one in CASES for alert in one.values[1]}


@pytest.mark.parametrize(("shown", "alerts", "events", "seconds", "text", "model", "facts"), CASES)
def test_the_page_the_rules_and_the_dashboard_agree(rig, tmp_path, shown, alerts, events, seconds, text, model, facts):
    rig = rig(**{"alerts": ALERTS} | model)
    history = History()
    history.record(rig.model.report)
    if events:
        rig.send(*events)
    rig.wait(seconds)
    rig.pipeline.refresh()
    history.record(rig.model.report, rig.model.rejections.by_reason.total())
    plan = plan_model("m", ModelConfig.model_validate({"sources": KAFKA} | rig.settings))
    times = rig.model.report.times | facts.pop("times", {})
    report = replace(rig.model.report, plan=plan, at=rig.now - facts.pop("age", 0), times=times)
    seen = Observation(report, rig.now, START, history.growth(RECENT), **facts)

    status = describe(report, history, seen=seen)
    assert status["state"] == PAGE_STATES[shown] and text in status["summary"]
    assert len(status["warnings"]) == len(seen.notices) + sum(alert.startswith("Model") for alert in alerts)
    assert ('class="pill info"' in render([status])) == ("Hint" in alerts)

    tiles = next(panel for panel in dashboard([plan], "Models", "models")["panels"] if panel["title"] == "Now")
    codes = {one["text"]: int(code) for code, one in tiles["fieldConfig"]["defaults"]["mappings"][0]["options"].items()}
    state = tiles["targets"][0]["expr"].replace("$job", ".*").replace("$instance", ".*")
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    expected = {
        state: [{"labels": '{model="m"}', "value": codes[shown]}],
        firing: [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    after_twenty_minutes_of(seen, expected, tmp_path)


def after_twenty_minutes_of(seen, expected, folder):
    """Has Prometheus scrape this observation again and again, and checks the results of some queries."""
    families = Families()
    add_report(families, seen.report)
    add_health(families, seen)
    add_disk(families, min(seen.disk_free, 10**12), 10**12, {})
    inputs = []
    for sample in Scrape(families.render().decode()).samples:
        labels = ",".join(f"{name}={json.dumps(value)}" for name, value in sample.labels.items())
        inputs.append({"series": f"{sample.name}{{{labels}}}", "values": f"{float(sample.value):f}x20"})
    checks = [{"expr": query, "eval_time": "20m", "exp_samples": samples} for query, samples in expected.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (folder / "rules.yml").write_text(yaml.safe_dump(rule_groups([seen.report.plan])))
    (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    done = subprocess.run(
        [program("promtool"), "test", "rules", "test.yml"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_running_daemon_exports_the_state_and_the_condition_that_its_page_shows(daemon):
    monitor = daemon({"m": {"task": "regression", "alerts": ALERTS}})
    assert monitor.scrape().get("model_monitor_state", state="waiting") == 1
    monitor.post(pairs(3) + pairs("x", 20))
    scrape = monitor.scrape()
    assert scrape.get("model_monitor_state", state="blind") == 1
    assert scrape.get("model_monitor_blind_value", alert="ModelEventsRejected") == pytest.approx(1 / 3)
    status = json.loads(monitor.request("GET", "/v1/models/m/status").body)
    assert (status["state"], status["warnings"]) == ("warning", ["33% of the latest events were rejected."])

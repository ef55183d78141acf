"""Every kind of generated rule, run by `promtool test rules`."""

import pytest

from monitor.config import ModelConfig
from monitor.export.rules import rule_groups
from monitor.health.blind import CONDITIONS
from monitor.pipeline.plan import plan_model
from tests.support.promtool import promtool, series

ODD = '{{ "v2" }} \\'
MODEL = {
    "task": "regression",
    "segments": ["version"],
    "features": ["age"],
    "max_silence": "30m",
    "custom_metrics": {"own": {"function": "numpy.subtract"}},
    "alerts": [
        {"name": "High", "metric": "rmse", "window": "1h", "above": 120, "for": "10m", "severity": "critical"},
        {"name": "Low", "metric": "r2", "below": 0.5, "where": {"version": ODD}},
        {"name": "Outside", "metric": "mpe", "outside": [-0.1, 0.1]},
        {"name": "Worse", "metric": "mae", "worse_by": "5%", "per_segment": True},
        {"name": "Changed", "metric": "drift"},
        {"name": "Moved", "metric": {"feature_psi": {"feature": "age"}}, "worse_by": 0.2},
    ],
}

# An hour, a sample a minute.
HEALTHY = {
    "model_predictions_total": "0+100x60",
    "model_monitor_disk_free_bytes": "2e10x60",
    "model_monitor_disk_size_bytes": "1e11x60",
}

# Those that Prometheus judges itself. tests/test_health.py has the ones that the daemon judges.
FAULTS = [
    (None, {}),
    ("ModelMonitorDown", dict.fromkeys(HEALTHY)),
    ("ModelMonitorDiskFilling", {"model_monitor_disk_free_bytes": "1e6x60"}),
    ("ModelMonitorDiskFilling", {"model_monitor_disk_free_bytes": "20000000000-50000000x60"}),
]


@pytest.fixture(scope="module")
def groups():
    kafka = {"kafka": {"brokers": ["127.0.0.1:9"], "topics": ["events"]}}
    return rule_groups([plan_model("m", ModelConfig.model_validate(MODEL | {"sources": [kafka]}))])


def healthy(**changes):
    return [series(name, values) for name, values in (HEALTHY | changes).items() if values]


def firing(at, *names):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names if name]
    return {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": at, "exp_samples": samples}


def test_each_fault_fires_its_own_rule_and_no_other(tmp_path, groups):
    of_files = rule_groups([plan_model("m", ModelConfig.model_validate(MODEL | {"sources": {"file": {"path": "*"}}}))])
    rules = {rule["alert"] for one in (groups, of_files) for rule in one["groups"][0]["rules"]}
    others = {alert["name"] for alert in MODEL["alerts"]} | {condition.alert for condition in CONDITIONS}
    assert rules == {name for name, _ in FAULTS[1:]} | others
    cases = [
        {"name": f"{name} {changes}", "input_series": healthy(**changes), "promql_expr_test": [firing("60m", name)]}
        for name, changes in FAULTS
    ]
    promtool(tmp_path, groups, cases)


def test_a_blind_alert_outlasts_a_failed_scrape_and_ignores_a_blip_or_one_idle_daemon(tmp_path, groups):
    def case(alert, fires, **daemons):
        inputs = healthy()
        for instance, values in daemons.items():
            inputs.append(series("model_monitor_blind", values, alert=alert, instance=instance))
            inputs.append(series("model_monitor_blind_value", "1x20", alert=alert, instance=instance))
        return {"input_series": inputs, "promql_expr_test": [firing("20m", alert if fires else None)]}

    cases = [
        case("ModelSourceDown", True, a="0x13 1x2 stale 1x3"),
        case("ModelSourceDown", False, a="0x12 1x2 0x6"),
        case("ModelEventsRejected", True, a="1x20", b="0x20"),
        case("ModelPredictionsStopped", False, a="1x20", b="0x20"),
        case("ModelPredictionsStopped", True, a="1x20", b="1x20"),
    ]
    promtool(tmp_path, groups, cases)


def test_one_incident_is_one_page(tmp_path, groups):
    """Through a value that hovers, a failed scrape while it is pending, and a move to another pod."""
    first = series("model_alert_breached", "1x3 stale 1x9 0 1 0 0 1 1 stale", alert="High")
    second = series("model_alert_breached", "_x22 1x8 0x30", alert="High", instance="b")
    checks = [firing("9m"), *(firing(f"{minute}m", "High") for minute in range(10, 45)), firing("50m")]
    promtool(tmp_path, groups, [{"input_series": [*healthy(), first, second], "promql_expr_test": checks}])


def test_the_text_gives_model_segment_value_baseline_and_samples(tmp_path, groups):
    facts = " Value: 1.5. Baseline: 1.25. Samples: 1000."
    cases = {
        "High": ("rmse is above 120", " in the window 1h." + facts),
        "Low": ("r2 is below 0.5", f" for version {ODD} in the window last_1000." + facts),
        "Outside": ("mpe is outside -0.1 to 0.1", " in the window last_1000." + facts),
        "Worse": ("mae is worse than its baseline by over 5%", f" for version {ODD}." + facts),
        "Changed": ("mpe has changed for the worse", f".{facts} The model now predicts higher than it did."),
        "Moved": ("feature_psi{feature=age} is worse than its baseline by over 0.2", "." + facts),
    }
    inputs, checks = [series("model_drift_direction", "-1x20", signal="mpe")], []
    for name, (condition, rest) in cases.items():
        labels = {"alert": name} | ({"field": "version", "segment": ODD} if name == "Worse" else {})
        for part, value in {"breached": 1, "value": 1.5, "baseline": 1.25, "samples": 1000}.items():
            inputs.append(series(f"model_alert_{part}", f"{value}x20", **labels))
        alert = {
            "exp_labels": labels | {"model": "m", "severity": "critical" if name == "High" else "warning"},
            "exp_annotations": {"summary": f"The model's {condition}.", "description": f"In m, {condition}{rest}"},
        }
        checks.append({"eval_time": "15m", "alertname": name, "exp_alerts": [alert]})
    promtool(tmp_path, groups, [{"input_series": inputs, "alert_rule_test": checks}])


def test_the_default_alerts_fire_at_once_and_name_segment_and_feature(tmp_path):
    model = {"task": "regression", "segments": ["version"], "features": ["age"]}
    groups = rule_groups([plan_model("m", ModelConfig.model_validate(model))])
    worse = "absolute error is higher than its history gives reason to expect"
    broken = "features include one that is suddenly constant or missing"
    cases = [
        ("ModelWorse", {}, worse, ""),
        ("ModelWorse", {"field": "version", "segment": ODD}, worse, f" for version {ODD}"),
        ("ModelFeatureBroken", {"feature": "age", "field": "version", "segment": "v2"}, broken, ": age for version v2"),
    ]
    tests = []
    for name, labels, condition, scope in cases:
        inputs = [series("model_alert_breached", "0x4 1x2", alert=name, **labels)]
        inputs.append(series("model_alert_samples", "12x7", alert=name, **labels))
        text = {"summary": f"The model's {condition}.", "description": f"In m, {condition}{scope}. Samples: 12."}
        alert = {"exp_labels": labels | {"alert": name, "model": "m", "severity": "warning"}, "exp_annotations": text}
        check = {"eval_time": "5m", "alertname": name, "exp_alerts": [alert]}
        tests.append({"input_series": inputs, "alert_rule_test": [check]})
    promtool(tmp_path, groups, tests)

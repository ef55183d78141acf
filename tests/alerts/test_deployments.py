"""The rules where one Prometheus scrapes the same model in two namespaces, as a PodMonitor labels them."""

import subprocess

import yaml

from monitor.config import ModelConfig
from monitor.export.rule import Targets
from monitor.export.rules import rule_groups
from monitor.pipeline.plan import plan_model
from tests.support.outside import program
from tests.support.promtool import promtool, series

HIGH = {"name": "High", "metric": "mae", "window": "1h", "above": 120}
MODEL = {"task": "regression", "segments": ["region"], "alerts": [HIGH]}
DOWN = "ModelMonitorDown"


def rules(models=None, url=None, **targets):
    plans = [plan_model(name, ModelConfig.model_validate(one)) for name, one in (models or {"m": MODEL}).items()]
    return rule_groups(plans, url, Targets(**targets))


def deployment(namespace):
    return {"namespace": namespace, "job": f"{namespace}/model-monitor"}


def scraped(namespace, name, values, **labels):
    return series(name, values, **{"instance": "monitor-0", "pod": "monitor-0"} | deployment(namespace) | labels)


def alive(namespace, values="1x60", **labels):
    return scraped(namespace, "model_predictions_total", values, **labels)


def case(inputs, **firing_at):
    """Each keyword, such as `at_20m`, lists the alerts that fire then, by their name and the labels to route on."""
    query = 'count by (alertname, model, namespace) (ALERTS{alertstate="firing"})'
    checks = [
        {
            "expr": query,
            "eval_time": at.removeprefix("at_"),
            "exp_samples": [{"labels": _labels(*alert), "value": 1} for alert in alerts],
        }
        for at, alerts in firing_at.items()
    ]
    return {"input_series": inputs, "promql_expr_test": checks}


def _labels(name, model, namespace):
    labels = {"alertname": name, "model": model, "namespace": namespace}
    return "{" + ",".join(f'{key}="{value}"' for key, value in labels.items() if value) + "}"


def test_a_live_staging_does_not_hide_a_dead_production(tmp_path):
    staging = alive("staging")
    down = [(DOWN, "m", "prod")]
    rolled_out = [alive("prod", "1x9 stale", revision="1"), alive("prod", "_x12 1x48", revision="2", pod="other")]
    cases = [
        case([staging, alive("prod")], at_60m=[]),
        case([staging, *rolled_out], at_16m=[], at_60m=[]),
        case([staging, alive("prod", "1x9 stale _x20 1x29")], at_14m=[], at_16m=down, at_40m=[]),
        case([staging, alive("prod", "1x9 stale"), scraped("prod", "up", "1x9 0x50")], at_60m=down),
        case([staging, scraped("prod", "up", "0x60")], at_10m=[(DOWN, None, "prod")]),
        case([alive("prod", "1x9 stale")], at_60m=down),
        case([], at_10m=[(DOWN, "m", None)]),
    ]
    promtool(tmp_path, rules(), cases)


def test_a_deployment_is_forgotten_after_a_day_unless_its_target_is_still_down(tmp_path):
    inputs = [alive("staging", "1x400"), alive("removed", "1 stale"), alive("prod", "1 stale")]
    inputs.append(scraped("prod", "up", "1 0x399"))
    down = [(DOWN, "m", "prod")]
    promtool(tmp_path, rules(), [case(inputs, at_23h=[*down, (DOWN, "m", "removed")], at_30h=down)], step="5m")


def test_a_monitor_that_never_ran_is_reported_to_the_namespace_of_its_rules(tmp_path):
    cases = [case([], at_10m=[(DOWN, "m", "ml")]), case([alive("prod", "1 stale")], at_10m=[(DOWN, "m", "prod")])]
    promtool(tmp_path, rules(namespace="ml"), cases)


def test_rules_that_match_a_namespace_see_no_other(tmp_path):
    staging = [alive("staging"), scraped("staging", "model_alert_breached", "1x60", alert="High")]
    staging.append(scraped("test", "up", "0x60"))
    cases = [case(staging, at_10m=[(DOWN, "m", "prod")]), case([*staging, alive("prod")], at_10m=[])]
    promtool(tmp_path, rules(labels={"namespace": "prod"}), cases)


def test_alerts_for_a_blind_monitor_name_their_namespace(tmp_path):
    inputs = [alive("staging"), alive("prod"), alive("other", model="n")]
    alerts = ["ModelPredictionsStopped", "ModelEventsRejected", "ModelMonitorCannotStore"]
    for namespace, values in {"staging": "0x30", "prod": "1x30"}.items():
        for name in "model_monitor_blind", "model_monitor_blind_value":
            inputs += [scraped(namespace, name, values, alert=alert) for alert in alerts]
    inputs += [scraped(one, "model_monitor_disk_free_bytes", "1e6x30", replica="r") for one in ("prod", "other")]
    expected = [(alert, "m", "prod") for alert in (*alerts, "ModelMonitorDiskFilling")]
    promtool(tmp_path, rules(), [case(inputs, at_20m=expected)])


def test_an_alert_quotes_the_numbers_cause_and_incident_of_its_own_namespace(tmp_path):
    inputs, alerts = [], []
    for namespace, number in {"staging": 200, "prod": 300}.items():
        inputs += [
            scraped(namespace, "model_alert_breached", "1x10", alert="High"),
            scraped(namespace, "model_alert_value", f"{number}x10", alert="High"),
            scraped(namespace, "model_incident_cause", "1x10", text=f"Cause in {namespace}"),
            scraped(namespace, "model_incident_opened_timestamp_seconds", f"{number}x10"),
        ]
        annotations = {
            "summary": "The model's mae is above 120.",
            "description": f"Cause in {namespace}. In m, mae is above 120 in the window 1h. Value: {number}.",
            "incident_url": f"http://monitor/incident?model=m&alert=High&opened={number}",
            "runbook_url": "http://monitor/runbook#High",
        }
        labels = {"alert": "High", "model": "m", "severity": "warning"} | deployment(namespace)
        alerts.append({"exp_labels": labels, "exp_annotations": annotations})
    check = {"eval_time": "10m", "alertname": "High", "exp_alerts": alerts}
    promtool(tmp_path, rules(url="http://monitor"), [{"input_series": inputs, "alert_rule_test": [check]}])


def test_models_share_a_rule_only_where_their_alerts_are_the_same(tmp_path):
    slow = MODEL | {"alerts": [HIGH | {"for": "20m"}]}
    groups = rules({"a.1": MODEL, "b": MODEL, "c": slow})
    assert [rule["for"] for rule in groups["groups"][0]["rules"] if rule["alert"] == "High"] == ["5m", "20m"]
    inputs = [alive("prod", model=model) for model in ("a.1", "b", "c")]
    for model in "a.1", "ax1", "c":
        inputs.append(scraped("prod", "model_alert_breached", "1x30", alert="High", model=model))
    first = ("High", "a.1", "prod")
    promtool(tmp_path, groups, [case(inputs, at_10m=[first], at_25m=[first, ("High", "c", "prod")])])
    subprocess.run([program("promtool"), "check", "rules", "--lint-fatal", tmp_path / "rules.yml"], check=True)


def test_a_further_model_adds_about_a_kilobyte():
    def size(count):
        return len(yaml.safe_dump(rules({f"model-{number}": {"task": "binary"} for number in range(count)})))

    assert size(21) - size(1) < 20 * 1200

import json
import re

import numpy as np
import pytest

from monitor.errors import UserError
from monitor.status.describe import describe
from monitor.status.examples import examples
from monitor.status.page import render
from tests.support.logs import post
from tests.support.rig import DAY, START

FRAUD = {"settle": "7d", "default_outcome": 0, "fields": {"censored": "blocked"}}


def totals(monitor, *names):
    scrape = monitor.scrape()
    return [scrape.get(f"model_{name}") for name in names]


def test_a_censored_prediction_takes_no_default_and_is_never_lost(rig):
    monitor = rig("binary", **FRAUD)
    flags = [True, "Yes", 1, False, "", None]
    monitor.send(*({"id": id, "prediction": 0.9, "blocked": flag} for id, flag in enumerate(flags)))
    assert totals(monitor, "censored_total", "pending_predictions") == [3, 3]
    monitor.send({"id": 0, "outcome": 1})
    monitor.wait(8 * DAY)
    assert totals(monitor, "pairs_total", "defaulted_outcomes_total", "pending_predictions") == [4, 3, 0]
    monitor.send({"id": 1, "outcome": 1})
    monitor.wait(20 * DAY)
    assert totals(monitor, "pairs_total", "pending_predictions", "expired_predictions_total") == [5, 0, 0]


def test_the_field_is_read_only_where_the_config_names_it(rig):
    monitor = rig("binary", settle="7d", default_outcome=0)
    assert not monitor.send({"id": 1, "prediction": 0.9, "censored": "partly"})
    monitor.reload(**FRAUD)
    assert "neither true nor false" in monitor.send({"id": 2, "prediction": 0.9, "blocked": "partly"})[0].error


@pytest.fixture
def blocking(rig):
    """Nine days of a model whose scores are too low, of which two have settled."""
    monitor = rig("binary", **FRAUD, windows=["1d", 100], baseline={"first": 1000})
    random = np.random.default_rng(0)
    score = random.beta(1, 3, 9000).clip(0.001, 0.999)
    is_fraud = (score < 0.5) & (random.random(9000) < score**0.5)
    times = START - 9 * DAY + np.arange(9000) * (DAY / 1000)
    columns = {"id": np.arange(9000), "timestamp": times, "prediction": score, "blocked": score >= 0.5}
    post(monitor, columns | {"outcome": np.where(is_fraud, 1, np.nan)})
    monitor.scrape()
    return monitor, score, is_fraud


def test_only_what_can_be_known_is_measured_and_estimated(blocking):
    monitor, score, is_fraud = blocking
    scrape = monitor.scrape()
    names = {sample.name for sample in scrape.samples}
    for metric in "precision", "recall", "f1", "mcc", "auc", "confusion", "best_threshold":
        assert not any(name.startswith(f"model_{metric}") for name in names)
    assert not any("Auc" in alert.name for alert in monitor.model.plan.alerts)
    missed = is_fraud[score < 0.5].mean()
    assert scrape.get("model_false_omission_rate", window="1d") == pytest.approx(missed, abs=0.04)
    assert scrape.get("model_false_omission_rate_estimated", window="1d") == pytest.approx(missed, abs=0.04)
    assert scrape.get("model_accuracy_estimated", window="1d") == pytest.approx(
        1 - scrape.get("model_false_omission_rate_estimated", window="1d")
    )
    assert scrape.get("model_positive_decision_ratio", window="last_100") == np.mean(score[-100:] >= 0.5)
    assert scrape.get("model_positive_decision_ratio_baseline", window="1d") == np.mean(score[:1000] >= 0.5)


def test_the_page_says_what_is_unknown_and_which_days_it_describes_and_advises_only_on_seen_scores(blocking):
    monitor, _, _ = blocking
    status = describe(monitor.model.report, examples=examples(monitor.model, monitor.now))
    page = render([status])
    assert "These cannot be known: Precision, Recall" in page and "ROC curve" not in page
    assert "Figures that need outcomes describe the predictions from 2027-01-07 to 2027-01-08" in page
    (advice,) = status["advice"]["variants"]
    assert advice["thresholds"] == [] and 0.49 < advice["seen_scores"]["to"] < 0.5
    assert {one["repair"] for one in advice["calibration"]["repairs"]} == {"power", "logistic"}
    assert re.search(r"Using .* for p from 0.001 to 0.4\d+ only would lower", page)


def test_an_alert_on_what_cannot_be_known_is_refused_and_one_on_the_decisions_needs_no_outcome(rig):
    with pytest.raises(UserError, match="precision cannot be known"):
        rig("binary", **FRAUD, alerts=[{"metric": "precision", "below": 0.5}])
    monitor = rig("binary", **FRAUD, alerts=[{"metric": "positive_decision_ratio", "outside": [0.01, 0.1]}])
    monitor.send(*({"id": id, "prediction": 0.1} for id in range(200)))
    assert monitor.scrape().get("model_alert_breached") == 1


def test_an_export_keeps_the_field(daemon):
    daemon = daemon({"m": {"task": "binary", "fields": {"censored": "blocked"}}})
    daemon.post([{"id": 1, "prediction": 0.9, "blocked": True}])
    daemon.scrape()
    daemon.post([{"id": 2, "prediction": 0.1, "outcome": 0}])
    for query, blocked in ("pending=true", True), ("pending=false", False):
        body = daemon.request("GET", f"/v1/models/m/pairs?format=ndjson&{query}").body
        assert json.loads(body)["blocked"] is blocked

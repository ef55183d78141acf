import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from monitor.pipeline.forget import forget
from monitor.pipeline.rejections import MOST_CAUSES
from monitor.status.describe import describe
from monitor.status.examples import examples
from monitor.status.history import IDLE_SECONDS, LINES, MOST_POINTS, Histories, History
from monitor.status.numbers import number, short, title
from monitor.status.page import render
from tests.support.rig import DAY, HOUR, MINUTE
from tests.support.traffic import MODELS, pair


def status_of(rig, history=None):
    rig.pipeline.refresh()
    model = rig.model
    if history:
        history.record(model.report, model.rejections.by_reason.total())
    status = describe(model.report, history, examples(model, rig.now), model.rejections)
    assert status["model"] in render([status])
    return json.loads(json.dumps(status, allow_nan=False))


def traffic(task, size):
    random = np.random.default_rng(0)
    return [pair(task, random, 0.3) for _ in range(size)]


def pictures_of(status):
    return {picture["title"]: picture for picture in status["windows"][0]["pictures"]}


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("size", [1, 80])
def test_every_task_agrees_with_the_scrape_and_has_pictures(rig, task, size):
    rig = rig(task, segments=["shop"], baseline={"first": 40}, **MODELS[task])
    assert status_of(rig)["state"] == "waiting"
    assert not rig.send(*traffic(task, size))
    status, scrape = status_of(rig), rig.scrape()
    for window in status["windows"]:
        assert window["samples"] == size and window["pictures"]
        for metric in window["metrics"]:
            for line in LINES:
                series = f"model_{metric['metric'].split('{')[0]}_{line}".removesuffix("_value")
                assert metric[line] == scrape.get(series, window=window["window"]), series
    assert size == 1 or len(status["largest_errors"]["pairs"]) == 10


@pytest.mark.parametrize("listed", [None, ["log_loss"]])
def test_binary_pictures_hold_the_window_whichever_metrics_are_listed(rig, listed):
    rig, events = rig("binary", windows=[200], metrics=listed, **MODELS["binary"]), traffic("binary", 300)
    rig.send(*events)
    y, score = np.array([(event["outcome"] == "leave", event["prediction"]) for event in events[100:]]).T
    pictures = pictures_of(status_of(rig))
    assert pictures["Confusion matrix"]["cells"] == metrics.confusion_matrix(y, score >= 0.5).tolist()
    (roc,), (reliability,) = pictures["ROC curve"]["lines"], pictures["Reliability"]["lines"]
    assert metrics.auc(roc["x"], roc["y"]) == pytest.approx(metrics.roc_auc_score(y, score), abs=0.005)
    assert reliability["y"] == pytest.approx(y[np.argsort(score)].reshape(10, -1).mean(axis=1))


def test_estimates_and_drift_show_before_outcomes_do(rig):
    rig, events = rig("binary", windows=["1h"], features=["age"], baseline={"first": 500}), traffic("binary", 1000)
    rig.send(
        *(event | {"outcome": event["outcome"] == "leave", "age": at % 50} for at, event in enumerate(events[:500]))
    )
    rig.wait(2 * HOUR)
    rig.send(*(event | {"outcome": None, "age": 99} for event in events[500:]))
    (window,), scrape = status_of(rig)["windows"], rig.scrape()
    auc = next(metric for metric in window["metrics"] if metric["metric"] == "auc")
    assert auc["value"] is None and auc["estimated"] == scrape.get("model_auc_estimated") > 0.5
    assert window["drift"] == [{"feature": "age", "psi": scrape.get("model_feature_psi"), "missing": 0}]


@pytest.mark.parametrize(
    ("settings", "outcomes", "predictions", "titles"),
    [
        ({}, [1, 2], [{"0.1": 0, "0.5": 2, "0.9": 3}] * 2, {"Residuals", "Spread of residuals"}),
        ({"metrics": ["pinball"]}, [1, 2], [{"0.1": 0, "0.9": 3}] * 2, set()),
        ({"task": "binary"}, [0, 1], [True, False], {"Confusion matrix"}),
        ({"task": "binary"}, [1, 1], [0.2, 0.9], {"Reliability", "Confusion matrix"}),
        ({"task": "binary", "scores": "raw"}, [0, 1], [3, -8], {"ROC curve", "Confusion matrix"}),
        ({"task": "binary", "metrics": ["confusion"]}, [0, 1], [1, 0], {"Confusion matrix"}),
        ({"task": "ranking"}, [[], []], [["a"], []], {"Rank of the first relevant item"}),
        ({"task": "multilabel", "classes": ["a", "b"]}, [[], []], [[], []], {"F1 of each pair"}),
        ({"task": "detection"}, [[], []], [[], []], set()),
    ],
)
def test_only_what_the_pairs_can_show_is_drawn(rig, settings, outcomes, predictions, titles):
    rig = rig(segments=["shop"], **settings)
    rig.send_pairs(outcomes * 40, predictions * 40, shop="a", weight=0.5)
    assert pictures_of(status_of(rig)).keys() == titles


def test_of_many_classes_the_most_confused_are_shown(rig):
    rig = rig("multiclass", classes=[f"c{number}" for number in range(1000)])
    rig.send_pairs([f"c{number}" for number in range(500)] + ["c900"] * 3, [f"c{n}" for n in range(500)] + ["c7"] * 3)
    matrix = pictures_of(status_of(rig))["Confusion matrix"]
    assert (len(matrix["classes"]), matrix["left_out"]) == (12, 489)
    assert matrix["cells"][matrix["classes"].index("c900")][matrix["classes"].index("c7")] == 3


def test_largest_errors_have_their_ids_and_follow_corrections(rig):
    rig = rig(segments=["shop"])
    rig.send(*({"id": f"t{error}", "prediction": 0, "outcome": error, "shop": "a"} for error in (1, -7, 0, 3)))
    rig.pipeline.refresh()
    rig.send({"id": "t3", "outcome": 9})
    found = status_of(rig)["largest_errors"]["pairs"]
    assert [(one["id"], one["value"], one["segments"]["shop"]) for one in found] == [
        ("t3", 9, "a"),
        ("t-7", 7, "a"),
        ("t1", 1, "a"),
    ]


@pytest.mark.parametrize("outcomes", [[5, 5], [0, 0], [1e37, -1e37], [1e-300, 2e-300], [1e15, 1e15 + 1]])
def test_extreme_values_still_draw(rig, outcomes):
    rig = rig()
    rig.send_pairs(outcomes * 20, [0] * 40)
    assert sum(pictures_of(status_of(rig))["Spread of residuals"]["lines"][0]["y"]) == 40


def test_a_breach_leads_the_page_and_an_outage_does_not_hide_it(rig):
    alerts = [{"name": "Fine", "metric": "mae", "above": 99}, {"name": "Bad", "metric": "rmse", "above": 2}]
    alerts.append({"name": "BadShop", "metric": "rmse", "above": 4, "per_segment": True})
    rig, history = rig(segments=["shop"], windows=["1h"], alerts=alerts), History()
    for shop, error, size in ("good", 1, 40), ("tiny", 9, 2), ("bad", 5, 40), ("poor", 3, 40):
        rig.send_pairs([error] * size, [0] * size, shop=shop)
    status, began = status_of(rig, history), rig.now
    assert (status["state"], status["summary"]) == ("alerting", "Breached: Bad, BadShop in shop bad")
    assert [(one["name"], one["breached"]) for one in status["alerts"]] == [("Bad", 1), ("BadShop", 1), ("Fine", 0)]
    (window,) = status["windows"]
    assert [(one["metric"], one["limits"]) for one in window["metrics"] if one["breached"]] == [("rmse", [2])]
    assert [one["segment"] for one in window["segments"]] == ["bad", "poor", "good", "tiny"]

    rig.wait(2 * HOUR)
    status = status_of(rig, history)
    assert (status["state"], status["alerts"][0]["since"]) == ("alerting", began)
    assert status["windows"][0]["metrics"][0]["history"]["value"][-1] is None

    rig.send_pairs([0] * 40, [0] * 40, shop="good")
    alerts = {one["name"]: one for one in status_of(rig, history)["alerts"]}
    assert (alerts["Bad"]["state"], alerts["Bad"]["earlier"]) == ("ok", [{"from": began, "to": rig.now}])


@pytest.mark.parametrize(
    ("events", "seconds", "warning"),
    [
        ([], 2 * DAY, "No prediction has arrived for 2 days."),
        ([{"prediction": "x", "outcome": 1}] * 9, MINUTE, "100% of the latest events were rejected."),
        ([{"id": id, "outcome": 1} for id in range(20)], MINUTE, "100% of the latest outcomes found no prediction."),
        ([{"prediction": 1, "outcome": 1, "timestamp": "2020-01-01"}] * 20, MINUTE, "too old for every time window"),
    ],
)
def test_a_blind_monitor_does_not_look_healthy(rig, events, seconds, warning):
    rig, history = rig(alerts=[{"metric": "mae", "above": 9}]), History()
    rig.send_pairs([1] * 40, [1] * 40)
    assert status_of(rig, history)["state"] == "healthy"
    if events:
        rig.send(*events)
    rig.wait(seconds)
    status = status_of(rig, history)
    assert status["state"] == "warning" and warning in status["summary"]
    for _ in range(2):
        rig.wait(20 * MINUTE)
        rig.send_pairs([1], [1])
        status = status_of(rig, history)
    assert status["state"] == "healthy"


def test_old_outcomes_that_expire_are_not_taken_for_new_unmatched_ones(rig):
    rig, history = rig(max_delay="2h", alerts=[{"metric": "mae", "above": 9}]), History()
    rig.send(*({"id": id, "outcome": 1} for id in range(100)))
    rig.wait(110 * MINUTE)
    status_of(rig, history)
    rig.wait(20 * MINUTE)
    rig.send_pairs([1] * 40, [1] * 40)
    status = status_of(rig, history)
    assert (status["counts"]["expired_outcomes"], status["warnings"]) == (100, [])


def test_defaults_do_not_hide_that_no_outcome_ever_came(rig):
    rig = rig(settle="1m", default_outcome=0, max_silence={"outcomes": "2h"}, alerts=[{"metric": "mae", "above": 9}])
    rig.send(*({"id": id, "prediction": 1} for id in range(40)))
    rig.wait(HOUR)
    assert status_of(rig)["state"] == "healthy"
    rig.wait(2 * HOUR)
    assert status_of(rig)["summary"] == "No outcome has arrived for 3 h."


def test_history_is_bounded_and_even(rig):
    rig, history = rig(windows=[1], metrics=["mae"]), History()
    rig.send_pairs([3], [1])
    rig.pipeline.refresh()
    report = rig.model.report
    for second in range(0, 5 * DAY + 1, 100):
        object.__setattr__(report, "at", rig.now + second)
        history.record(report)
    times, lines = history.read(report)
    assert MOST_POINTS / 2 < len(times) <= MOST_POINTS + 1
    assert times[-1] - times[0] == pytest.approx(DAY, rel=0.01)
    assert np.diff(times).max() < DAY / 100
    assert (lines["mae", "last_1"][0] == 2).all()


def test_history_outlasts_a_reload_and_a_clock_set_back(rig):
    rig, history = rig(windows=[1], metrics=["mae"]), History()
    for error in 1, 2, 3:
        rig.wait(MINUTE)
        rig.send_pairs([error], [0])
        status_of(rig, history)
    rig.reload(metrics=["bias", "mae"])
    rig.now -= 10
    bias, mae = (metric["history"]["value"] for metric in status_of(rig, history)["windows"][0]["metrics"][:2])
    assert (bias, mae) == ([None, None, 3], [1, 2, 3])


@pytest.mark.parametrize("crash", [True, False])
def test_history_and_the_start_of_a_breach_outlast_a_restart(rig, crash):
    rig = rig(windows=[1], metrics=["mae"], alerts=[{"metric": "mae", "above": 0, "min_samples": 1}])
    histories, began = Histories(), rig.now
    for error in 1, 2, 3, 4:
        rig.send_pairs([error], [0])
        rig.wait(6 * MINUTE)
        rig.pipeline.refresh()
        histories.record(rig.model)
    if not crash:
        histories.close(rig.model)
    rig.restart(crash, downtime=HOUR)
    (histories := Histories()).record(rig.model)
    status = status_of(rig, histories.by_model["m"])
    assert status["windows"][0]["metrics"][0]["history"]["value"] == [1, 2, 3, *([] if crash else [4]), None, 4]
    assert (status["alerts"][0]["since"], status["warnings"]) == (began, [])


def test_an_idle_daemon_is_seldom_asked_for_reports(rig):
    rig, histories = rig(), Histories()
    assert histories.is_due(rig.model, rig.now)
    histories.record(rig.model)
    assert [histories.is_due(rig.model, rig.now + later) for later in (MINUTE, IDLE_SECONDS)] == [False, True]
    rig.send_pairs([1], [1])
    assert [histories.is_due(rig.model, rig.now + later) for later in (1, MINUTE)] == [False, True]


@given(st.lists(st.floats(-1e300, 1e300), min_size=1))
def test_shortened_numbers_keep_their_shape(values):
    assert short(np.array(values)) == pytest.approx(values, abs=np.ptp(values) * 1e-4 or abs(values[0]) * 1e-4)


def test_numbers_and_names_read_well():
    given = [(0.15, "ratio"), (-1234.56, "outcome"), (0.0123456, "number"), (3, "count"), (1e-7, "number"), (None, "")]
    assert [number(*one) for one in given] == ["15.0%", "−1,235", "0.0123", "3", "1.00e−07", "–"]
    keys = ["ndcg_at_k{k=10}", "macro_f1", "huber{delta=1}", "r2"]
    assert list(map(title, keys)) == ["NDCG@10", "Macro F1", "Huber (delta=1)", "R²"]


def test_first_relevant_ranks_add_up_with_later_and_none(rig):
    rig = rig("ranking")
    rig.send_pairs([["0"], ["10"], ["14"], ["absent"]], [list(map(str, range(15)))] * 4)
    picture = pictures_of(status_of(rig))["Rank of the first relevant item"]
    shares = dict(zip(picture["labels"], picture["lines"][0]["y"], strict=True))
    assert {label: share for label, share in shares.items() if share} == {"1": 0.25, "later": 0.5, "none": 0.25}


def test_each_segment_has_its_own_start_also_after_a_restart(rig):
    alert = {"metric": "bias", "outside": [-1, 1], "per_segment": True, "severity": "info", "min_samples": 1}
    rig, history, began = rig(segments=["shop"], windows=[5], alerts=[alert]), History(), {}
    for shop, error in ("a", 2), ("b", -9), ("c", 3):
        rig.wait(MINUTE)
        rig.send_pairs([error], [0], shop=shop)
        status_of(rig, history)
        began[shop] = rig.now
    (restored := History()).restore(history.state())
    status = status_of(rig, restored)
    assert {one["segment"]: one["since"] for one in status["windows"][0]["segments"]} == began
    assert [one["segment"] for one in status["alerts"][0]["verdicts"]] == ["b", "c", "a"]


def test_causes_of_rejection_stay_bounded_and_their_totals_true(rig):
    rig = rig("binary")
    rig.send({"id": "first", "prediction": 7}, *({"id": id, "prediction": f"x{id}"} for id in range(99)))
    causes = status_of(rig)["rejections"]
    assert [(one["rows"], one["examples"][0]["id"]) for one in causes] == [(99, "0"), (1, "first")]
    forget(rig.model, {"first"}, rig.now)
    causes = status_of(rig)["rejections"]
    assert [one["rows"] for one in causes] == [99, 1] and "first" not in json.dumps(causes)
    for length in range(200):
        rig.model.rejections.add_request(400, "x" * length, rig.now)
    refusals = status_of(rig)["refusals"]
    assert len(refusals) <= MOST_CAUSES + 1 and sum(one["requests"] for one in refusals) == 200


def test_a_model_in_its_first_week_says_what_can_page(rig):
    rig = rig()
    rig.send(*traffic("regression", 2000))
    status = status_of(rig)
    assert status["is_young"] and "only a gross fault pages" in status["summary"] in render([status])

"""Files as other tools write them, each with the figure that its own columns give."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

from monitor.errors import UserError
from monitor.starter.question import Question
from tests.support.rig import DAY, ndjson

ANIMALS = "0.8,0.1,0.1,{0},{0} / 0.2,0.7,0.1,{1},{1} / 0.1,0.3,0.6,{2},{2}"
SPREAD = {"accuracy": 1, "log_loss": 0.363548}
TINY = {
    "a flag that says was right": (
        ["probability,outcome,prediction_correct / 0.9,1,True / 0.2,0,True / 0.1,0,True / 0.3,1,False"],
        {"accuracy": 0.75},
    ),
    "H2O": (["predict,p0,p1,actual / 1,0.1,0.9,1 / 0,0.8,0.2,0 / 1,0.3,0.7,1 / 0,0.6,0.4,0"], {"auc": 1}),
    "named classes": (["proba_cat,proba_dog,proba_fox,y_pred,y_true / " + ANIMALS.format("cat", "dog", "fox")], SPREAD),
    "numbered classes": (["proba_0,proba_1,proba_2,y_pred,y_true / " + ANIMALS.format(0, 1, 2)], SPREAD),
    "numbers for named classes": (["proba_cat,proba_dog,proba_fox,y_pred,y_true / " + ANIMALS.format(0, 1, 2)], SPREAD),
    "PyCaret": (["target,prediction_label,prediction_score / 1,1,0.7 / 0,0,0.9 / 1,1,0.6 / 0,0,0.8"], {"auc": 1}),
    "PyCaret with names": (
        ["Purchase,prediction_label,prediction_score / CH,CH,0.7 / MM,MM,0.9 / CH,CH,0.6 / MM,MM,0.8"],
        {"auc": 1, "log_loss": 0.299001},
    ),
    "PyCaret with three classes": (
        ["target,prediction_label,prediction_score / 1,1,0.7 / 0,0,0.9 / 2,2,0.6 / 0,2,0.8"],
        {"accuracy": 0.75},
    ),
    "a probability beside a price": (
        ["avg_prob_up,pred_end_price,actual_end_price / 0.54,101.5,100.5 / 0.48,201,202"],
        {"mae": 1},
    ),
    "a file with only the outcome": (
        ["id,grade,prediction / 1,1,0.9 / 2,0,0.2 / 3,1,0.4 / 4,0,0.6", "id,employed / 1,1 / 2,0 / 3,0 / 4,1"],
        {"auc": 1, "samples": 4},
    ),
    "a series": (
        [
            "unique_id,ds,forecast / a,2024-01-01,1.5 / a,2024-01-02,2.5 / b,2024-01-01,7",
            "unique_id,ds,y / a,2024-01-01,2.5 / a,2024-01-02,3.5 / b,2024-01-01,8",
        ],
        {"mae": 1, "samples": 3},
    ),
    "an outcome that is not in yet": (["date,predicted,actual / 2026-12-01,2.5,3.5 / 2026-12-02,6.5,"], {"samples": 1}),
    "an error beside them": (["actual,predicted,prediction_error / 3,2,1 / 5,7,-2 / 9,9,0"], {"mae": 1}),
    "a weight that is predicted": (["weight,predicted_weight / 70,71.5 / 80,79.5 / 60,61"], {"mae": 1}),
    "small counts": (["forecast,actual / 1,2 / 2,2 / 1,1 / 3,1 / 2,2 / 1,1 / 3,3 / 2,1"], {"mae": 0.5}),
    "only the first class's score": (["prob_0,label / 0.1,1 / 0.8,0 / 0.3,1 / 0.6,0"], {"auc": 1}),
}


@pytest.mark.parametrize("case", TINY)
def test_a_few_rows(start, case):
    files, known = TINY[case]
    found = start(*files)[1]
    assert not found["rejected"]
    assert {key: found["metrics"]["all"].get(key) for key in known} == pytest.approx(known, abs=1e-6)


ROWS = 300
DRAW = np.random.default_rng(1)
AGE = DRAW.normal(40, 10, ROWS).round()
P = expit((AGE - 40) / 10 + DRAW.normal(size=ROWS))
HIT = (DRAW.random(ROWS) < P).astype(int)
CHOSEN = (P >= 0.5).astype(int)
SURE = np.maximum(P, 1 - P)
WORDS = np.array(["No", "Yes"])
MEAN = AGE * 2 + DRAW.normal(0, 9, ROWS)
Y = (MEAN + DRAW.normal(0, 8, ROWS)).round(1)
PS = softmax(DRAW.normal(0, 2, (ROWS, 3)), axis=1)
KIND = (PS.cumsum(axis=1) < DRAW.random((ROWS, 1))).sum(axis=1)
IRIS = np.array(["setosa", "versicolor", "virginica"])
DAYS = pd.date_range("2024-01-01", periods=ROWS).strftime("%Y-%m-%d")

BINARY = {"auc": roc_auc_score(HIT, P), "log_loss": log_loss(HIT, P)}
NUMBERS = {"mae": np.abs(Y - MEAN).mean()}
CLASSES = {"log_loss": log_loss(KIND, PS)}
QUANTILES = NUMBERS | {"coverage": np.mean(np.abs(Y - MEAN) <= 10)}


def table(**columns):
    return pd.DataFrame(columns)


def records(**columns):
    return ndjson(table(**columns).to_dict("records"))


def spread(prefix, labels=IRIS):
    return {f"{prefix}{label}": PS[:, place] for place, label in enumerate(labels)}


def captured(number, output):
    data = {
        "endpointInput": {"data": "1,2.5", "encoding": "CSV"},
        "endpointOutput": {"data": output, "encoding": "CSV"},
    }
    return {"captureData": data, "eventMetadata": {"eventId": f"e{number}", "inferenceId": f"i{number}"}}


TRUTHS = ndjson(
    {"groundTruthData": {"data": str(hit), "encoding": "CSV"}, "eventMetadata": {"eventId": f"i{number}"}}
    for number, hit in enumerate(HIT)
)
TOOLS = {
    "H2O": ([table(age=AGE, churn=WORDS[HIT], predict=WORDS[(P > 0.4) * 1], No=1 - P, Yes=P)], BINARY),
    "H2O, classes": ([table(predict=IRIS[PS.argmax(1)], **spread(""), species=IRIS[KIND])], CLASSES),
    "PyCaret 3": ([table(age=AGE, default=HIT, prediction_label=CHOSEN, prediction_score=SURE)], BINARY),
    "PyCaret 2": ([table(age=AGE, default=HIT, Label=CHOSEN, Score=SURE)], BINARY),
    "PyCaret, raw scores": (
        [table(default=HIT, prediction_label=CHOSEN, prediction_score_0=1 - P, prediction_score_1=P)],
        BINARY,
    ),
    "PyCaret, regression": ([table(age=AGE, charges=Y, prediction_label=MEAN)], NUMBERS),
    "a confidence": ([table(label=WORDS[HIT], pred=WORDS[CHOSEN], confidence=SURE, ok=HIT == CHOSEN)], BINARY),
    "AutoGluon": ([table(**{"class": np.array(["<=50K", ">50K"])[HIT], "<=50K": 1 - P, ">50K": P})], BINARY),
    "AutoGluon, series": (
        [
            table(item_id="a", timestamp=DAYS, mean=MEAN, **{"0.1": MEAN - 10, "0.5": MEAN, "0.9": MEAN + 10}),
            table(item_id="a", timestamp=DAYS, target=Y),
        ],
        QUANTILES,
    ),
    "Prophet": (
        [table(ds=DAYS, trend=MEAN + 1, yhat_lower=MEAN - 9, yhat_upper=MEAN + 9, yhat=MEAN), table(ds=DAYS, y=Y)],
        NUMBERS,
    ),
    "Nixtla": (
        [table(unique_id="a", ds=DAYS, y=Y, ETS=MEAN, **{"ETS-lo-80": MEAN - 10, "ETS-hi-80": MEAN + 10})],
        QUANTILES,
    ),
    "percentiles": ([table(p10=MEAN - 10, p50=MEAN, p90=MEAN + 10, demand=Y)], QUANTILES),
    "BigQuery ML": (
        [
            records(
                predicted_bought=CHOSEN,
                predicted_bought_probs=[[{"label": 1, "prob": p}, {"label": 0, "prob": 1 - p}] for p in P],
                bought=HIT,
            )
        ],
        BINARY,
    ),
    "BigQuery ML, regression": ([table(predicted_fare=MEAN, fare=Y, total=MEAN * 1.1, age=AGE)], NUMBERS),
    "SageMaker, batch": ([records(id=range(ROWS), y=HIT, SageMakerOutput=[{"score": p} for p in P])], BINARY),
    "SageMaker, capture": ([ndjson(captured(n, f"{p}\n") for n, p in enumerate(P)), TRUTHS], BINARY),
    "SageMaker, JSON": (
        [ndjson(captured(n, json.dumps({"predictions": [{"score": p}]})) for n, p in enumerate(P)), TRUTHS],
        BINARY,
    ),
    "SageMaker, a row": ([ndjson(captured(n, f"{int(p > 0.5)},{p}") for n, p in enumerate(P)), TRUTHS], BINARY),
    "tidymodels": ([table(**{".pred_class": IRIS[PS.argmax(1)]}, **spread(".pred_"), Species=IRIS[KIND])], CLASSES),
    "tidymodels, regression": ([table(**{".pred": MEAN, ".resid": Y - MEAN, ".row": range(ROWS)}, mpg=Y)], NUMBERS),
    "caret": ([table(pred=WORDS[CHOSEN], obs=WORDS[HIT], No=1 - P, Yes=P, rowIndex=range(ROWS), mtry=2)], BINARY),
    "Kaggle": (
        [
            table(Id=range(ROWS), **spread("Class_", "123")),
            table(Id=range(ROWS), target=[f"Class_{k + 1}" for k in KIND]),
        ],
        CLASSES,
    ),
    "ids with two names": (
        [table(id=range(ROWS), score=P), table(id=range(ROWS), prediction_id=range(ROWS)[::-1], paid=HIT[::-1])],
        BINARY,
    ),
    "two days' files": ([table(y=Y[:99], yhat=MEAN[:99]), table(y=Y[99:], yhat=MEAN[99:])], NUMBERS),
    "one log of both kinds": (
        [
            ndjson(
                one for n in range(ROWS) for one in ({"req": f"r{n}", "eta": MEAN[n]}, {"req": f"r{n}", "took": Y[n]})
            )
        ],
        NUMBERS,
    ),
    "a logit beside it": ([table(logit=np.log(P / (1 - P)), prob=P, loss=np.abs(HIT - P), y=HIT)], BINARY),
    "a margin": ([table(decision_function=np.log(P / (1 - P)), y=HIT * 2 - 1)], {"auc": BINARY["auc"]}),
    "an interval before its forecast": (
        [table(prediction_interval_lower_bound=MEAN - 2, forecast_value=MEAN, actual=Y)],
        NUMBERS,
    ),
    "the same on a log scale": ([table(prediction=np.log(MEAN), prediction_usd=MEAN, actual=Y)], NUMBERS),
    "a result that says was right": ([table(score=P, label=HIT, result=np.where(HIT == CHOSEN, "a", "b"))], BINARY),
    "a list of two": ([records(proba=np.c_[1 - P, P].tolist(), label=HIT)], BINARY),
    "a mapping of two": ([records(proba=[{"No": 1 - p, "Yes": p} for p in P], label=WORDS[HIT])], BINARY),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool(start, tool):
    files, known = TOOLS[tool]
    found = start(*files)[1]
    assert (found["rejected"], found["counts"]["pairs"]) == (0, ROWS)
    assert {key: found["metrics"]["all"].get(key) for key in known} == pytest.approx(known)


@pytest.mark.parametrize(("scores", "label", "known"), [(np.c_[1 - P, P], HIT, BINARY), (PS, KIND, CLASSES)])
def test_spark(start, tmp_path, scores, label, known):
    frame = table(p=scores.tolist(), raw=np.log(scores).tolist(), label=label * 1.0, prediction=scores.argmax(1) * 1.0)
    vector = "{{type: 1::TINYINT, size: NULL::INT, indices: NULL::INT[], 'values': {}}}".format
    columns = f"label, {vector('raw')} AS rawPrediction, {vector('p')} AS probability, prediction"
    duckdb.from_df(frame).select(columns).to_parquet(str(tmp_path / "part.parquet"))
    assert start(tmp_path / "part.parquet")[1]["metrics"]["all"]["log_loss"] == pytest.approx(known["log_loss"])


@pytest.mark.parametrize("order", [sorted(map(str, range(11))), list(map(str, range(11))), list("31402")])
def test_the_order_of_a_list_is_the_one_that_fits(start, order):
    rows = [
        {"proba": [0.9 if one == label else 0.1 / (len(order) - 1) for one in order], "y": label} for label in order
    ]
    model, found = start(ndjson(rows * 3))
    assert (list(model.classes), found["metrics"]["all"]["accuracy"]) == (order, 1)


def test_horizons_are_variants_and_wait_as_long_as_they_must(start):
    seen = table(unique_id=np.repeat(["a", "b", "c"], 100), ds=np.tile(DAYS[:100], 3), y=Y)
    made = pd.concat(seen.drop(columns="y").assign(horizon=days, forecast=MEAN) for days in (1, 28))
    model, found = start(made, seen)
    assert (model.fields.id, model.variant, found["counts"]["pairs"]) == (("unique_id", "ds"), "horizon", 2 * ROWS)

    made["cutoff"] = pd.to_datetime(made.ds) - pd.to_timedelta(made.horizon, "D")
    model, found = start(made, seen)
    assert (model.fields.timestamp, model.max_delay, found["counts"]["pairs"]) == ("cutoff", 56 * DAY, 2 * ROWS)

    model, found = start(made.merge(seen))
    assert (model.fields.id, model.variant, found["counts"]["pairs"]) == (("unique_id", "ds"), "horizon", 2 * ROWS)


def test_dates_that_lie_ahead_are_no_timestamps(start):
    found = start("sku,timestamp,forecast,actual / a,2024-01-01,2.5,3.5 / a,2999-01-01,6.5,")[1]
    assert (found["rejected"], found["counts"]["pairs"]) == (0, 1)


def test_inputs_become_segments_and_features_but_results_do_not(start):
    region = DRAW.choice(["eu", "us"], ROWS)
    verdict = np.where(HIT == CHOSEN, "good", "bad")
    leaks = {"verdict": verdict, "gap": HIT - P, "refund": HIT * 5 + DRAW.random(ROWS), "row": range(ROWS)}
    model = start(table(age=AGE, region=region, score=P, label=HIT, **leaks))[0]
    assert (model.segments, model.features) == ((("region",),), ("age",))


def test_a_naive_forecast_is_the_benchmark(start):
    model, found = start(table(y=Y, SeasonalNaive=np.roll(Y, 7), ETS=MEAN, naive_mae=2.5))
    assert (model.fields.prediction, model.fields.benchmark) == ("ETS", "SeasonalNaive")
    assert found["metrics"]["all"]["mase"] == pytest.approx(NUMBERS["mae"] / 2.5)


def test_a_partitioned_folder_joins_dates_in_another_spelling(start, tmp_path):
    made = table(sku="a", ds=pd.to_datetime(DAYS), forecast=MEAN, region=DRAW.choice(["eu", "us"], ROWS))
    duckdb.from_df(made).to_parquet(str(tmp_path / "made"), partition_by=["region"])
    model, found = start(tmp_path / "made", table(sku="a", ds=DAYS, sold=Y))
    assert (model.fields.id, model.segments, found["counts"]["pairs"]) == (("sku", "ds"), (("region",),), ROWS)


def test_an_id_that_is_predicted_again_gives_a_pair_each_time(start):
    customers = np.tile(np.arange(30), 10)
    noon = 1.7e9 + np.repeat(np.arange(10), 30) * DAY
    made = table(customer_id=customers, scored_at=noon, score=P)
    model, found = start(made, table(customer_id=customers, seen_at=noon + 600, left=HIT))
    assert (model.fields.id, model.variant) == (("customer_id",), None)
    assert found["metrics"]["all"]["auc"] == pytest.approx(BINARY["auc"])


def test_blocked_predictions_are_censored(start):
    made = table(id=range(ROWS), score=P, blocked=P > 0.8)
    assert start(made, table(id=range(ROWS), fraud=HIT)[P <= 0.8])[0].fields.censored == "blocked"


UNCLEAR = {
    "two models without telling names": [table(y=Y, ARIMA=MEAN, ETS=MEAN + DRAW.normal(0, 2, ROWS))],
    "a name against the data": [table(actual=Y, prediction=DRAW.permutation(MEAN), other=MEAN)],
    "no prediction": [table(age=AGE, income=MEAN * 1000, label=HIT)],
    "no outcome": [table(old=(AGE > 60) * 1, probability=P, chosen=CHOSEN)],
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_it_asks(start, case):
    with pytest.raises(Question) as asked:
        start(*UNCLEAR[case])
    for answer in asked.value.answers[:2]:
        assert start(*UNCLEAR[case], **answer.options)[0].fields.outcome == answer.options["outcome"]


def test_a_submission_and_its_solution_need_two_names(start):
    with pytest.raises(UserError, match="two names"):
        start(table(id=range(ROWS), target=P), table(id=range(ROWS), target=HIT))

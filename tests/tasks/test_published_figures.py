"""Figures that others have published for their own data, reproduced through the pipeline."""

import gzip
import json
from collections import defaultdict

import pytest

from tests.support.outside import shared_data, shared_rows

HPC = ["VF", "F", "M", "L"]


@pytest.fixture
def measured(rig):
    """Gives a function from a metric's name to its value, which must agree between a count and a time window."""

    def measure(task, events, **settings):
        one = rig(task, windows=[100_000, "1h"], **settings)
        assert not one.send(*events)
        scrape = one.scrape()

        def value(name, **labels):
            counted, timed = scrape.by("window", f"model_{name}", **labels).values()
            assert timed == pytest.approx(counted, abs=1e-5)
            return counted

        return value

    return measure


def pairs(outcomes, predictions):
    return [{"outcome": y, "prediction": p} for y, p in zip(outcomes, predictions, strict=True)]


def yardstick(weighted):
    expected = json.loads(shared_data("yardstick/expected.json").read_text())
    return {name: figures.get("case_weight") if weighted else figures for name, figures in expected.items()}


@pytest.mark.parametrize("weighted", [False, True])
def test_yardstick_binary(measured, weighted):
    names = {"accuracy": "accuracy", "average_precision": "average-precision", "f1": "f_meas", "kappa": "kap"}
    names |= {"mcc": "mcc", "log_loss": "mn_log_loss", "precision": "precision", "recall": "recall", "auc": "roc-auc"}
    fields = {"outcome": "truth", "prediction": "Class1", "weight": "weight" if weighted else "none"}
    rows = shared_rows("yardstick/two_class_example.csv")
    value = measured("binary", rows, classes=["Class2", "Class1"], fields=fields, metrics=list(names))
    right = {name: figures["binary"] for name, theirs in names.items() if (figures := yardstick(weighted)[theirs])}
    assert {name: value(name) for name in right} == pytest.approx(right, rel=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_yardstick_multiclass(measured, weighted):
    expected = yardstick(weighted)
    right = {
        "kappa": expected["kap"]["multiclass"],
        "linear_kappa": expected["kap"]["linear_multiclass"],
        "qwk": expected["kap"]["quadratic_multiclass"],
        "mcc": expected["mcc"]["multiclass"],
        "log_loss": expected["mn_log_loss"]["multiclass"],
    }
    for ours, theirs in ("auc", "roc-auc"), ("average_precision", "average-precision"):
        right |= {ours: expected[theirs]["macro"], f"weighted_{ours}": expected[theirs]["macro_weighted"]}
    for ours, theirs in ("f1", "f_meas"), ("precision", "precision"), ("recall", "recall"):
        right |= {f"{way}_{ours}": expected[theirs][way] for way in ("macro", "micro", "weighted")}
    if not weighted:
        right |= {"accuracy": expected["accuracy"]["multiclass"], "pairwise_auc": expected["roc-auc"]["hand_till"]}
    events = [
        {
            "outcome": row["obs"],
            "prediction": {name: row[name] for name in HPC},
            "weight": (weighted and row["weight"]) or 1,
        }
        for row in shared_rows("yardstick/hpc_cv.csv.gz")
    ]
    value = measured("multiclass", events, classes=HPC, metrics=list(right))
    assert {name: value(name) for name in right} == pytest.approx(right, rel=1e-9)


def test_yardstick_weighted_regression(measured):
    names = {"mae": "mae", "mape": "mape", "rmse": "rmse", "r2": "rsq-trad"}
    value = measured("regression", shared_rows("yardstick/solubility_test.csv"), fields={"outcome": "solubility"})
    assert {name: value(name) for name in names} == pytest.approx({a: yardstick(True)[b] for a, b in names.items()})


@pytest.mark.parametrize(("marker", "right"), [("ndka", 0.611957994579946), ("wfns", 0.823678861788618)])
def test_asah_raw_scores(measured, marker, right):
    settings = {"classes": ["Good", "Poor"], "scores": "raw", "fields": {"prediction": marker}}
    assert measured("binary", shared_rows("asah/aSAH.csv"), **settings)("auc") == pytest.approx(right, rel=1e-12)


def test_covid_weighted_interval_score(measured):
    forecasts = defaultdict(dict)
    for row in shared_rows("covid/example_quantile.csv.gz"):
        if row["model"] == "EuroCOVIDhub-ensemble":
            key = tuple(row[name] for name in ("target_type", "observed", "location", "target_end_date", "horizon"))
            forecasts[key][row["quantile_level"]] = row["predicted"]
    events = [{"target": key[0], "outcome": key[1], "prediction": levels} for key, levels in forecasts.items()]
    value = measured("regression", events, metrics=["pinball"], segments=["target"])
    assert 2 * value("segment_pinball", segment="Cases") == pytest.approx(17943.8238315217)
    assert 2 * value("segment_pinball", segment="Deaths") == pytest.approx(41.4224932065)


def test_kaggle(measured):
    cases = json.loads(shared_data("kaggle/cases.json").read_text())
    alone = [case | {"actual": [case["actual"]], "predicted": [case["predicted"]]} for case in cases["apk"]]
    for case in alone + cases["mapk"]:
        value = measured("ranking", pairs(case["actual"], case["predicted"]), metrics=[{"map_at_k": {"k": case["k"]}}])
        assert value("map_at_k") == pytest.approx(case["expected"])
    for case in cases["qwk"]:
        value = measured("multiclass", pairs(case["a"], case["b"]), classes=[1, 2, 3], metrics=["qwk"])
        assert value("qwk") == pytest.approx(case["expected"])
    for case in cases["auc"]:
        value = measured("binary", pairs(case["actual"], map(float, case["score"])))
        assert value("auc") == pytest.approx(case["expected"])


def lines(name):
    return [line.split() for line in gzip.decompress(shared_data(name).read_bytes()).decode().splitlines()]


def test_trec(measured):
    topics = defaultdict(lambda: {"prediction": [], "outcome": {}})
    for topic, _, document, grade in lines("trec/qrels.test.gz"):
        topics[topic]["outcome"][document] = grade
    for topic, _, document, *_ in sorted(
        lines("trec/results.test.gz"), key=lambda r: (float(r[4]), r[2]), reverse=True
    ):
        topics[topic]["prediction"].append(document)
    right = {"ndcg_at_k": 0.3016, "precision_at_k": 0.3, "mrr": 0.4064, "map_at_k": 0.2121}
    value = measured("ranking", topics.values(), metrics=list(right))
    assert {name: round(value(name), 4) for name in right} == right


def test_coco(measured):
    truth, found = (
        json.loads(gzip.decompress(shared_data(f"coco/instances_val2014_{name}.json.gz").read_bytes()))
        for name in ("100", "fakebbox100_results")
    )
    images = {image: {"prediction": [], "outcome": []} for image in sorted(one["id"] for one in truth["images"])}
    for half, boxes in ("outcome", truth["annotations"]), ("prediction", found):
        for box in boxes:
            images[box["image_id"]][half].append(box | {"class": box["category_id"]})
    value = measured("detection", images.values())
    assert (value("map"), value("map_50")) == pytest.approx((0.5045806987249628, 0.6969727247299577), rel=1e-12)

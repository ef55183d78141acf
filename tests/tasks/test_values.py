"""Small cases whose right answers can be worked out by hand."""

import numpy as np
import pytest

from tests.support.rig import HOUR, MINUTE
from tests.tasks.samples import events

ABC = {"task": "multiclass", "classes": ["a", "b", "c"]}
TAGS = {"task": "multilabel", "classes": ["a", "b", "c"]}
RANKING, DETECTION, SEGMENTATION = ({"task": task} for task in ("ranking", "detection", "segmentation"))
BOX = {"bbox": [0, 0, 10, 10], "class": "car"}
FOUND = BOX | {"score": 0.9}
INTERVAL = {"0.05": 1, "0.95": 3}


def mask(*runs, size=(2, 2)):
    return {"size": size, "counts": runs}


@pytest.mark.parametrize(
    ("model", "metric", "outcomes", "predictions", "right", "excluded"),
    [
        ({}, "smape", [0, 1], [0, 3], 0.5, None),
        ({}, "rmsle", [np.e - 1, -1, 1], [0, 1, -2], 1, 2),
        ({}, {"adjusted_r2": {"features": 2}}, [1, 2, 4], [1, 2, 3], None, None),
        ({}, {"pinball": {"level": 0.9}}, [10, 10], [8, 11], 0.95, 0),
        ({}, {"pinball": {"level": 0.95}}, [4, 4], [INTERVAL, {"0.5": 1}], 0.95, 1),
        ({}, {"coverage": {"level": 0.7}}, [2], [{"0.15": 1, "0.85": 3}], 1, 0),
        ({}, "coverage", [1, 3, 4, 0, 2], [INTERVAL] * 4 + [2], 0.5, 1),
        ({}, "mae", [2, 9], [INTERVAL | {"0.50": 2.5}, INTERVAL], 0.5, None),
        ({}, "r2", [1, 3, 99], [1, 2, INTERVAL], 0.5, None),
        ({}, "max_error", [9], [INTERVAL], None, None),
        ({"task": "binary"}, "brier", [1, 0], ["true", "true"], None, 2),
        ({"task": "binary"}, "ece", [1, 0], [0.1, 0.11], 0.505, 0),
        ({"task": "binary"}, "average_precision", [0, 0], [0.1, 0.2], None, 0),
        ({"task": "binary"}, "specificity", [1, 1], [0.1, 0.9], None, None),
        (ABC, "accuracy", "abc", "ccc", 1 / 3, None),
        (ABC, "macro_f1", "abc", "ccc", 1 / 6, None),
        (ABC, "macro_f1", "ab", "ab", 1, None),
        (ABC, "mcc", "abc", "ccc", None, None),
        (ABC, "kappa", "aa", "aa", None, None),
        (ABC, "qwk", "cc", "cc", None, None),
        (ABC, "linear_kappa", "cc", "cc", None, None),
        (ABC, "log_loss", "ab", "ab", None, 2),
        (ABC, "auc", "ab", "ab", None, 2),
        (ABC, "auc", "aa", [[0.5, 0.5, 0], [0.9, 0.1, 0]], None, 0),
        (ABC, "accuracy", "b", [{"c": 0.5, "b": 0.5}], 1, None),
        (ABC, "log_loss", "a", [[0.33, 0.33, 0.33]], np.log(3), 0),
        (ABC, "log_loss", "a", [{"b": 1}], -np.log(np.finfo(float).eps), 0),
        (ABC, {"class_recall": {"class": "b"}}, "abb", "abc", 0.5, None),
        (ABC, {"class_recall": {"class": "c"}}, "abb", "abc", None, None),
        (ABC, {"confusion": {"outcome": "a", "prediction": "c"}}, "ab", "ac", 0, None),
        (ABC | {"classes": [1, 2, 3, 4]}, "qwk", [1, 2, 4], [2, 1, 4], 11 / 14, None),
        (ABC | {"classes": ["cat", "7", "07"]}, "accuracy", ["7", "07", 7, "cat"], ["07", "7", "7", "cat"], 0.5, None),
        (ABC | {"classes": ["[a]", "N/A"]}, "accuracy", ["[a]", "N/A"], ["[a]", "[a]"], 0.5, None),
        (TAGS, "mean_f1", [[], ["a"], ["a", "a"]], [[], [], ["b", "a"]], 5 / 9, None),
        (TAGS, "macro_f1", [[]], [{"a": 0.1}], None, None),
        (TAGS, "micro_f1", [["a"]], [{"a": 0.5, "b": 0.49}], 1, None),
        (RANKING, {"map_at_k": {"k": 2}}, [["a", "b"]], [["a", "x"]], 0.5, 0),
        (RANKING, "map_at_k", [["a"]], [["a", "a", "a"]], 1, 0),
        (RANKING, "mean_f1", [["a"], []], [["a", "a", "a"], []], 1, None),
        (RANKING, "map_at_k", [["a"], [], {"a": 0}], [["a"]] * 3, 1, 2),
        (RANKING, "hit_rate_at_k", [["a"], []], [["a"]] * 2, 0.5, None),
        (RANKING, "mrr", [["7"], {"7": 1}, ["07"]], [[7], [8, 7.0], [7]], 0.5, 0),
        (DETECTION, "map", [[BOX]], [[]], 0, None),
        (DETECTION, "map", [[]], [[FOUND]], None, None),
        (DETECTION, "map", [[BOX]], [[FOUND | {"bbox": [0, 0, 10, 7.2]}]], 0.5, None),
        (DETECTION, "map", [[BOX]], [[FOUND | {"bbox": [50, 50, 1, 1]}] * 100 + [FOUND]], 0, None),
        (DETECTION, "map_50", [[BOX | {"iscrowd": True}], [BOX]], [[FOUND, FOUND], [FOUND]], 1, None),
        (SEGMENTATION, "mean_iou", [{"a": mask(1, 3)}], [{"a": mask(0, 0, 2, 1, 0, 1, 0)}], 2 / 3, 0),
        (SEGMENTATION, "dice", [{"a": mask(0, 4), "b": mask(4)}], [{"a": mask(0, 4), "c": mask(3, 1)}], 0.5, 0),
        (SEGMENTATION, "dice", [{"a": mask(0, 4)}], [{"a": mask(0, 4, size=(1, 4))}], None, 1),
    ],
)
def test_value(rig, model, metric, outcomes, predictions, right, excluded):
    one = rig(**model, metrics=[metric], windows=[10, "1h"])
    one.send_pairs(outcomes, predictions)
    scrape, name = one.scrape(), metric if isinstance(metric, str) else next(iter(metric))
    for window in "last_10", "1h":
        assert scrape.get(f"model_{name}", window=window) == pytest.approx(right)
        assert excluded is None or scrape.get("model_excluded_samples", window=window) == excluded


def test_clicks_merge_and_the_highest_grade_stands(rig):
    model = rig("ranking", metrics=["ndcg_at_k", "recall_at_k"])
    model.send({"id": 1, "outcome": {"b": 3}}, {"id": 1, "prediction": ["a", "b"]})
    model.wait(MINUTE)
    model.restart(crash=True)
    model.send({"id": 1, "outcome": ["a", "b"]}, {"id": 1, "outcome": []}, {"id": 1, "outcome": ["z"]})
    scrape = model.scrape()
    right = (1 + 3 / np.log2(3)) / (3 + 1 / np.log2(3) + 1 / 2)
    assert list(scrape.by("window", "model_ndcg_at_k").values()) == pytest.approx([right] * 3)
    assert (scrape.get("model_pairs_total"), scrape.get("model_recall_at_k", window="1h")) == (1, 2 / 3)


def test_a_list_without_clicks_settles_as_a_miss_until_one_comes(rig):
    model = rig("ranking", settle="10m", default_outcome=[], windows=["1h"])
    model.send({"id": 1, "prediction": ["a"]}, {"id": 2, "prediction": ["a"]}, {"id": 1, "outcome": ["a"]})
    model.wait(11 * MINUTE)
    assert model.scrape().get("model_hit_rate_at_k") == 0.5
    model.send({"id": 2, "outcome": ["a"]})
    assert model.scrape().get("model_hit_rate_at_k") == 1


def test_a_class_may_be_added_at_the_end(rig):
    model = rig("multiclass", classes=["a", "b"], metrics=["accuracy", "pairwise_auc", "log_loss"], windows=["1h"])
    model.send_pairs("ab", [[0.5, 0.5], [0.5, 0.5]])
    model.wait(MINUTE)
    model.restart(classes=["a", "b", "c"])
    model.send_pairs("c", [[0.25, 0.25, 0.5]])
    values = [model.scrape().get(f"model_{name}") for name in ("accuracy", "pairwise_auc", "log_loss")]
    assert values == pytest.approx([2 / 3, 5 / 6, np.log(2)])


def test_a_new_threshold_applies_to_stored_labels(rig):
    model = rig(**TAGS, windows=["1h"])
    model.send_pairs([["a"]], [{"a": 0.4}])
    assert model.scrape().get("model_mean_f1") == 0
    model.reload(threshold=0.3)
    assert model.scrape().get("model_mean_f1") == 1


def test_a_thousand_classes_cost_only_the_cells_that_occur(rig):
    model = rig("multiclass", classes=list(range(1000)), segments=["part"], metrics=["qwk", "macro_f1", "auc"])
    for part in range(5):
        model.send_pairs(
            range(800, 1000), [{str(n): 0.6, "999" if n < 999 else "0": 0.4} for n in range(800, 1000)], part=part
        )
        model.wait(2 * MINUTE)
    assert model.scrape().get("model_macro_f1", window="1h") == 1
    tables = model.model.report.aggregates.windows["1h"]
    assert len(tables["class_confusion"]["group"]) == 6 * 200
    assert sum(values.nbytes for table in tables.values() for values in table.values()) < 200_000


def test_series_by_class_are_usual_only_for_the_whole_model_and_few_classes(rig):
    few, many = (rig("multiclass", classes=list(range(count)), segments=["part"]) for count in (20, 21))
    for model in few, many:
        model.send_pairs([1, 2], [1, 1], part="x")
    assert few.scrape().by("class", "model_class_recall", window="1h") == {"1": 1, "2": 0}
    assert not few.scrape().all("model_segment_class_recall") + many.scrape().all("model_class_recall")


def test_an_alert_on_one_class_rests_on_that_class_and_repeats_no_series(rig):
    alert = {"metric": {"class_recall": {"class": "b"}}, "below": 0.5, "min_samples": 3}
    model = rig(**ABC, windows=[100], alerts=[alert])
    model.send_pairs("aaaaabb", "aaaaaaa")
    assert model.scrape().get("model_alert_evaluable") == 0
    model.send_pairs("b", "b")
    assert model.scrape().get("model_alert_breached") == 1
    assert model.scrape().get("model_class_recall", **{"class": "b"}) == pytest.approx(1 / 3)


def test_a_weight_counts_an_image_that_many_times(rig):
    images = [event | {"id": None} for event in events("detection", 30)]
    for number, box in enumerate(box for image in images for box in image["prediction"]):
        box["score"] += number * 1e-6
    weighted, repeated = rig("detection"), rig("detection")
    weighted.send(*images[:10], *(image | {"weight": 2} for image in images[10:]))
    repeated.send(*images, *images[10:])
    assert weighted.scrape().by("window", "model_map") == pytest.approx(repeated.scrape().by("window", "model_map"))


def test_map_stays_close_where_a_time_window_pools_detections(rig):
    model, rng = rig("detection", windows=[10_000, "1h"], segments=["part"]), np.random.default_rng(0)
    for _ in range(3):
        truth, quality = rng.uniform(20, 300, (90, 100, 4)), rng.random((90, 100))
        found = np.abs(truth + rng.normal(size=truth.shape) * (27 - 25 * quality[..., None]))
        outcomes, predictions = (
            [
                [{"bbox": half[i, n].tolist(), "class": n % 20, "score": quality[i, n]} for n in range(100)]
                for i in range(90)
            ]
            for half in (truth, found)
        )
        model.send_pairs(outcomes, predictions, part="x")
        model.wait(HOUR / 10)
    scrape = model.scrape()
    assert len(model.model.report.aggregates.windows["1h"]["detections"]["group"]) < 27_000  # of 54,000
    for name in "model_map", "model_segment_map":
        assert scrape.get(name, window="1h") == pytest.approx(scrape.get(name, window="last_10000"), abs=5e-3)


def test_variants_share_one_outcome_whichever_comes_first(rig):
    model = rig(variant="version", windows=["1h"])
    model.send({"id": 1, "version": "old", "prediction": 7}, {"id": 1, "outcome": 10})
    model.wait(MINUTE)
    model.send({"id": 1, "version": "new", "prediction": 9}, {"id": 1, "version": "old", "prediction": 8})
    scrape = model.scrape()
    assert scrape.by("segment", "model_segment_mae", field="version") == {"old": 3, "new": 1}
    assert (scrape.get("model_pairs_total"), scrape.get("model_conflicts_total")) == (2, 1)
    model.send({"id": 1, "outcome": 7})
    assert model.scrape().by("segment", "model_segment_mae") == {"old": 0, "new": 2}


def test_a_decision_overrides_the_threshold_and_leaves_the_score(rig):
    model = rig("binary", classes=["stay", "leave"], windows=[10])
    model.send({"outcome": "leave", "prediction": 0.3, "decision": "leave"}, {"outcome": "stay", "prediction": 0.4})
    assert (model.scrape().get("model_accuracy"), model.scrape().get("model_auc")) == (1, 0)


def test_raw_scores_have_their_own_threshold_and_no_log_loss(rig):
    model = rig("binary", scores="raw", threshold=-2, windows=[10])
    model.send_pairs([0, 1, 1, 0], [-7.5, -2, 40, 1])
    assert [model.scrape().get(f"model_{name}") for name in ("accuracy", "auc", "log_loss")] == [0.75, 0.75, None]

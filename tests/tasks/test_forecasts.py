"""The fields that travel with a forecast: their metrics, against utilsforecast, and their way out and in again."""

import numpy as np
import pandas as pd
import pytest
from utilsforecast import losses
from utilsforecast.data import generate_series

from monitor.errors import UserError
from monitor.windows.segments import natural_order
from tests.support.logs import breached, log, replayed
from tests.test_rows import assert_replays_the_same, rows

FIELDS = {"benchmark": "naive", "scale": "naive_mae"}
COSTS = "def lost(outcome, prediction, price, is_fresh):\n    return abs(outcome - prediction) * price * is_fresh\n"


def test_the_metrics_equal_those_of_utilsforecast(rig):
    random = np.random.default_rng(0)
    series = generate_series(5, min_length=70, max_length=70, equal_ends=True)
    series["y"] = np.where(random.random(len(series)) < 0.2, 0, series.y)
    series["naive"] = series.groupby("unique_id").y.shift(7)
    train, test = series.groupby("unique_id").head(42), series.groupby("unique_id").tail(28)
    test = test.assign(model=test.y + random.normal(0.3, 1, len(test)))
    scales = (train.y - train.naive).abs().groupby(train.unique_id).mean()
    events = test.assign(naive_mae=scales[test.unique_id].to_numpy()).drop(columns="ds")
    model = rig(fields=FIELDS | {"prediction": "model", "outcome": "y"}, segments=["unique_id"], windows=[1000])
    assert not model.send(*events.to_dict("records"))

    rmse = losses.rmse(test, ["model", "naive"])
    right = {
        "relative_mae": losses.rmae(test, ["model"], "naive").model,
        "relative_rmse": rmse.model / rmse.naive,
        "mase": losses.mase(test, ["model"], 7, train).model,
        # Its bias is p − y.
        "relative_bias": -losses.bias(test, ["model"]).model / test.groupby("unique_id").y.mean(),
    }
    scrape = model.scrape()
    for name, values in right.items():
        found = [scrape.get(f"model_segment_{name}", segment=str(number)) for number in range(5)]
        assert found == pytest.approx(values.tolist(), rel=1e-9), name
    assert scrape.get("model_mase") == pytest.approx(right["mase"].mean(), rel=1e-9)


def test_a_pair_without_a_benchmark_or_a_scale_is_left_out_of_those_metrics_alone(rig):
    model = rig(fields=FIELDS, windows=[10])
    assert not model.send({"prediction": 9, "outcome": 10, "naive": 6, "naive_mae": 2})
    assert not model.send({"prediction": 0, "outcome": 5}, {"prediction": 0, "outcome": 3, "naive_mae": 0})
    scrape = model.scrape()
    assert [scrape.get(f"model_{name}") for name in ("relative_mae", "mase", "mae")] == [0.25, 0.5, 3]
    assert scrape.get("model_excluded_samples", metric="mase") == 2


def test_the_fields_are_read_only_where_named_and_only_beside_a_prediction(rig):
    assert not rig().send({"prediction": 1, "outcome": 2, "benchmark": "MMLU", "scale": "large"})
    model = rig(fields=FIELDS)
    problems = model.send({"id": 1, "prediction": 1, "naive": "none yet"}, {"id": 2, "outcome": 1, "naive": "?"})
    assert [(row, one.field) for row, one in problems.items()] == [(0, "naive")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": ["mase"]}, "mase needs each series' scale"),
        ({"metrics": ["relative_mae"]}, "relative_mae needs a rival forecast"),
        ({"task": "binary", "fields": FIELDS}, "benchmark: applies only to regression"),
        ({"custom_metrics": {"x": {"river": "MAE", "fields": ["price"]}}}, "only a `function`"),
        ({"custom_metrics": {"x": {"function": "statistics.covariance", "fields": ["price"]}}}, "price"),
        ({"segments": ["a"], "alerts": [{"metric": "mae", "above": 1, "per_segment": "b"}]}, r"add \[b\] to"),
    ],
)
def test_a_mistake_in_the_config_is_named(rig, settings, message):
    with pytest.raises(UserError, match=message):
        rig(**settings)


def test_a_custom_metric_gets_its_fields_and_an_export_keeps_them_all(rig, tmp_path):
    (tmp_path / "shelf_costs.py").write_text(COSTS)
    lost = {"function": "shelf_costs.lost", "folder": str(tmp_path)}
    lost["fields"] = {"price": "item.price", "is_fresh": "fresh"}
    model = rig(fields=FIELDS, custom_metrics={"lost": lost}, windows=[10], segments=["fresh"])
    assert not model.send(
        {"id": 1, "prediction": 8, "naive": 5, "naive_mae": 2, "item": {"price": 3}, "fresh": True},
        {"id": 2, "prediction": 1, "naive": 3, "naive_mae": 4, "item": {"price": 7}, "fresh": False},
        {"id": 3, "prediction": 1, "fresh": True},
    )
    model.restart()
    assert not model.send(*({"id": id, "outcome": 10} for id in (1, 2, 3)))
    scrape = model.scrape()
    assert scrape.get("model_lost") == 3
    assert scrape.get("model_excluded_samples", metric="lost") == 1
    assert scrape.get("model_metric_failures_total") == 0
    assert [row["naive"] for row in rows(model)] == [5, 3, None]
    assert_replays_the_same(model, "fresh")


def test_per_segment_may_name_one_slicing(rig):
    high = {"metric": "mae", "above": 1, "min_samples": 1}
    alerts = [high | {"per_segment": chosen} for chosen in ("store", ["horizon", "store"], True)]
    model = rig(segments=["store", "horizon", ["store", "horizon"]], windows=[10], alerts=alerts)
    model.send({"prediction": 0, "outcome": 5, "store": "a", "horizon": 7})
    assert breached(model) == [
        ("ModelMaeHighLast10PerStore", "a"),
        ("ModelMaeHighLast10PerHorizonStore", "a,7"),
        *(("ModelMaeHighLast10PerSegment", segment) for segment in ("a", "7", "a,7")),
    ]


@pytest.mark.parametrize(
    "ordered",
    [
        ["-10", "-2", "0.25", "0.5", "2", "10", "1e+30", "__missing__"],
        ["v1.2", "v1.10", "v2", "v10"],
        ["2,-1", "2,7", "2,28", "10,1"],
        ["2027-01-02", "2027-01-10", "2027-02-01"],
        ["07", "7", "a", "²"],
    ],
)
def test_numbers_in_segments_go_by_size(ordered):
    assert sorted([*ordered[2:], *ordered[1::-1]], key=natural_order) == ordered


def test_replay_lists_numeric_segments_and_variants_by_size(tmp_path):
    made = pd.DataFrame(log(0.2)).rename_axis("id").reset_index()
    horizons = pd.concat(made.assign(horizon=horizon) for horizon in (1, 28, 7, 14))
    summary = replayed(tmp_path, {name: values.to_numpy() for name, values in horizons.items()}, variant="horizon")
    assert list(summary["segments"]["horizon"]) == ["1", "7", "14", "28"]
    assert list(dict.fromkeys(one["segment"] for one in summary["comparisons"])) == ["7", "14", "28"]

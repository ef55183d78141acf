"""With a benchmark, hard times are no fault, and a fault still is."""

import numpy as np
import pandas as pd
import pytest

from monitor.pipeline.evidence import Span
from monitor.pipeline.explaining import explanation_of
from tests.support.logs import breached, changed, during, incidents, log, post, replayed, rows_of
from tests.support.outside import shared_data
from tests.support.rig import DAY, START

BENCHMARK = {"fields": {"benchmark": "naive"}}


def forecasts(days=35, seed=0):
    """The benchmark's error is about twice the model's."""
    columns = log(days, seed=seed)
    return columns | {"naive": np.random.default_rng([seed, 1]).normal(columns["prediction"], 9)}


def shocked(columns, where):
    shock = np.random.default_rng(2).normal(15, 15, len(where))
    return changed(columns, where, outcome=columns["outcome"] + shock)


def scaled(columns, where):
    naive = columns["outcome"] + 3 * (columns["naive"] - columns["outcome"])
    prediction = columns["outcome"] + 3 * (columns["prediction"] - columns["outcome"])
    return changed(columns, where, naive=naive, prediction=prediction)


def broken(columns, where, factor=2):
    error = columns["prediction"] - columns["outcome"]
    return changed(columns, where, prediction=columns["outcome"] + factor * error)


def paged(folder, columns, **model):
    return replayed(folder, columns, every=10 * DAY, segments=["region"], **model)["incidents"]


@pytest.mark.parametrize("hard", [shocked, scaled])
@pytest.mark.parametrize("regions", [[0, 1, 2, 3], [2]])
def test_a_hard_week_pages_only_without_the_benchmark(tmp_path, hard, regions):
    columns = forecasts()
    columns = hard(columns, during(columns, 21, 28) & np.isin(columns["region"], regions))
    assert paged(tmp_path, columns)
    assert not paged(tmp_path, columns, **BENCHMARK)


def test_a_fault_is_paged_and_named_while_times_are_hard_elsewhere(tmp_path):
    columns = forecasts(26)
    columns = shocked(columns, during(columns, 21) & (columns["region"] == 2))
    columns = broken(columns, during(columns, 22) & (columns["region"] == 1), 3)
    (incident,) = paged(tmp_path, columns, **BENCHMARK)
    (cause,) = incident["causes"]
    assert cause["where"] == {"region": "1"}
    assert "while the benchmark has" in cause["text"]
    assert "times the benchmark's error" in incident["alerts"][0]["text"]


def test_explain_says_that_times_are_hard(rig):
    columns = forecasts(12)
    model = rig(**BENCHMARK, segments=["region"])
    post(model, shocked(columns, during(columns, 10)))
    assert not breached(model)
    assert explanation_of(model.model, Span(START + 10 * DAY), model.now).text.startswith("Times are hard")


def test_a_benchmark_may_be_named_later_and_be_missing_or_wild(rig):
    columns = forecasts(24)
    columns = changed(columns, np.arange(len(columns["naive"])) % 5 == 0, naive=np.nan)
    columns["naive"][2801] = 1e30
    columns = shocked(columns, during(columns, 18, 20))
    columns = broken(columns, during(columns, 23), 3)
    model = rig(segments=["region"])
    post(model, rows_of(columns, during(columns, 0, 10)))
    model.restart(**BENCHMARK)
    post(model, rows_of(columns, during(columns, 10, 23)))
    assert not [one["text"] for one in incidents(model)]
    model.restart()
    post(model, rows_of(columns, during(columns, 23)))
    assert ("ModelWorse", "") in breached(model)


def test_real_prices_page_less_against_a_naive_forecast_and_a_fault_still_does(tmp_path):
    """Nord Pool's prices through the spring of 2018. The naive forecast is the field's customary one."""
    prices = pd.read_csv(shared_data("prices/nord_pool.csv.gz"), index_col=0, parse_dates=True).reset_index(
        names="timestamp"
    )
    real = prices["Real price"]
    prices["naive"] = np.where(prices.timestamp.dt.day_of_week.isin([0, 5, 6]), real.shift(168), real.shift(24))
    prices = prices[prices.timestamp < "2018-08-01"].dropna()
    columns = {
        "timestamp": (prices.timestamp - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
        "prediction": prices["DNN Ensemble"].to_numpy(),
        "outcome": prices["Real price"].to_numpy(),
        "naive": prices.naive.to_numpy(),
    }
    faulty = broken(columns, (prices.timestamp >= "2018-07-15").to_numpy(), 3)
    alone, against_naive = (replayed(tmp_path, faulty, every=400 * DAY, **one)["incidents"] for one in ({}, BENCHMARK))
    assert len([one for one in alone if one["opened_at"] < "2018-07-15"]) >= 5
    assert "2018-07-15" < against_naive[-1]["opened_at"] < "2018-07-22"

"""Real data, posted as separate halves in shuffled order with some sent twice, gives the known figures."""

import random

import pytest

from tests.support.outside import shared_rows


def post_shuffled(daemon, task, pairs, **model):
    service = daemon({"m": {"task": task, "windows": [50_000, "1h"], **model}})
    events = [{"id": id, "prediction": prediction} for id, (_, prediction) in enumerate(pairs)]
    events += [{"id": str(id), "outcome": outcome} for id, (outcome, _) in enumerate(pairs)]
    shuffler = random.Random(1)
    events += shuffler.sample(events, 3000)
    shuffler.shuffle(events)
    rejected = 0
    for start in range(0, len(events), 4000):
        rejected += service.post(events[start : start + 4000])[1]["rejected"]
        if start % 16_000 == 0:
            service.scrape()
    return service.scrape(), rejected


def assert_figures(scrape, samples, **figures):
    for window in "last_50000", "1h":
        assert scrape.get("model_samples", window=window) == samples
        for name, right in figures.items():
            close = (
                pytest.approx(right, abs=1e-4) if (name, window) == ("auc", "1h") else pytest.approx(right, rel=1e-9)
            )
            assert scrape.get(f"model_{name}", window=window) == close, name


def test_prices(daemon):
    pairs = [(float(row["Real price"]), float(row["DNN Ensemble"])) for row in shared_rows("prices/nord_pool.csv.gz")]
    scrape, rejected = post_shuffled(daemon, "regression", pairs)
    assert (rejected, scrape.get("model_duplicates_total")) == (0, 3000)
    assert_figures(
        scrape,
        17_472,
        mae=1.6670355192007669,
        rmse=3.3331928060389995,
        mape=0.05376051161768693,
        r2=0.9032798606654507,
        mpe=-0.005501398064318128,
    )


def test_nfl_whose_ties_are_no_class(daemon):
    pairs = [(float(row["result1"]), float(row["elo_prob1"])) for row in shared_rows("nfl/nfl_games.csv.gz")]
    scrape, rejected = post_shuffled(daemon, "binary", pairs)
    assert scrape.get("model_pending_predictions") == 316
    assert scrape.get("model_rejected_events_total", reason="unknown_class") == rejected >= 316
    assert_figures(
        scrape,
        16_494,
        auc=0.7092858041301975,
        log_loss=0.6108828628980469,
        f1=0.7357885158756765,
        mcc=0.29634084862488747,
    )


def test_solar_whose_nights_are_left_out_of_mape(daemon):
    rows = [row for row in shared_rows("solar/elia_solar.csv.gz", delimiter=";") if row["RealTime"]]
    pairs = [(float(row["RealTime"]), float(row["DayAheadForecast"])) for row in rows]
    scrape, _ = post_shuffled(daemon, "regression", pairs)
    assert_figures(scrape, 34_936, mae=11.25743101671628, rmse=24.189125842279314, r2=0.9108595546598368)
    assert scrape.by("window", "model_excluded_samples", metric="mape") == {"last_50000": 17_253, "1h": 17_253}

"""docs/recipes/forecasting.md: a week that nobody foresaw, and later a fault."""

import numpy as np
import pandas as pd

from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, START

FAULT_DAY = 70
HARD_WEEK = range(42, 49)


def demand(days=76, stores=30):
    """The forecasts and the sales. From the fault on, forecasts are made without the day of the week."""
    random = np.random.default_rng(0)
    level = random.uniform(50, 200, stores)
    day = np.arange(-14, days)[:, None]
    usual = level * (1 + 0.4 * np.sin(2 * np.pi * day / 7))
    sales = usual * random.normal(1, 0.08, usual.shape)
    sales *= np.where(np.isin(day, HARD_WEEK), random.uniform(1, 2, usual.shape), 1)
    rows = pd.DataFrame({"day": day.repeat(stores), "store": np.tile(np.arange(stores), len(day))})
    rows = rows.assign(usual=usual.ravel(), outcome=sales.ravel(), level=level[rows.store])

    def forecasts(horizon):
        made = rows.assign(horizon=horizon, naive=rows.outcome.shift(max(horizon, 7) * stores)).query("day >= 0")
        middle = np.where(made.day - horizon >= FAULT_DAY, made.level, made.usual)
        middle *= random.normal(1, 0.02, len(made))
        quantiles = [f'{{"0.05": {0.87 * one}, "0.5": {one}, "0.95": {1.13 * one}}}' for one in middle]
        made = made.assign(timestamp=START + (made.day - horizon) * DAY, prediction=quantiles)
        return made.assign(naive_mae=0.09 * made.level).drop(columns=["usual", "outcome", "level"])

    sold = rows.query("day >= 0").assign(timestamp=lambda rows: START + (rows.day + 0.9) * DAY)
    return pd.concat(map(forecasts, (1, 7, 14))), sold[["store", "day", "timestamp", "outcome"]]


def test_a_hard_week_is_silent_and_a_fault_is_paged(tmp_path):
    summary = replay_recipe("forecasting", tmp_path, *demand(), every=7 * DAY)
    page = first_page(summary, START + FAULT_DAY * DAY)
    assert page["name"] == "ModelWorse"
    assert page["delay"] < 3 * DAY
    assert summary["incidents"][0]["causes"][0]["where"] == {"horizon": "1"}
    assert list(summary["segments"]["horizon"]) == ["1", "7", "14"]

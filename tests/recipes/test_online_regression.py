"""docs/recipes/online-regression.md: a release breaks the estimates of one region."""

import numpy as np

from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, HOUR, START

FAULT_AT = START + 14 * DAY


def trips(days=15, a_day=2000):
    """The predictions and the outcomes. From the fault on, the model takes the north's roads for 30% faster."""
    random = np.random.default_rng(0)
    size = days * a_day
    began = START + np.sort(random.uniform(0, days * DAY, size))
    region = random.choice(["north", "south", "east", "west"], size)
    distance = random.gamma(3, 2, size).round(2)
    usual = 120 + 100 * distance
    actual = usual * random.lognormal(0, 0.12, size)
    is_faulty = (began >= FAULT_AT) & (region == "north")
    predictions = {
        "trip_id": np.arange(size),
        "timestamp": began,
        "eta_s": usual * np.where(is_faulty, 0.7, 1),
        "region": region,
        "vehicle": random.choice(["car", "bike"], size),
        "distance_km": distance,
    }
    return predictions, {"trip_id": np.arange(size), "timestamp": began + actual, "actual_s": actual}


def test_a_fault_in_one_region_is_paged_and_named(tmp_path):
    summary = replay_recipe("online-regression", tmp_path, *trips())
    page = first_page(summary, FAULT_AT)
    assert (page["name"], page["segment"]) == ("ModelWorse", "north")
    assert page["delay"] < 2 * HOUR
    assert summary["incidents"][0]["causes"][0]["where"] == {"region": "north"}

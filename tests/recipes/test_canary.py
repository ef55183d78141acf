"""docs/recipes/canary.md: a version that is as good, and then one that is worse."""

import numpy as np

from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, HOUR, START

FAULT_AT = START + 2 * DAY


def requests(days=2.5, a_day=20_000):
    """A canary gets 5% of them: v2 at first, and then v3, whose errors are half as large again."""
    random = np.random.default_rng(0)
    size = int(days * a_day)
    times = START + np.sort(random.uniform(0, days * DAY, size))
    version = np.where(random.random(size) < 0.05, np.where(times < FAULT_AT, "v2", "v3"), "v1")
    outcome = random.gamma(6, 100, size)
    rush = 1 + 0.5 * np.sin(2 * np.pi * times / DAY)
    error = random.normal(0, 50, size) * rush * np.where(version == "v3", 1.5, 1)
    return {"timestamp": times, "version": version, "prediction": outcome + error, "outcome": outcome}


def test_a_worse_canary_is_paged_and_an_equal_one_is_not(tmp_path):
    summary = replay_recipe("canary", tmp_path, requests())
    page = first_page(summary, FAULT_AT)
    assert (page["name"], page["segment"]) == ("ModelCanaryWorse", "v3")
    assert page["delay"] < 6 * HOUR
    verdicts = {one["segment"]: one["verdict"] for one in summary["comparisons"] if one["metric"] == "mae"}
    assert verdicts["v3"] == "worse"
    assert verdicts["v2"] in ("equal", "too_early")

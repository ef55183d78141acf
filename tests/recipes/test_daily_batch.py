"""docs/recipes/daily-batch.md: one night the scores are joined to the wrong customers."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, HOUR, START

FAULT_AT = START + 14 * DAY


def runs(days=16, customers=3000):
    """A row for each customer and day, with the same ids every day."""
    random = np.random.default_rng(0)
    habit = random.normal(-1.5, 1.2, customers)
    plan = random.choice(["free", "plus", "family"], customers)
    for day in range(days):
        at = START + day * DAY
        chance = 1 / (1 + np.exp(-habit - random.normal(0, 0.4, customers)))
        run = {"customer_id": np.arange(customers), "timestamp": at, "plan": plan}
        run["days_since_order"] = random.geometric(chance)
        run["score"] = random.permutation(chance) if at >= FAULT_AT else chance
        yield pd.DataFrame(run | {"ordered": (random.random(customers) < chance) * 1})


def test_every_run_is_scored_and_a_broken_one_is_paged_with_its_outcomes(tmp_path):
    table = pd.concat(runs())
    outcomes = table[["customer_id", "ordered"]].assign(timestamp=table.timestamp + 22 * HOUR)
    summary = replay_recipe("daily-batch", tmp_path, table.drop(columns="ordered"), outcomes)
    assert summary["counts"] == {"predictions": len(table), "outcomes": len(table), "pairs": len(table)}
    assert abs(summary["metrics"]["all"]["auc"] - roc_auc_score(table.ordered, table.score)) < 1e-9
    page = first_page(summary, FAULT_AT)
    assert (page["name"], page["delay"]) == ("ModelWorse", 22 * HOUR)

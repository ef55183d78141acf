"""docs/recipes/backfill.md: two months of logs on the first day, and a fault that they or the first live day hold."""

import numpy as np
import pytest
import yaml

from tests.support.logs import breached, events_of, incidents, rows_of
from tests.support.outside import ROOT
from tests.support.rig import DAY, HOUR, MINUTE, START

MODEL = yaml.safe_load((ROOT / "configs/backfill.yaml").read_text())["models"]["churn"]


def offers(shuffled_from=np.inf, days=60, a_day=500):
    """The scores, which are too low, and the churns. From the fault on, each offer has the score of another."""
    random = np.random.default_rng(0)
    size = days * a_day
    made = START - days * DAY + np.arange(size) * DAY / a_day
    chance = random.beta(0.5, 1.5, size).clip(0.01, 0.99)
    score = np.where(made >= shuffled_from, random.permutation(chance), chance) ** 1.5
    scores = {"offer_id": np.arange(size), "timestamp": made, "score": score, "plan": random.choice(["a", "b"], size)}
    seen = made + random.uniform(0, 7 * DAY, size)
    churns = {"offer_id": np.arange(size), "timestamp": seen, "churned": np.ones(size, int)}
    return scores, rows_of(churns, (random.random(size) < chance) & (seen < START))


def backfilled(rig, *logs):
    monitor = rig(**MODEL)
    for log in logs:
        assert not monitor.send(*events_of(log))
        monitor.wait(MINUTE)
    return monitor


def test_a_healthy_backfill_is_judged_at_once_and_a_fault_on_the_first_day_pages(rig):
    monitor = backfilled(rig, *offers())
    monitor.wait(10 * MINUTE)
    scrape = monitor.scrape()
    assert not incidents(monitor) and monitor.model.report.findings.is_mature
    real = scrape.get("model_accuracy", window="30d")
    assert scrape.get("model_accuracy_estimated", window="30d") == pytest.approx(real, abs=0.03)
    for offer in range(20):
        monitor.now += HOUR / 20
        monitor.send({"offer_id": f"live-{offer}", "score": 0.5, "plan": "a"})
    assert ("ModelPredictionsBroken", "") in breached(monitor)


def test_a_fault_at_the_end_of_the_logs_pages_once_the_backfill_has_paused(rig):
    scores, churns = offers(shuffled_from=START - 12 * DAY)
    monitor = backfilled(rig, scores, rows_of(churns, slice(3000)), rows_of(churns, slice(3000, None)))
    assert not breached(monitor)
    monitor.wait(5 * MINUTE)
    assert ("ModelWorse", "") in breached(monitor)

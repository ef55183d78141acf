"""A fraud model's log: 1.5% of the payments are fraud, and a chargeback comes after 12 days on average."""

import numpy as np

from tests.support.logs import events_of, rows_of
from tests.support.rig import DAY, START

MODEL = {"settle": "30d", "max_delay": "90d", "default_outcome": 0, "fields": {"censored": "blocked"}}


def payments(days, per_day=4000, fault=(np.inf, np.inf), factor=3, start=START, seed=0, risk=-9.15, country=None):
    """The predictions and the chargebacks until the last day. Scores from 0.5 up are blocked.

    Between the days of the `fault`, `factor` times as much fraud passes, though the scores stay as they were. With a
    `country`, all the new fraud is there. `risk` is the mean logit of the scores.
    """
    random = np.random.default_rng(seed)
    size = days * per_day
    time = start + np.sort(random.uniform(0, days * DAY, size)).round(3)
    score = (1 / (1 + np.exp(-random.normal(risk, 3.8, size)))).clip(1e-6, 1 - 1e-6).round(6)
    predictions = {"id": np.arange(size), "timestamp": time, "prediction": score, "blocked": score >= 0.5}
    predictions["country"] = random.choice(["DE", "FR", "US", "BR"], size)

    is_target = predictions["country"] == country if country else np.ones(size, bool)
    is_faulty = (start + fault[0] * DAY <= time) & (time < start + fault[1] * DAY) & is_target
    unseen = (factor - 1) * score[score < 0.5].mean() / is_target.mean()
    is_fraud = random.random(size) < score + unseen * is_faulty
    seen_at = time + random.exponential(12 * DAY, size).round(3)
    chargebacks = {"id": predictions["id"], "timestamp": seen_at, "outcome": np.ones(size, int)}
    return predictions, rows_of(chargebacks, is_fraud & (score < 0.5) & (seen_at < start + days * DAY))


def in_time_order(*logs):
    return sorted((event for log in logs for event in events_of(log)), key=lambda event: event["timestamp"])

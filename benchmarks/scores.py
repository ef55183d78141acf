"""The default detection of `task: score` on simulated ratings: its delay and its false pages.

    python benchmarks/scores.py [fall steady] [--scale 0.2]

Every figure is seeded, and comes from the real detector.
"""

import numpy as np
from alerts import START, run_parts

from monitor.detect.detector import Detector
from monitor.store.detection import DetectorState
from monitor.tasks.score import Score, ScoreConfig

DAY = 86400
RATES = 100, 1000, 10_000  # ratings a day


def pages(rng, values, per_day, better="higher"):
    """The number of the rating at which each page came. Ratings come at random times."""
    times = START + np.cumsum(rng.exponential(DAY / per_day, len(values)))
    pairs = {"prediction": np.zeros(len(values)), "outcome": values * 1.0, "event": np.arange(len(values))}
    detector = Detector(Score(ScoreConfig(task="score", better=better)), DetectorState())
    detector.add_pairs(pairs | dict.fromkeys(["prediction_time", "outcome_time", "arrival"], times), lambda _: {})
    opened = [one.opened_at for one in detector.findings(times[-1]).breaches if one.alert == "ModelWorse"]
    return times.searchsorted(opened) + 1


def fall(scale):
    """Thumbs up fall from 85% to 75% after 10, 14 and 28 days: paged within 500 ratings, and the median ratings"""
    for per_day in RATES:
        figures = []
        for days in 10, 14, 28:
            delays = []
            for seed in range(round(100 * scale)):
                rng, healthy = np.random.default_rng(seed), days * per_day
                share = np.where(np.arange(healthy + 2000) < healthy, 0.85, 0.75)
                found = pages(rng, rng.random(len(share)) < share, per_day) - healthy
                delays.append(min(found[found > 0], default=np.inf))
            figures.append(f"{np.mean(np.array(delays) <= 500):5.0%} {np.median(delays):5,.0f}")
        print(f"  {per_day:6,} a day", *figures, flush=True)


def steady(scale):
    """False pages a year, in models of a quarter of a year each"""
    kinds = {
        "85% thumbs up": lambda rng, day: rng.random(len(day)) < 0.85,
        "the same, ± 2 points by day": lambda rng, day: rng.random(len(day)) < rng.normal(0.85, 0.02, 92)[day],
        "99% passed": lambda rng, day: rng.random(len(day)) < 0.99,
        "1 to 5 stars": lambda rng, day: 1 + rng.binomial(4, 0.8, len(day)),
        "lognormal latency": lambda rng, day: -rng.lognormal(0, 1, len(day)),
    }
    quarters = round(40 * scale)
    for name, draw in kinds.items():
        figures = []
        for per_day in RATES:
            rng, day = np.random.default_rng(per_day), np.arange(91 * per_day) // per_day
            count = sum(len(pages(rng, draw(rng, day), per_day)) for _ in range(quarters))
            figures.append(f"{4 * count / quarters:4.1f} at {per_day:,} a day")
        print(f"  {name:28}", ", ".join(figures), flush=True)


if __name__ == "__main__":
    run_parts(__doc__, fall, steady)

"""How soon young cohorts page on a rise in missed fraud, and how often they page without one.

    python benchmarks/cohorts.py [SEEDS]

It feeds the cohort detector alone: 4,000 payments a day, 1.5% of them fraud, and chargebacks after 12 days on average.
"""

import sys
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Rows, take
from monitor.config import ModelConfig
from monitor.config.values import DAY, HOUR
from monitor.detect.cohorts.detector import CohortDetector
from monitor.store.detection import CohortState
from monitor.tasks import task_of

START = 20_000 * DAY
HEALTHY_DAYS = 182
MODEL = ModelConfig.model_validate({"task": "binary", "settle": "30d", "max_delay": "90d", "default_outcome": 0})


@dataclass(frozen=True)
class World:
    name: str
    blocks: bool = True
    missed: float = 1.0  # times the usual 37 frauds a day that pass
    delays: str = "exponential"
    weekly_swing: float = 0.0  # of the traffic
    file_every: int = 0  # days between two files of chargebacks, which then have no time of their own
    cluster: float = 1.0  # the mean number of chargebacks for one stolen card
    daily_spread: float = 0.0  # of the logarithm of the fraud rate


WORLDS = [
    World("Exponential delays"),
    World("Without blocking", blocks=False),
    World("A third as much missed fraud", missed=1 / 3),
    World("Gamma(3) delays", delays="gamma"),
    World("Lognormal(0.6) delays", delays="lognormal"),
    World("Traffic ±40% over the week", weekly_swing=0.4),
    World("A daily file", file_every=1),
    World("A weekly file", file_every=7),
    World("Cards used twice on average, and a rate that swings by 20% a day", cluster=2, daily_spread=0.2),
]


def delays(world: World, random: np.random.Generator, size: int) -> Floats:
    if world.delays == "lognormal":
        return random.lognormal(np.log(12) - 0.18, 0.6, size) * DAY
    shape = 3 if world.delays == "gamma" else 1
    return random.gamma(shape, 12 / shape, size) * DAY


def payments(world: World, seed: int, days: int, onset: float, factor: float) -> tuple[Rows, Rows]:
    """The predictions, and their pairs with a chargeback. Calibrated scores catch about 40% of the fraud."""
    random = np.random.default_rng(seed)
    sizes = random.poisson(4000 * (1 + world.weekly_swing * np.sin(np.arange(days) * 2 * np.pi / 7)))
    day = np.arange(days).repeat(sizes)
    time = START + np.sort(day + random.random(len(day))) * DAY
    score = 1 / (1 + np.exp(-random.normal(-9.15, 3.8, len(day))))
    score = np.where(score < 0.5, score * world.missed, score)
    predictions = {"prediction": score, "prediction_time": time, "arrival": time}
    predictions["censored"] = (score >= 0.5) * float(world.blocks)

    chance = score * random.lognormal(0, world.daily_spread, days)[day] / world.cluster
    is_passed = score < 0.5
    unseen = (factor - 1) * chance[is_passed].mean() * (time >= onset) * is_passed
    frauds = np.flatnonzero(random.random(len(day)) < chance + unseen)
    seen = time[frauds] + delays(world, random, len(frauds))
    if world.file_every:
        seen = np.ceil((seen - 6 * HOUR) / (world.file_every * DAY)) * world.file_every * DAY + 6 * HOUR
    pairs = take(predictions, frauds) | {"outcome": np.ones(len(frauds)), "outcome_time": seen, "arrival": seen}
    return predictions, take(pairs, np.arange(len(frauds)).repeat(random.geometric(1 / world.cluster, len(frauds))))


def openings(world: World, seed: int, days: int, onset: float = np.inf, factor: float = 1.0) -> list[float]:
    detector = CohortDetector(task_of(MODEL), np.zeros(1), CohortState())
    detector.add(*payments(world, seed, days, onset, factor))
    detector.judge(START + days * DAY)
    return [breach.opened_at for breach in detector.breaches.entries]


def days_until_paged(world: World, seed: int, factor: float) -> float:
    onset = START + (45 + np.random.default_rng(seed).random() * 7) * DAY
    later = [one for one in openings(world, seed, 82, onset, factor) if one > onset]
    return (min(later, default=np.inf) - onset) / DAY


def main(seeds: int) -> None:
    print(f"| Traffic | False pages in {seeds} half-years | × 3: in 7 days | Median days | Most | × 1.5: median days |")
    print("|---" * 6 + "|")
    for world in WORLDS:
        false_pages = sum(len(openings(world, seed, HEALTHY_DAYS)) for seed in range(seeds))
        tripled = np.array([days_until_paged(world, seed, 3) for seed in range(seeds)])
        by_half = np.median([days_until_paged(world, seed, 1.5) for seed in range(seeds // 4)])
        figures = [
            f"{np.mean(tripled <= 7):.0%}",
            f"{np.median(tripled):.1f}",
            f"{tripled.max():.1f}",
            f"{by_half:.0f}",
        ]
        print("|", " | ".join([world.name, str(false_pages), *figures]).replace("inf", "over 30"), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)

"""The default detection on simulated traffic: its false pages, its delay, and its cost.

    python benchmarks/detection.py [steady mild gross cycle cost] [--scale 0.2]

Every figure but the cost is seeded. All come from the real pipeline.
"""

from functools import partial

import ingest
import numpy as np
import traffic
from alerts import ERRORS, START, binary, regression, run_parts, watch
from harness import MONITOR

DAY = 86400


def openings(outcome, prediction, per_day=1000, task="regression"):
    """The number of the pair at which each incident opened."""
    gap = DAY / per_day
    with watch(task=task, windows=[100]) as one:
        one.now = START + gap * len(outcome)
        report = one.report(outcome, prediction, timestamp=START + gap * np.arange(len(outcome)))
    return np.array([round((incident.opened_at - START) / gap) for incident in report.incidents])


def steady(scale):
    """Pages on steady noise, in models of 100 days with 1,000 pairs a day"""
    rng, models = np.random.default_rng(0), max(1, round(30 * scale))
    cases = {name: ("regression", partial(regression, errors, 1)) for name, errors in ERRORS.items()}
    cases["AUC 0.85, 5% positives"] = "binary", partial(binary, 0.85)
    for name, (task, draw) in cases.items():
        pages = sum(len(openings(*draw(rng, 100_000), task=task)) for _ in range(models))
        print(f"  {name:24} {pages} in {models / 10:g}M pairs", flush=True)


def delays(errors, factor, days, runs):
    """For each run, the pairs from the fault to its page; infinite if 10,000 did not suffice."""
    rng, healthy = np.random.default_rng(0), 1000 * days
    factors = np.where(np.arange(healthy + 10_000) < healthy, 1, factor)
    found = [openings(*regression(errors, factors, rng, len(factors))) - healthy + 1 for _ in range(runs)]
    return np.array([min(pairs[pairs > 0], default=np.inf) for pairs in found])


def mild(scale):
    """Errors × 1.2 after 10, 14 and 28 healthy days: the share paged within 10,000 pairs, and the median pairs"""
    for name, errors in ERRORS.items():
        found = [delays(errors, 1.2, days, round(50 * scale)) for days in (10, 14, 28)]
        print(f"  {name:14}", *(f"{np.isfinite(one).mean():5.0%} {np.median(one):6,.0f}" for one in found), flush=True)


def gross(scale):
    """Errors × 2, × 4 and × 10 after 14 healthy days: the median pairs until the page"""
    for name, errors in ERRORS.items():
        found = [delays(errors, factor, 14, round(20 * scale)) for factor in (2, 4, 10)]
        print(f"  {name:14}", *(f"{np.median(one):6,.0f}" for one in found), flush=True)


def cycle(scale):
    """Pages in a month whose volume and error follow the time of day"""
    shapes = {
        "errors peak with volume": lambda wave, hour: 1 + 0.5 * wave,
        "errors peak at night": lambda wave, hour: 1 - 0.5 * wave,
        "errors double in a rush hour": lambda wave, hour: 1.0 + ((hour >= 7) & (hour < 10)),
    }
    for task in "regression", "binary":
        for daily in 2000, 20_000, 200_000:
            for name, shape in shapes.items():
                rng = np.random.default_rng(0)
                with watch(task=task, windows=[100]) as one:
                    for _ in range(round(30 * scale)):
                        hour = np.sort(rng.uniform(0, 24, round(1.8 * daily)))
                        hour = hour[1.8 * rng.random(len(hour)) < 1 + 0.8 * np.sin(2 * np.pi * hour / 24)]
                        wave = np.sin(2 * np.pi * hour / 24)
                        one.now += DAY
                        pairs = cyclic_pairs(task, rng, wave, shape(wave, hour))
                        report = one.report(*pairs, timestamp=one.now - DAY + hour * 3600)
                print(f"  {task:10} {daily:7,} a day, {name:30} {len(report.incidents)}", flush=True)


def cyclic_pairs(task, rng, wave, size):
    if task == "regression":
        prediction = rng.lognormal(4 + 0.2 * wave, 0.5)
        return prediction * rng.lognormal(0, 0.15 * size), prediction
    prediction = 1 / (1 + np.exp(1 - rng.normal(0, 2 / size)))
    return (rng.random(len(size)) < prediction).astype(float), prediction


def cost(scale):
    """Events per CPU-second over HTTP, with the default alerts as a share of that with none; 10 segments"""
    for task in traffic.METRICS:
        load = list(traffic.bodies(task, 500_000, 1000, 10, lag=100_000)), 1_000_000, 8
        models = ingest.model(task, "1h")
        without = {"m": models["m"] | {"alerts": []}}
        runs = [[ingest.rate(MONITOR, one, *load)[0] for one in (models, without)] for _ in range(round(9 * scale))]
        print(f"  {task:10} {np.median([default / none for default, none in runs]):.0%}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, steady, mild, gross, cycle, cost)

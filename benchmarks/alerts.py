"""How often alerts on windows cry wolf, and how often they catch a change, beside the rule "mean ± 3 SD of ten chunks".

    python benchmarks/alerts.py [quiet power drift coverage] [--scale 0.2]

Every figure is seeded, and comes from the real pipeline in this process.
"""

import argparse
import os
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm, rankdata

from monitor.alerts.judge import judge
from monitor.config import ModelConfig
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import plan_model

START, HOUR = 1_800_000_000.0, 3600

# Each has a variance of 1.
ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Student-t(3)": lambda rng, n: rng.standard_t(3, n) / 3**0.5,
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - np.e**0.5) / (np.e * (np.e - 1)) ** 0.5,
    "AR(1), 0.9": lambda rng, n: lfilter([0.19**0.5], [1, -0.9], rng.normal(size=n + 100))[100:],
}


class Watch:
    def __init__(self, folder, settings):
        self.now = START
        self.pipeline = Pipeline(folder, [plan_model("m", ModelConfig(**settings))], lambda: self.now, durable=False)
        self.model = self.pipeline.models["m"]

    def report(self, outcome, prediction, **fields):
        records = {"outcome": outcome, "prediction": prediction, **fields}
        self.model.accept([self.model.plan.decoder.decode(records, len(outcome), self.now)], self.now)
        self.model.stream.expire(self.now)
        self.pipeline.refresh()
        return self.model.report

    def fires(self, outcome, prediction):
        """By the first alert, judged afresh: a breach that stands from the window before does not count."""
        report = self.report(outcome, prediction)
        return judge(report.plan.alerts[:1], report.aggregates, report.findings, set())[0].breached


@contextmanager
def watch(**settings):
    with tempfile.TemporaryDirectory() as folder:
        one = Watch(Path(folder), settings)
        yield one
        one.pipeline.close()


def regression(errors, factor, rng, n):
    return 100 + factor * errors(rng, n), np.full(n, 100.0)


def binary(area, rng, n, positives=0.05):
    """Calibrated scores with this AUC."""
    outcome, gap = (rng.random(n) < positives).astype(float), 2**0.5 * norm.ppf(area)
    log_odds = gap * (rng.normal(size=n) + gap * outcome) - gap**2 / 2 + np.log(positives / (1 - positives))
    return outcome, 1 / (1 + np.exp(-log_odds))


def rmse(outcome, prediction):
    return np.sqrt(np.mean((outcome - prediction) ** 2))


def auc(outcome, score):
    positives = outcome.sum()
    return (rankdata(score) @ outcome - positives * (positives + 1) / 2) / positives / (len(outcome) - positives)


def rates(name, metric, usual, later, baselines, windows, size=1000, baseline=10_000, margin="5%"):
    """The 3-SD rule takes its chunks from the same baseline: ten, or as many of the window's size as fit."""
    rng, ours, theirs = np.random.default_rng(0), [], []
    settings = {"task": "binary" if metric is auc else "regression", "metrics": [metric.__name__], "windows": [size]}
    settings["alerts"] = [{"metric": metric.__name__, "worse_by": margin}]
    for _ in range(max(1, round(baselines))):
        with watch(**settings, baseline={"first": baseline}) as one:
            one.report(*(first := usual(rng, baseline)))
            chunks = [metric(*chunk) for chunk in zip(*(np.split(half, 10) for half in first), strict=True)]
            for _ in range(windows):
                ours.append(one.fires(*(window := later(rng, size))))
                theirs.append(abs(metric(*window) - np.mean(chunks)) > 3 * np.std(chunks))
    print(f"  {name:52} ours {np.mean(ours):7.2%}   3 SD {np.mean(theirs):7.2%}   of {len(ours):,} windows", flush=True)


def quiet(scale):
    """False alarms on steady data"""
    for name, errors in ERRORS.items():
        steady = partial(regression, errors, 1)
        rates(f"RMSE, {name}", rmse, steady, steady, 100 * scale, 50)
    rates("AUC 0.85, 5% positives", auc, partial(binary, 0.85), partial(binary, 0.85), 100 * scale, 50)
    steady = partial(binary, 0.85)
    rates("the same, with a margin of 1%", auc, steady, steady, 100 * scale, 50, margin="1%")


def power(scale):
    """Real changes caught"""
    for factor in 1.2, 2:
        for name, errors in ERRORS.items():
            cases = (partial(regression, errors, one) for one in (1, factor))
            rates(f"RMSE × {factor}, {name}", rmse, *cases, 100 * scale, 10)
    good, bad = partial(binary, 0.85), partial(binary, 0.80)
    rates("AUC 0.85 to 0.80", auc, good, bad, 100 * scale, 10)
    rates("the same, with a margin of 1%", auc, good, bad, 100 * scale, 10, margin="1%")
    rates("the same, in windows of 20,000 (baseline 50,000)", auc, good, bad, 100 * scale, 5, 20_000, 50_000, "1%")


def drift(scale):
    """MPE drift with 20% noise: false detections, and pairs until a 5-point shift is detected and until it alerts"""
    settings = {"task": "regression", "metrics": ["mpe"], "windows": [100], "alerts": [{"metric": "drift"}]}
    for name, errors in ERRORS.items():
        rng, millions = np.random.default_rng(0), max(1, round(20 * scale))

        def pairs(n, shift=0.0, errors=errors, rng=rng):
            outcome = rng.lognormal(4, 0.5, n)
            return outcome, outcome * (1 - shift - 0.2 * errors(rng, n))

        with watch(**settings) as one:
            false = [one.report(*pairs(200_000)) for _ in range(5 * millions)][-1].change.count
        delays = []
        for run in range(max(2, round(60 * scale))):
            with watch(**settings, baseline={"first": 10_000}) as one:
                before, later = (
                    one.report(*pairs(rng.integers(10_000, 30_000))).change.count,
                    pairs(6000, 0.05 * (-1) ** run),
                )
                seen = [np.inf, np.inf]
                for end in range(100, 6001, 100):
                    report = one.report(*(half[end - 100 : end] for half in later))
                    now = report.change.count > before, report.verdicts[0].breached
                    seen = [min(first, end) if flag else first for first, flag in zip(seen, now, strict=True)]
                    if all(now):
                        break
                delays.append(seen)
        detected, alerted = (
            f"{np.median(one):5.0f} (in 2,000: {np.mean(one <= 2000):4.0%})" for one in np.array(delays).T
        )
        print(f"  {name:14} {false} in {millions}M pairs   detected {detected}   alert {alerted}", flush=True)


def coverage(scale):
    """How often the 95% interval holds the truth, in the last 1,000 pairs and in an hour of 3,000"""
    cases = {
        "regression": (lambda rng, n: (y := rng.uniform(50, 150, n), y + 10 * rng.normal(size=n))),
        "binary": partial(binary, 0.85, positives=0.2),
    }
    for task, draw in cases.items():
        rng, held = np.random.default_rng(0), {}
        with watch(task=task, windows=[1_000_000], alerts=[]) as one:
            whole = one.report(*draw(rng, 1_000_000))
            truth = {
                found.configured: found.value[0]
                for found in whole.measured
                if whole.plan.has_interval(found.configured)
            }
        with watch(task=task, windows=[1000, "1h"], alerts=[]) as one:
            for run in range(round(1000 * scale)):
                one.now += 2 * HOUR
                # In a burst, or spread over the hour.
                report = one.report(*draw(rng, 3000), timestamp=one.now - np.linspace(3000 * (run % 2), 0, 3000))
                for found in (found for found in report.measured if found.configured in truth):
                    lower, upper = report.interval(found)
                    held.setdefault(found.configured.key, {}).setdefault(found.window, []).append(
                        lower <= truth[found.configured] <= upper
                    )
        for name, windows in held.items():
            print(f"  {name:10}", *(f"{window} {np.mean(hits):6.1%}  " for window, hits in windows.items()), flush=True)


def run_parts(description, *functions):
    """The command line of a benchmark whose parts each take a `scale`."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full number of runs")
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(parts[name].__doc__)
        parts[name](arguments.scale)


if __name__ == "__main__":
    run_parts(__doc__, quiet, power, drift, coverage)

"""The error rate and the power of comparisons and of the canary's page, on simulated pairs.

python benchmarks/comparisons.py [RUNS]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Rows, concat, length, take
from monitor.config import ModelConfig
from monitor.config.values import DAY, HOUR, MINUTE
from monitor.decode.batch import segment_hash
from monitor.detect.comparison.detector import ComparisonDetector
from monitor.detect.comparison.verdicts import comparisons
from monitor.store.detection import ComparisonState
from monitor.tasks import Task, checked_task

DAYS = 16
PER_DAY = 5000
NAMES = {segment_hash(name): name for name in ("v1", "v2")}
V1, V2 = NAMES

Random = np.random.Generator


class Case(NamedTuple):
    name: str
    task: str
    draw: Callable[[Random, Floats, Floats], Rows]  # given the times and how much worse each pair is
    share: Callable[[Floats], Floats | float] = lambda _: 0.05  # the canary's, at each time
    by_id: bool = False


def rush(times: Floats) -> Floats:
    return np.exp(-((times / HOUR % 24 - 8) ** 2) / 4)


def regression(noise: Callable[[Random, Floats], Floats]) -> Callable[[Random, Floats, Floats], Rows]:
    def draw(random: Random, times: Floats, factor: Floats) -> Rows:
        return {"prediction": 100 + factor * noise(random, times), "outcome": np.full(len(times), 100.0)}

    return draw


def binary(offset: float) -> Callable[[Random, Floats, Floats], Rows]:
    def draw(random: Random, times: Floats, factor: Floats) -> Rows:
        truth = np.random.default_rng(int(times[0] * 1e6))  # the same for both variants
        logit = truth.normal(offset, 1.5, len(times))
        outcome = truth.random(len(times)) < 1 / (1 + np.exp(-logit))
        seen = logit + random.normal(0, 0.5 + 2 * (factor - 1))
        return {"prediction": 1 / (1 + np.exp(-seen)), "outcome": outcome.astype(float)}

    return draw


def slow_outcomes(random: Random, times: Floats, factor: Floats) -> Rows:
    """Trips: the longer one takes, the later its outcome and the larger its error."""
    took = random.lognormal(np.log(20 * MINUTE), 0.8, len(times))
    guess = took * (1 + factor * random.normal(0, 0.2, len(times)))
    return {"prediction": guess, "outcome": took, "time": times + took}


def drifting(random: Random, times: Floats) -> Floats:
    """Each side has hours that suit it and hours that do not."""
    hours = (times // HOUR).astype(int)
    return random.normal(size=len(times)) * random.lognormal(0, 0.03, hours.max() + 1)[hours]


normal = regression(lambda random, times: random.normal(size=len(times)))
cyclic = regression(lambda random, times: random.normal(size=len(times)) * (1 + 2 * rush(times)))
heavy = regression(lambda random, times: random.standard_t(3, len(times)))

CASES = [
    Case("Normal errors", "regression", normal),
    Case("t(3) errors", "regression", heavy),
    Case("Lognormal errors", "regression", regression(lambda random, times: random.lognormal(0, 1, len(times)))),
    Case("Rush hours, in which alone the canary runs", "regression", cyclic, lambda at: 0.3 * (rush(at) > 0.5)),
    Case("Rush hours, with a ramp from 1% to 90%", "regression", cyclic, lambda at: 0.01 * 90 ** (at / DAY / DAYS)),
    Case("Large errors have slow outcomes", "regression", slow_outcomes),
    Case("Binary, 25% positive", "binary", binary(-1.5)),
    Case("Binary, 1% positive, half of the traffic", "binary", binary(-5.7), lambda _: 0.5),
    Case("Variants, t(3) errors", "regression", heavy, by_id=True),
    Case("Variants, errors in runs", "regression", regression(drifting), by_id=True),
    Case("Variants, binary, 1% positive", "binary", binary(-5.7), by_id=True),
]


def simulate(case: Case, random: Random, factor: float, days: int = DAYS) -> tuple[Task, Rows]:
    times = np.sort(random.uniform(0, days * DAY, days * PER_DAY))
    ids = np.arange(len(times))

    def pairs(is_new: Floats) -> Rows:
        rows = {"time": times, "prediction_time": times, "id_high": ids, "segment:version": np.where(is_new, V2, V1)}
        return rows | case.draw(random, times, np.where(is_new, factor, 1))

    if case.by_id:
        rows = concat([pairs(np.zeros(len(times))), pairs(np.ones(len(times)))])
    else:
        rows = pairs(random.random(len(times)) < case.share(times))
    rows = take(rows, np.argsort(rows["time"], kind="stable")) | {"event": np.arange(length(rows))}
    model = {"task": case.task, "baseline": {"segment": {"version": "v1"}}}
    model |= {"variant": "version"} if case.by_id else {"segments": ["version"]}
    return checked_task(ModelConfig.model_validate(model)), rows


def watch(task: Task, rows: Rows) -> tuple[ComparisonDetector, dict[str, list]]:
    """Looks whenever the pairs have grown by 5%. Gives each metric's comparison at each look."""
    detector = ComparisonDetector(task, ComparisonState())
    looks: dict[str, list] = {}
    at = 0
    while at < length(rows):
        end = at + max(32, at // 20)
        detector.add(take(rows, slice(at, end)), lambda _: NAMES)
        for one in comparisons(task, detector.read()):
            looks.setdefault(one.configured.key, []).append(one)
        at = end
    return detector, looks


def median(counts: list[float]) -> str:
    middle = np.sort(counts)[len(counts) // 2]
    return f"{float(f'{middle:.2g}'):,.0f}" if np.isfinite(middle) else "not yet"


def pairs_until_page(task: Task, rows: Rows) -> float:
    detector = ComparisonDetector(task, ComparisonState())
    for at in range(0, length(rows), 20_000):
        detector.add(take(rows, slice(at, at + 20_000)), lambda _: NAMES)
        for breach in detector.breaches.entries:
            return float(np.count_nonzero(rows["segment:version"][rows["time"] <= breach.opened_at] == V2))
    return np.inf


def pairs_until_worse(task: Task, rows: Rows) -> float:
    _, looks = watch(task, rows)
    return min((one.samples for ones in looks.values() for one in ones if one.verdict == "worse"), default=np.inf)


def main(runs: int) -> None:
    print(
        "| Case | Intervals that ever missed | False pages | Matches until `worse`, × 1.2 | Page, × 1.2 | × 1.5 | × 3 |"
    )
    print("|---|---|---|---|---|---|---|")
    for number, case in enumerate(CASES):
        random = np.random.default_rng(number)
        missed, pages = [], 0
        for _ in range(runs):
            detector, looks = watch(*simulate(case, random, 1))
            missed += [any(one.lower > 0 or one.upper < 0 for one in ones) for ones in looks.values()]
            pages += len(detector.breaches.entries)
        cells = [case.name, f"{np.mean(missed):.1%}", f"{pages} in {runs}"]
        cells.append(median([pairs_until_worse(*simulate(case, random, 1.2)) for _ in range(5)]))
        for factor in 1.2, 1.5, 3:
            cells.append(median([pairs_until_page(*simulate(case, random, factor)) for _ in range(11)]))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)

"""How often the first cause is the planted one, and how often one is named where none was planted.

python benchmarks/causes.py [SEED [RUNS]]

Each run takes 38 days of a log, and changes the last 3. The flights are real, with their storms; they come from
../shared/data, and are left out if that is missing.
"""

import csv
import gzip
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monitor.causes.evidence import CauseEvidence, Side, Sides
from monitor.causes.explanation import explain
from monitor.columns import Floats, Mask, Rows, length, take
from monitor.config import ModelConfig
from monitor.config.values import DAY
from monitor.decode.events import Decoder
from monitor.store.causes import Cause, Where
from monitor.tasks import checked_task

FLIGHTS = Path(__file__).parents[2] / "shared/data/flights/flights.csv.gz"

Random = np.random.Generator
Judge = Callable[[list[Cause]], bool]
Planted = tuple[Rows, Judge]


class Log(NamedTuple):
    name: str
    task: str
    segments: list[str]
    features: list[str]
    rows: Rows  # with `t`, `prediction` and `outcome`


def flights() -> Iterator[Log]:
    with gzip.open(FLIGHTS, "rt") as file:
        header, *lines = csv.reader(file)
    texts = dict(zip(header, np.array(lines).T, strict=True))
    numeric = ["distance", "dep_delay", "visib", "precip"]
    rows = {name: texts[name] for name in ("carrier", "origin", "dest")}
    rows |= {name: np.where(texts[name] == "", "nan", texts[name]).astype(float) for name in numeric}
    rows["t"] = np.char.rstrip(texts["timestamp"], "Z").astype("datetime64[s]").astype(float)
    for task, prediction, outcome in ("regression", "delay_forecast", "arr_delay"), ("binary", "late_score", "late"):
        own = {"prediction": texts[prediction].astype(float), "outcome": texts[outcome].astype(float)}
        yield Log(f"flights, {task}", task, ["carrier", "origin"], ["dest", *numeric], rows | own)


def simulated(random: Random, task: str, per_day: int, is_rare: bool = False) -> Log:
    """Errors differ by region, size and hour, and one feature follows the calendar."""
    size = 45 * per_day
    t = np.sort(random.uniform(0, 45 * DAY, size))
    region = random.choice(6, size, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.05])
    rows = {
        "t": t,
        "region": np.char.add("r", region.astype(str)),
        "device": random.choice(["ios", "android", "web"], size),
        "shop": np.char.add("s", (random.zipf(1.3, size) % 300).astype(str)),
        "size": random.lognormal(3 + 0.1 * region, 0.8),
        "age": random.integers(18, 80, size).astype(float),
        "hour": t // 3600 % 24,
        "weekday": t // DAY % 7,
    }
    hardness = np.array([1, 1, 1.3, 3, 0.7, 1])[region] * (rows["size"] / 20) ** 0.4 * (1 + rows["hour"] / 48)
    if task == "binary":
        logit = random.normal(-6 + np.log(hardness), 1) if is_rare else random.normal(-1, 5 / hardness)
        prediction = 1 / (1 + np.exp(-logit))
        outcome = (random.random(size) < prediction).astype(float)
    else:
        prediction = random.normal(100, 20, size)
        outcome = prediction + 5 * hardness * random.standard_t(4, size)
    rows |= {"prediction": prediction, "outcome": outcome}
    features = ["shop", "size", "age", "hour", "weekday"]
    return Log(
        f"simulated, {'rare positives' if is_rare else task}, {per_day:,} a day",
        task,
        ["region", "device"],
        features,
        rows,
    )


def members(rows: Rows, where: Where) -> Mask:
    inside = np.ones(length(rows), bool)
    for field, value in where.items():
        if isinstance(value, dict):
            inside &= (rows[field] >= value.get("from", -np.inf)) & (rows[field] < value.get("to", np.inf))
        else:
            inside &= np.isin(rows[field].astype(str), value)
    return inside


def some_slice(log: Log, now: Rows, random: Random, conditions: int, fields: list[str] | None = None) -> Mask:
    """One that holds from 4% to 35% of the rows."""
    while True:
        inside = np.ones(length(now), bool)
        for field in random.choice(fields or log.segments + log.features, conditions, replace=False):
            value = random.choice(now[field])
            if now[field].dtype.kind == "U":
                inside &= now[field] == value
            else:
                inside &= now[field] >= value if random.random() < 0.5 else now[field] < value
        if 0.04 <= inside.mean() <= 0.35:
            return inside


def worsened(log: Log, now: Rows, inside: Mask) -> Rows:
    """Errors are doubled, and a classifier's scores are reversed."""
    prediction, outcome = now["prediction"], now["outcome"]
    broken = 1 - prediction if log.task == "binary" else outcome + 2 * (prediction - outcome)
    return now | {"prediction": np.where(inside, broken, prediction)}


def names(now: Rows, inside: Mask, kind: str) -> Judge:
    """Right if the rows of the first cause overlap the planted ones by 0.6 (Jaccard)."""

    def judge(causes: list[Cause]) -> bool:
        if not causes or causes[0].kind != kind:
            return False
        named = members(now, causes[0].where)
        return bool((named & inside).sum() >= 0.6 * (named | inside).sum())

    return judge


def one_condition(log: Log, now: Rows, random: Random, conditions: int = 1) -> Planted:
    inside = some_slice(log, now, random, conditions)
    return worsened(log, now, inside), names(now, inside, "worse")


def two_conditions(log: Log, now: Rows, random: Random) -> Planted:
    return one_condition(log, now, random, 2)


def harder_mix(log: Log, now: Rows, random: Random) -> Planted:
    """Four in five of the rows go, except in the hardest of some slices."""
    task = checked_task(ModelConfig.model_validate({"task": log.task}))
    loss = task.loss({name: log.rows[name] for name in ("prediction", "outcome")})
    # The slice is drawn on the whole log, so that it is hard as a rule and not by chance.
    hardest = max((some_slice(log, log.rows, random, 1) for _ in range(30)), key=lambda inside: loss[inside].mean())
    inside = hardest[np.searchsorted(log.rows["t"], now["t"][0]) :][: length(now)]
    stays = inside | (random.random(length(now)) < 0.2)
    now = take(now, stays)
    return now, names(now, inside[stays], "mix")


def broken_input(log: Log, now: Rows, random: Random) -> Planted:
    """A feature is missing, 0 or rescaled, in all rows or in one segment, and those rows do worse."""
    varied = [name for name in log.features if now[name].dtype.kind == "f" and len(set(now[name])) > 25]
    feature = random.choice(varied)
    inside = some_slice(log, now, random, 1, log.segments) if random.random() < 0.5 else np.ones(length(now), bool)
    factor = random.choice([np.nan, 0, random.choice([0.01, 1 / 7, 2.2, 60])])
    now = worsened(log, now, inside) | {feature: np.where(inside, now[feature] * factor, now[feature])}
    return now, lambda causes: bool(causes) and causes[0].feature == feature


def all_alike(log: Log, now: Rows, random: Random) -> Planted:
    return worsened(log, now, np.ones(length(now), bool)), lambda causes: not causes


def untouched(log: Log, now: Rows, random: Random) -> Planted:
    return now, lambda causes: not causes


FAULTS = [one_condition, two_conditions, harder_mix, broken_input, all_alike, untouched]


def causes_of(log: Log, before: Rows, now: Rows) -> list[Cause]:
    task = checked_task(
        ModelConfig.model_validate({"task": log.task, "segments": log.segments, "features": log.features})
    )
    texts: dict[int, str] = {}

    def decoded(rows: Rows) -> Side:
        rows = take(rows, np.argsort(rows["t"], kind="stable"))
        records: dict[str, Any] = {name: one.tolist() if one.dtype.kind == "U" else one for name, one in rows.items()}
        batch = Decoder(task).decode(records, length(rows), 0.0)
        texts.update(batch.texts.segments)
        return Side(batch.rows | {"time": rows["t"]})

    sides = Sides(decoded(before), decoded(now))
    return explain(task, CauseEvidence(now["t"].min(), sides, sides, lambda _: texts)).causes


def trial(log: Log, fault: Callable[[Log, Rows, Random], Planted], random: Random) -> tuple[bool, list[Cause]]:
    t: Floats = log.rows["t"]
    onset = random.uniform(t[0] + 35 * DAY, max(t[-1] - 3 * DAY, t[0] + 35 * DAY))
    is_healthy = (onset - 35 * DAY <= t) & (t < onset)
    now, judge = fault(log, take(log.rows, (onset <= t) & (t < onset + 3 * DAY)), random)
    causes = causes_of(log, take(log.rows, is_healthy), now)
    return judge(causes), causes


def logs(random: Random) -> list[Log]:
    kinds = ("regression", 200, False), ("regression", 2000, False), ("binary", 2000, False), ("binary", 2000, True)
    made = [simulated(random, *kind) for kind in kinds]
    return [*(flights() if FLIGHTS.exists() else ()), *made]


def main(seed: int = 0, runs: int = 20) -> None:
    random = np.random.default_rng(seed)
    print("| Log |", " | ".join(fault.__name__.replace("_", " ").capitalize() for fault in FAULTS), "|")
    print("|---" * (1 + len(FAULTS)) + "|")
    for log in logs(random):
        right = [np.mean([trial(log, fault, random)[0] for _ in range(runs)]) for fault in FAULTS]
        print(f"| {log.name} |", " | ".join(f"{share:.0%}" for share in right), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

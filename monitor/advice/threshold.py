"""The threshold that is best for a goal, and what moving to it would gain."""

import math
from typing import Any

import numpy as np

from monitor.advice.gain import SURE_SHARE, Gain
from monitor.columns import Floats, Rows, length
from monitor.metrics.folds import out_of_fold
from monitor.metrics.thresholds import Goal, best_cuts
from monitor.tasks.binary.score_metrics import SCORES

_DRAWS = 4000  # which leaves eight of them beyond `SURE_SHARE`
_NEGLIGIBLE = 0.004  # of the true positives or the true negatives, whichever are fewer
_LEAST_GAIN = 0.005  # of the present value; less is not worth a release


def advise_threshold(rows: Rows, goal: Goal) -> dict[str, Any]:
    """The best threshold and its gain. `rows` have `score`, `outcome`, `weight`, `fold` and the model's `decision`."""

    def learn(some: Rows) -> Any:
        threshold = _threshold(some, goal)
        return lambda scores: scores >= threshold

    # Each pair falls in one of eight cells: its outcome, the decision that was made, and the one advised.
    cell = (rows["decision"] * 2 + out_of_fold(rows, learn)).astype(int)
    shares = [(1 - rows["outcome"]) * rows["weight"], rows["outcome"] * rows["weight"]]
    sums = np.array([np.bincount(cell, weights, 4) for weights in shares])
    squares = np.array([np.bincount(cell, weights**2, 4) for weights in shares])
    now, advised = (float(value[0]) for value in _values(sums.astype(float), goal))

    # The Bayesian bootstrap, drawn a cell at a time.
    scale = np.divide(squares, sums, out=np.ones_like(sums), where=squares > 0)
    before, after = _values(np.random.default_rng(0).gamma(sums / scale, scale, (_DRAWS, 2, 4)), goal)
    sure, lower, upper = np.quantile(goal.sign * (after - before), [1 - SURE_SHARE, 0.025, 0.975]).tolist()
    gain = goal.sign * (advised - now)
    helps = sure > 0 and gain > _LEAST_GAIN * abs(now)
    return {
        "goal": goal.name,
        "threshold": _threshold(rows, goal),
        "now": now,
        "advised": advised,
        **Gain(gain=gain, gain_lower=lower, gain_upper=upper, helps=helps),
    }


def _values(cells: Floats, goal: Goal) -> list[Floats]:
    """The goal's value under the decisions made and under those advised, for each table of cells."""
    cells = cells.reshape(-1, 2, 2, 2)
    tables = cells.sum(axis=3), cells.sum(axis=2)
    return [goal.value(one[:, 1, 1], one[:, 0, 1], one[:, 1, 0], one[:, 0, 0]) for one in tables]


def _threshold(rows: Rows, goal: Goal) -> float:
    """A round number near the middle of the gap below the best cut. Rounding may move a negligible share of pairs."""
    positive = rows["weight"] * rows["outcome"]
    points = {"score": rows["score"], "positive": positive, "negative": rows["weight"] - positive}
    table = SCORES.merge(points, np.zeros(length(rows), int))
    scores = table["score"]
    _, cuts = best_cuts(table, goal)
    cut = float(cuts[0])
    at = int(np.searchsorted(scores, cut))
    if not at:
        return cut
    if at == len(scores):
        cut = max(cut, math.ceil(scores[-1])) if scores[-1] < 1 else scores[-1] * 1.1
    negligible = _NEGLIGIBLE * min(table["positive"][at:].sum(), table["negative"][:at].sum())
    middle = (scores[at - 1] + cut) / 2
    for digits in range(2, 18):
        number = float(f"{middle:.{digits}g}")
        rounded_at = int(np.searchsorted(scores, number))
        moved = slice(min(at, rounded_at), max(at, rounded_at))
        if table["positive"][moved].sum() + table["negative"][moved].sum() <= negligible:
            return number
    return cut

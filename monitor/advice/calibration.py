"""Which repair lowers log loss most, out of fold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from monitor.advice import repairs
from monitor.advice.folds import SURE_Z, Gain, out_of_fold
from monitor.advice.repairs import Repair, losses
from monitor.columns import Floats, Rows

BINS = 10
_LEAST_GAIN = 0.002  # of the present loss; less is not worth a release

Fit = Callable[[Rows], Repair]


def advise_calibration(rows: Rows, raw: bool) -> dict[str, Any]:
    """Raw scores have no log loss of their own, so their repairs are held against always giving the base rate."""
    fits: dict[str, Fit] = {} if raw else {"power": repairs.power, "clipping": repairs.clipping}
    fits |= {"logistic": partial(repairs.logistic, raw=raw), "isotonic": repairs.isotonic}
    now = np.full(len(rows["score"]), _mean(rows, rows["outcome"])) if raw else rows["score"]
    repaired = {name: _repaired(rows, fit) for name, fit in fits.items()}
    tried = [{"repair": name, **_judge(rows, fits[name], repaired[name], now)} for name in fits]
    tried.sort(key=lambda one: one["log_loss"])
    best = next((one["repair"] for one in tried if one["helps"]), None)
    return {
        "log_loss": _log_loss(rows, now),
        "best": best,
        "repairs": tried,
        "reliability": reliability(rows, repaired[best] if best else None),
    }


def advise_stacking(rows: Rows, names: tuple[str, ...], raw: bool) -> dict[str, Any]:
    """`score` has a column per variant. The stack must beat the best of them, as it is or with its own second stage."""
    alone = []
    for name, scores in zip(names, rows["score"].T, strict=True):
        alone += [(name, _repaired(rows | {"score": scores}, partial(repairs.logistic, raw=raw)))]
        alone += [] if raw else [(name, scores)]
    name, rival = min(alone, key=lambda one: _log_loss(rows, one[1]))
    fit = partial(repairs.logistic, names=names, raw=raw)
    stacked = _repaired(rows, fit)
    return {
        "ids": len(stacked),
        "best_variant": name,
        "best_variant_log_loss": _log_loss(rows, rival),
        **_judge(rows, fit, stacked, rival),
        "reliability": reliability(rows | {"score": stacked}),
    }


def reliability(rows: Rows, repaired: Floats | None = None) -> list[dict[str, Any]]:
    """Bins hold equal numbers of pairs, so that tiny or bunched scores show their shape too. Ties stay together."""
    score, weight = rows["score"], rows["weight"]
    starts = np.unique(np.sort(score)[np.arange(BINS) * len(score) // BINS])
    bins = np.searchsorted(starts, score, "right") - 1
    averaged = {"score": score, "outcome": rows["outcome"]} | ({} if repaired is None else {"repaired": repaired})
    table = {"from": starts, "to": np.append(starts[1:], score.max()), "pairs": np.bincount(bins)}
    table |= {name: np.bincount(bins, weight * values) / np.bincount(bins, weight) for name, values in averaged.items()}
    return [{name: values[row].item() for name, values in table.items()} for row in range(len(starts))]


def _repaired(rows: Rows, fit: Fit) -> Floats:
    return out_of_fold(rows, lambda some: fit(some).apply)


def _judge(rows: Rows, fit: Fit, repaired: Floats, now: Floats) -> dict[str, Any]:
    before = losses(rows["outcome"], now)
    gains = before - losses(rows["outcome"], repaired)
    gain = _mean(rows, gains)
    error = float(np.linalg.norm(rows["weight"] * (gains - gain)) / rows["weight"].sum())
    helps = gain > max(SURE_Z * error, _LEAST_GAIN * _mean(rows, before))
    repair = fit(rows)
    return {
        "formula": repair.formula,
        "parameters": repair.parameters,
        "log_loss": _log_loss(rows, repaired),
        **Gain(gain=gain, gain_lower=gain - 1.96 * error, gain_upper=gain + 1.96 * error, helps=helps),
    }


def _log_loss(rows: Rows, probabilities: Floats) -> float:
    return _mean(rows, losses(rows["outcome"], probabilities))


def _mean(rows: Rows, values: Floats) -> float:
    return float(np.average(values, weights=rows["weight"]))

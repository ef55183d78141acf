"""Which calibrator lowers log loss most, out of fold. The output calls a calibrator a `repair`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from monitor.advice import calibrators
from monitor.advice.calibrators import FittedCalibrator
from monitor.advice.gain import INTERVAL_Z, SURE_Z, Gain
from monitor.columns import Floats, Rows
from monitor.metrics.folds import out_of_fold
from monitor.metrics.reliability import ReliabilityBins
from monitor.tasks.binary.pairs import log_losses

_LEAST_GAIN = 0.002  # of the present loss; less is not worth a release

Fit = Callable[[Rows], FittedCalibrator]


def advise_calibration(rows: Rows, raw: bool, seen: dict[str, float] | None = None) -> dict[str, Any]:
    """Each calibrator's gain, the best first. Raw scores have no log loss, so the base rate stands in for them.

    `seen` is the range of scores that have outcomes, if others have none.
    """
    fits: dict[str, Fit] = {} if raw else {"power": calibrators.power, "clipping": calibrators.clipping}
    fits |= {"logistic": partial(calibrators.logistic, raw=raw), "isotonic": calibrators.isotonic}
    if seen:  # these two are level beyond the range, so they would cap the scores that decide
        fits = {name: fit for name, fit in fits.items() if name not in ("clipping", "isotonic")}
    now = np.full(len(rows["score"]), _mean(rows, rows["outcome"])) if raw else rows["score"]
    calibrated = {name: _calibrated(rows, fit) for name, fit in fits.items()}
    tried = [{"repair": name, **_judge(rows, fits[name], calibrated[name], now)} for name in fits]
    if seen:
        for one in tried:
            one["formula"] += " for p from {from:.4g} to {to:.4g} only".format_map(seen)
    tried.sort(key=lambda one: one["log_loss"])
    best = next((one["repair"] for one in tried if one["helps"]), None)
    return {
        "log_loss": _log_loss(rows, now),
        "best": best,
        "repairs": tried,
        "reliability": _reliability(rows, calibrated[best] if best else None),
    }


def advise_stacking(rows: Rows, names: tuple[str, ...], raw: bool) -> dict[str, Any]:
    """The gain from stacking the variants, each a column of `score`.

    The stack must beat the best of them, both as it is and with a second stage of its own.
    """
    alone = []
    for name, scores in zip(names, rows["score"].T, strict=True):
        second_stage = _calibrated(rows | {"score": scores}, partial(calibrators.logistic, raw=raw))
        alone.append((name, second_stage))
        if not raw:
            alone.append((name, scores))
    name, rival = min(alone, key=lambda one: _log_loss(rows, one[1]))
    fit = partial(calibrators.logistic, names=names, raw=raw)
    stacked = _calibrated(rows, fit)
    return {
        "ids": len(stacked),
        "best_variant": name,
        "best_variant_log_loss": _log_loss(rows, rival),
        **_judge(rows, fit, stacked, rival),
        "reliability": _reliability(rows | {"score": stacked}),
    }


def _reliability(rows: Rows, calibrated: Floats | None = None) -> list[dict[str, Any]]:
    """The rows of a reliability diagram, whose bins hold equal numbers of pairs."""
    score = rows["score"]
    weight = rows["weight"]
    ones = np.ones(len(score))
    bins = ReliabilityBins(score, sizes=ones)
    table: Rows = {
        "from": bins.lowest_scores,
        "to": np.append(bins.lowest_scores[1:], score.max()),
        "pairs": bins.total(ones).astype(int),
    }
    averaged = {"score": score, "outcome": rows["outcome"], "repaired": calibrated}
    for name, values in averaged.items():
        if values is not None:
            table[name] = bins.total(weight * values) / bins.total(weight)
    return [{name: values[row].item() for name, values in table.items()} for row in range(len(bins.lowest_scores))]


def _calibrated(rows: Rows, fit: Fit) -> Floats:
    return out_of_fold(rows, lambda some: fit(some).apply)


def _judge(rows: Rows, fit: Fit, calibrated: Floats, now: Floats) -> dict[str, Any]:
    before = log_losses(rows["outcome"], now)
    gains = before - log_losses(rows["outcome"], calibrated)
    gain = _mean(rows, gains)
    error = float(np.linalg.norm(rows["weight"] * (gains - gain)) / rows["weight"].sum())
    helps = gain > max(SURE_Z * error, _LEAST_GAIN * _mean(rows, before))
    calibrator = fit(rows)
    return {
        "formula": calibrator.formula,
        "parameters": calibrator.parameters,
        "log_loss": _log_loss(rows, calibrated),
        **Gain(gain=gain, gain_lower=gain - INTERVAL_Z * error, gain_upper=gain + INTERVAL_Z * error, helps=helps),
    }


def _log_loss(rows: Rows, probabilities: Floats) -> float:
    return _mean(rows, log_losses(rows["outcome"], probabilities))


def _mean(rows: Rows, values: Floats) -> float:
    return float(np.average(values, weights=rows["weight"]))

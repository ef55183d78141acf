"""Calibrators, which turn scores into better probabilities. Each is fitted to `score`, `outcome` and `weight`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.baseline import calibration
from monitor.columns import Floats, Rows, take
from monitor.tasks.binary.pairs import EPSILON, log_losses


@dataclass(frozen=True)
class FittedCalibrator:
    formula: str  # for people, with p the score
    parameters: dict[str, Any]
    apply: Callable[[Floats], Floats]


def power(rows: Rows) -> FittedCalibrator:
    from scipy.optimize import minimize_scalar

    def loss(log_exponent: float) -> float:
        return float(rows["weight"] @ log_losses(rows["outcome"], rows["score"] ** np.exp(log_exponent)))

    # Exponents from 1/55 to 55, to the four digits that the formula shows.
    exponent = float(np.exp(minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 1e-4}).x))
    return FittedCalibrator(f"p ^ {exponent:.4g}", {"exponent": exponent}, lambda scores: scores**exponent)


def clipping(rows: Rows) -> FittedCalibrator:
    order = np.argsort(rows["score"])
    rows = take(rows, order)
    low = _best_floor(rows["score"], rows["outcome"], rows["weight"])
    # The best ceiling is the best floor for the other class.
    descending = take(rows, slice(None, None, -1))
    mirrored_floor = _best_floor(1 - descending["score"].clip(low), 1 - descending["outcome"], descending["weight"])
    high = max(low, 1 - mirrored_floor)
    return FittedCalibrator(
        f"clip(p, {low:.4g}, {high:.6g})", {"low": low, "high": high}, lambda scores: scores.clip(low, high)
    )


def _best_floor(ascending: Floats, outcome: Floats, weight: Floats) -> float:
    """The floor with the least log loss.

    One that lifts the first k scores is best at their mean outcome, kept between score k and the next.
    """
    total = np.cumsum(weight)
    rate = np.cumsum(weight * outcome) / total
    floors = rate.clip(ascending, np.append(ascending[1:], 1))
    change = total * log_losses(rate, floors) - np.cumsum(weight * log_losses(outcome, ascending))
    return float(floors[np.argmin(change)])


def logistic(rows: Rows, names: tuple[str, ...] = ("p",), raw: bool = False) -> FittedCalibrator:
    """A second stage on the logit of each column of scores, or on raw scores as they are."""
    from scipy.special import expit, logit

    # A score of exactly 0 or 1 has no logit. It stands just beyond the most extreme of the others.
    distances = np.minimum(rows["score"], 1 - rows["score"])
    edge = max(float(distances[distances > 0].min(initial=0.02)) / 2, EPSILON)

    def features(scores: Floats) -> Floats:
        return np.reshape(scores if raw else logit(scores.clip(edge, 1 - edge)), (-1, len(names)))

    intercept, slopes = _regress(features(rows["score"]), rows["outcome"], rows["weight"])
    terms = [name if raw else f"logit({name})" for name in names]
    added = "".join(f" {'+' if b >= 0 else '−'} {abs(b):.4g}·{term}" for b, term in zip(slopes, terms, strict=True))
    parameters = {"intercept": intercept, "slopes": dict(zip(names, slopes.tolist(), strict=True))}
    if not raw:
        parameters["edge"] = edge
    return FittedCalibrator(
        f"sigmoid({intercept:.4g}{added})".replace("(-", "(−", 1),
        parameters,
        lambda scores: expit(intercept + features(scores) @ slopes),
    )


def _regress(features: Floats, outcome: Floats, weight: Floats) -> tuple[float, Floats]:
    """Logistic regression. A faint penalty keeps it finite where classes are separable or variants alike."""
    from scipy.optimize import minimize
    from scipy.special import expit

    centre = features.mean(axis=0)
    spread = features.std(axis=0)
    spread[np.ptp(features, axis=0) == 0] = 1
    design = np.column_stack([np.ones(len(features)), (features - centre) / spread])
    share = weight / weight.sum()
    penalty = 0.01 / len(weight)  # a normal prior with a standard deviation of 10 on each standardised coefficient

    def loss_and_gradient(beta: Floats) -> tuple[float, Floats]:
        z = design @ beta
        loss = share @ (np.logaddexp(0, z) - outcome * z) + penalty * (beta @ beta) / 2
        return loss, design.T @ (share * (expit(z) - outcome)) + penalty * beta

    beta = minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", tol=1e-11).x
    slopes = beta[1:] / spread
    return float(beta[0] - slopes @ centre), slopes


def isotonic(rows: Rows) -> FittedCalibrator:
    scores, probabilities = calibration.isotonic(rows["score"], rows["outcome"], rows["weight"])
    # A step with outcomes of one class would claim certainty, which one miss punishes without bound.
    margin = 0.5 / len(rows["score"])
    probabilities = probabilities.clip(margin, 1 - margin)
    return FittedCalibrator(
        f"an isotonic curve of {len(scores)} points",
        {"scores": scores.tolist(), "probabilities": probabilities.tolist()},
        lambda given: np.interp(given, scores, probabilities),
    )

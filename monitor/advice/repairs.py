"""Ways to turn scores into better probabilities. Each is fitted to rows with `score`, `outcome` and `weight`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.baseline import calibration
from monitor.columns import Floats, Rows
from monitor.tasks.binary.pairs import EPSILON


@dataclass(frozen=True)
class Repair:
    formula: str  # for people, with p the score
    parameters: dict[str, Any]
    apply: Callable[[Floats], Floats]


def losses(outcome: Floats, probability: Floats) -> Floats:
    probability = probability.clip(EPSILON, 1 - EPSILON)
    loss: Floats = -(outcome * np.log(probability) + (1 - outcome) * np.log1p(-probability))
    return loss


def power(rows: Rows) -> Repair:
    from scipy.optimize import minimize_scalar

    def loss(log_exponent: float) -> float:
        return float(rows["weight"] @ losses(rows["outcome"], rows["score"] ** np.exp(log_exponent)))

    exponent = float(np.exp(minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 1e-4}).x))
    return Repair(f"p ^ {exponent:.4g}", {"exponent": exponent}, lambda scores: scores**exponent)


def clipping(rows: Rows) -> Repair:
    order = np.argsort(rows["score"])
    score, outcome, weight = (rows[name][order] for name in ("score", "outcome", "weight"))
    low = _best_floor(score, outcome, weight)
    high = max(low, 1 - _best_floor(1 - score.clip(low)[::-1], 1 - outcome[::-1], weight[::-1]))
    return Repair(f"clip(p, {low:.4g}, {high:.6g})", {"low": low, "high": high}, lambda scores: scores.clip(low, high))


def _best_floor(ascending: Floats, outcome: Floats, weight: Floats) -> float:
    """Exact: a floor that lifts the first k scores is best at their mean outcome, kept between score k and the next."""
    total = np.cumsum(weight)
    rate = np.cumsum(weight * outcome) / total
    floors = rate.clip(ascending, np.append(ascending[1:], 1))
    return float(floors[np.argmin(total * losses(rate, floors) - np.cumsum(weight * losses(outcome, ascending)))])


def logistic(rows: Rows, names: tuple[str, ...] = ("p",), raw: bool = False) -> Repair:
    """A second stage on the logit of each column of scores, or on raw scores as they are."""
    from scipy.special import expit, logit

    # A score of exactly 0 or 1 has no logit. It stands just beyond the most extreme of the others.
    distances = np.minimum(rows["score"], 1 - rows["score"])
    edge = max(float(distances[distances > 0].min(initial=0.02)) / 2, EPSILON)

    def features(scores: Floats) -> Floats:
        return np.reshape(scores if raw else logit(scores.clip(edge, 1 - edge)), (-1, len(names)))

    intercept, slopes = _regress(features(rows["score"]), rows["outcome"], rows["weight"])
    terms = [name if raw else f"logit({name})" for name in names]
    added = "".join(f" {'−+'[int(b >= 0)]} {abs(b):.4g}·{term}" for b, term in zip(slopes, terms, strict=True))
    return Repair(
        f"sigmoid({intercept:.4g}{added})".replace("(-", "(−", 1),
        {"intercept": intercept, "slopes": dict(zip(names, slopes.tolist(), strict=True))}
        | ({} if raw else {"edge": edge}),
        lambda scores: expit(intercept + features(scores) @ slopes),
    )


def _regress(features: Floats, outcome: Floats, weight: Floats) -> tuple[float, Floats]:
    """Logistic regression. A faint penalty keeps it finite where classes are separable or variants alike."""
    from scipy.optimize import minimize
    from scipy.special import expit

    centre, spread = features.mean(axis=0), features.std(axis=0)
    spread[np.ptp(features, axis=0) == 0] = 1
    design = np.column_stack([np.ones(len(features)), (features - centre) / spread])
    share, penalty = weight / weight.sum(), 0.01 / len(weight)

    def loss_and_gradient(beta: Floats) -> tuple[float, Floats]:
        z = design @ beta
        loss = share @ (np.logaddexp(0, z) - outcome * z) + penalty * (beta @ beta) / 2
        return loss, design.T @ (share * (expit(z) - outcome)) + penalty * beta

    beta = minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", tol=1e-11).x
    slopes = beta[1:] / spread
    return float(beta[0] - slopes @ centre), slopes


def isotonic(rows: Rows) -> Repair:
    scores, probabilities = calibration.isotonic(rows["score"], rows["outcome"], rows["weight"])
    # A step with outcomes of one class would claim certainty, which one miss punishes without bound.
    margin = 0.5 / len(rows["score"])
    probabilities = probabilities.clip(margin, 1 - margin)
    return Repair(
        f"an isotonic curve of {len(scores)} points",
        {"scores": scores.tolist(), "probabilities": probabilities.tolist()},
        lambda given: np.interp(given, scores, probabilities),
    )

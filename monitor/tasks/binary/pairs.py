"""The columns of a binary model's pairs.

`prediction` is a score or a class's position, as `form` says. `decision` overrides the threshold. In estimates, an
`outcome` q between 0 and 1 counts as q of a positive and 1 − q of a negative.
"""

import numpy as np

from monitor.columns import Floats, Mask, Rows, column, filled
from monitor.roles import declare_prediction_columns

# The `form` of a prediction.
SCORE = 0
EITHER = 1  # a bare 0 or 1, which may be a class, or a score from a writer that drops the ".0"
CLASS = 2

declare_prediction_columns("form", "decision")

EPSILON = float(np.finfo(float).eps)  # log loss clips probabilities by this much, as in scikit-learn


def decisions(pairs: Rows, threshold: float) -> Floats:
    """1 where the model chose the positive class, else 0."""
    chosen = (pairs["prediction"] >= threshold).astype(float)
    if "form" in pairs:
        chosen = np.where(pairs["form"] == SCORE, chosen, pairs["prediction"])
    return filled(pairs, "decision", chosen)


def has_score(pairs: Rows) -> Mask:
    """Where the prediction can be taken for a score."""
    scored: Mask = column(pairs, "form", SCORE) != CLASS
    return scored


def is_surely_score(pairs: Rows) -> Mask:
    """Where the prediction cannot have been meant as a class."""
    surely: Mask = column(pairs, "form", SCORE) == SCORE
    return surely


def log_losses(outcome: Floats, probability: Floats) -> Floats:
    of_positive = np.log(probability.clip(EPSILON, 1 - EPSILON))
    of_negative = np.log((1 - probability).clip(EPSILON, 1 - EPSILON))
    losses: Floats = -(outcome * of_positive + (1 - outcome) * of_negative)
    return losses

"""Results too bad to come from a model, however poor. Each check gives its finding in words, or None."""

import numpy as np

from monitor.columns import Floats

INVERTED_AUC = 0.35
MOST_SPREADS = 3  # to guess the mean every time costs one
FEW_PAIRS = 20
_STANDARD_ERRORS = 2.5


def rank_auc(scores: Floats, outcomes: Floats) -> tuple[float, float]:
    """The AUC for outcomes of 0 and 1, and the standard error that it has if the scores are noise."""
    positives = outcomes.sum()
    comparisons = positives * (len(outcomes) - positives)
    if not comparisons:
        return 0.5, np.inf
    _, places, ties = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[places]
    wins = ranks @ outcomes - positives * (positives + 1) / 2
    return float(wins / comparisons), float(np.sqrt((len(outcomes) + 1) / (12 * comparisons)))


def inverted(scores: Floats, outcomes: Floats) -> str | None:
    auc, error = rank_auc(scores, outcomes)
    if auc < min(INVERTED_AUC, 0.5 - _STANDARD_ERRORS * error):
        return f"the AUC is {auc:.2f}, where guessing gives 0.5, as if the score were that of the other class"
    return None


def off_scale(predictions: Floats, outcomes: Floats) -> str | None:
    error = np.median(np.abs(outcomes - predictions))
    spread = np.abs(outcomes - outcomes.mean()).mean()
    size = np.abs(outcomes).max()
    if len(outcomes) >= FEW_PAIRS and error > MOST_SPREADS * spread > 0:
        return f"the median error is {error:.3g}, where the outcomes vary by only {spread:.3g}"
    if error > MOST_SPREADS * size > 0:  # a few outcomes do not show their spread
        return f"the median error is {error:.3g}, where no outcome is beyond {size:.3g}"
    return None


def agreement(chosen: Floats, outcomes: Floats) -> tuple[float, float]:
    """The accuracy of classes given by their positions, and the accuracy that they would have if shuffled."""
    count = int(max(chosen.max(), outcomes.max())) + 1
    shares = [np.bincount(one.astype(int), minlength=count) / len(one) for one in (chosen, outcomes)]
    return float(np.mean(chosen == outcomes)), float(shares[0] @ shares[1])


def below_chance(chosen: Floats, outcomes: Floats) -> str | None:
    accuracy, chance = agreement(chosen, outcomes)
    error = np.sqrt(chance * (1 - chance) / len(outcomes))
    if accuracy < min(2 * INVERTED_AUC * chance, chance - _STANDARD_ERRORS * error):
        return f"the accuracy is {accuracy:.2f}, where guessing gives {chance:.2f}, as if the classes were mixed up"
    return None

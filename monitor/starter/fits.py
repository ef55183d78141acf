"""How well a candidate predicts an outcome, and as which task."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from monitor.columns import Floats, Ints
from monitor.decode.cells import Classes
from monitor.metrics.misfit import agreement, rank_auc
from monitor.starter import names
from monitor.starter.columns import MOSTLY, SampledColumn, correlation, in_order
from monitor.starter.nested import nested_task
from monitor.starter.pairing import Pairing
from monitor.starter.predictions import Candidate

FEW_NUMBERS = 10  # whole numbers that are taken for classes, not for counts
MOST_CLASSES = 5000
_ENOUGH_PAIRS = 100  # to say that a column does not predict another


class Evidence(NamedTuple):
    """What the pairs say. Without any, they say nothing."""

    pairs: int = 0
    z: float = 0.0  # the standard errors by which the prediction follows the outcome more than noise would
    skill: float = 0.0  # 1 if it is perfect, 0 if it is as good as the mean outcome, and less if it is worse
    calibration: float = 0.0  # 1 if no shift or stretch would improve it, and towards 0 the more one would

    @property
    def certainty(self) -> float:
        return certainty(self.z)

    @property
    def is_on_scale(self) -> bool:
        return self.skill > 0 and self.calibration > 0.25

    @property
    def is_unrelated(self) -> bool:
        return self.pairs >= _ENOUGH_PAIRS and self.z < 1.5

    @property
    def points(self) -> float:
        gain = self.certainty * (2 + 4 * self.calibration) + 1.5 * max(self.skill, 0)
        return gain - 2 * (self.skill < 0) - 3 * (self.skill < -1) - 2 * self.is_unrelated


@dataclass(frozen=True)
class Fit:
    task: str
    why: str
    prediction: Any  # as `fields` has it
    classes: list[str] = field(default_factory=list)
    is_raw: bool = False
    # By pair: two numbers, or a score and a class's position, or two such positions.
    predicted: Floats = field(default_factory=lambda: np.empty(0))
    observed: Floats = field(default_factory=lambda: np.empty(0))
    evidence: Evidence = field(default_factory=Evidence)
    has_quantiles: bool = False
    probabilities: Floats | None = None  # by pair, then class

    @property
    def quality(self) -> str:
        """A figure by which a person can tell whether it is the model that they know."""
        predicted, observed = _complete(self.predicted, self.observed)
        if not len(observed):
            return ""
        if not self.classes:
            return f"MAE {np.abs(observed - predicted).mean():.4g}"
        if len(self.classes) > 2 or np.isin(predicted, [0, 1]).all():
            return f"accuracy {np.mean(predicted == observed):.3f}"
        return f"AUC {rank_auc(predicted, observed)[0]:.3f}"


def certainty(z: float) -> float:
    """From 0 to 1. Many columns are tried, so a few standard errors prove little."""
    return min(max((z - 2) / 2.5, 0.0), 1.0)


def fit(candidate: Candidate, outcome: SampledColumn, pairing: Pairing, task: str | None) -> Fit | None:
    """None if the candidate cannot be a prediction of that outcome. `task` is the user's choice."""
    column = candidate.first
    if candidate.form == "probabilities" and not outcome.is_nested and task in (None, "binary", "multiclass"):
        return _probabilities(candidate, outcome, pairing, task)
    if column.is_nested or outcome.is_nested:
        found = nested_task(column, outcome, task) if len(candidate.columns) == 1 else None
        if not found:
            return None
        has_quantiles = column.is_nested and outcome.is_numeric
        return Fit(found.task, found.why, column.name, found.classes, has_quantiles=has_quantiles)
    match task or _scalar_task(candidate, outcome, pairing):
        case None:
            return None
        case "binary":
            return _binary(candidate, outcome, pairing)
        case "regression":
            return _regression(candidate, outcome, pairing)
        case "multiclass":
            return _labels(candidate, outcome, pairing)
        case other:
            return Fit(other, "", column.name, outcome.classes)


def _scalar_task(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> str | None:
    column = candidate.first
    if candidate.form != "value":
        return "regression" if candidate.form == "quantiles" else "binary"
    if outcome.two_classes:
        is_class = column.is_discrete and not np.isnan(column.positions(outcome.two_classes)[column.is_present]).any()
        is_flag = outcome.two_classes in (["0", "1"], ["-1", "1"]) or not outcome.is_numeric
        is_score = column.is_probability or (is_flag and column.is_numeric and column.variety > 2)
        has_third = len(outcome.classes) > 2 and not column.is_probability
        if (is_class or is_score) and not has_third and not (is_score and _looks_like_classes(column, outcome)):
            return "binary"
    if not outcome.is_numeric or not column.is_numeric:
        return None if column.has_fractions or outcome.has_fractions else "multiclass"
    if column.has_fractions or outcome.has_fractions or names.hints_at(f"{column.name} {outcome.name}", names.AMOUNT):
        return "regression"
    # A wrong count is still near the right one, but a wrong class's number is not.
    predicted = column.numbers[pairing.predictions]
    observed = outcome.numbers[pairing.outcomes]
    wrong = predicted != observed
    are_codes = len(wrong) >= _ENOUGH_PAIRS and wrong.mean() < 0.6 and np.mean(observed[~wrong] == 0) < 0.5
    if are_codes and correlation(predicted[wrong], observed[wrong]) < 0.3:
        return "multiclass"
    return "multiclass" if _looks_like_classes(column, outcome) else "regression"


def _looks_like_classes(column: SampledColumn, outcome: SampledColumn) -> bool:
    if column.has_fractions or not column.is_whole or not outcome.is_whole:
        return False
    numbers = set(column.classes + outcome.classes)
    return len(numbers) <= min(FEW_NUMBERS, len(outcome.present) // 2) or column.hints_at({"label", "class"})


def _regression(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> Fit | None:
    columns = candidate.columns
    middle = candidate.keys.index("0.5") if "0.5" in candidate.keys else len(columns) // 2
    if candidate.form == "confidence" or not columns[middle].is_numeric or not outcome.is_numeric:
        return None
    predicted = columns[middle].numbers[pairing.predictions]
    observed = outcome.numbers[pairing.outcomes]
    named = dict(zip(candidate.keys, (one.name for one in columns), strict=True)) if candidate.keys else columns[0].name
    why = "the predictions are quantiles" if candidate.keys else "the outcomes are numbers"
    evidence = _of_numbers(predicted, observed)
    return Fit("regression", why, named, [], False, predicted, observed, evidence, bool(candidate.keys))


def _binary(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> Fit | None:
    column = candidate.first
    classes = outcome.two_classes or in_order(outcome.classes + column.classes)
    if len(classes) != 2 or candidate.form == "quantiles":
        return None
    observed = outcome.positions(classes)[pairing.outcomes]
    found = Fit("binary", "the outcomes are of two classes", column.name, classes, observed=observed)
    chosen = column.positions(classes) if column.is_discrete else np.empty(0)
    if column.mostly(~np.isnan(chosen)) and len(column.classes) <= 2:
        chosen = chosen[pairing.predictions]
        if candidate.form == "value":
            return replace(found, predicted=chosen, evidence=_of_classes(chosen, observed))
        confidence = candidate.columns[1].numbers[pairing.predictions]
        tells_hits = correlation(confidence, (chosen == observed) * 1.0) * np.sqrt(len(chosen)) > 3
        if not tells_hits and names.as_prediction(candidate.columns[1].name) <= 0:
            return None
        scores = np.where(chosen == 1, confidence, 1 - confidence) + 0 * chosen
        return replace(found, predicted=scores, evidence=_of_numbers(scores, observed))
    if candidate.form != "value" or not column.is_numeric:
        return None
    scores = column.numbers[pairing.predictions]
    if _scores_first_class(column, outcome, classes, correlation(scores, observed)):
        found = replace(found, classes=classes[::-1], observed=1 - observed)
    measure = _of_numbers if column.is_probability else _of_ranks
    return replace(found, is_raw=not column.is_probability, predicted=scores, evidence=measure(scores, found.observed))


def _scores_first_class(score: SampledColumn, outcome: SampledColumn, classes: list[str], follows: float) -> bool:
    """By the score's name, as in `p0`, or else by the data. The data alone never makes 0 or `no` the positive class."""
    name = score.name.lower()
    is_named = [name.endswith(one.lower()) and not name.removesuffix(one.lower())[-1:].isdigit() for one in classes]
    if sum(is_named) == 1 and (names.as_prediction(score.name) > 0 or not outcome.is_numeric):
        return is_named[0] and follows <= 0
    return follows < 0 and not (outcome.two_classes and outcome.has_sure_negative)


def _labels(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> Fit | None:
    column = candidate.first
    if candidate.form != "value" or max(len(column.counts), len(outcome.counts)) > MOST_CLASSES:
        return None
    known = Classes(outcome.classes)
    further = [label for label in column.classes if known.find(label) is None]
    if len(further) == len(column.classes) and (len(further) > FEW_NUMBERS or not names.has_role(column.name)):
        return None
    classes = in_order(outcome.classes + further)
    chosen = column.positions(classes)[pairing.predictions]
    observed = outcome.positions(classes)[pairing.outcomes]
    why = (
        "both hold few whole numbers; for counts, write regression" if outcome.is_numeric else "the outcomes are labels"
    )
    return Fit("multiclass", why, column.name, classes, False, chosen, observed, _of_classes(chosen, observed))


def _probabilities(candidate: Candidate, outcome: SampledColumn, pairing: Pairing, task: str | None) -> Fit | None:
    assert candidate.probabilities is not None
    matrix = candidate.probabilities[pairing.predictions]
    count = matrix.shape[1]
    common = outcome.counts.most_common(2 * count)
    if not outcome.mostly(np.ones(sum(rows for _, rows in common))) or not (outcome.is_whole or outcome.is_discrete):
        return None
    classes = _class_order(candidate, matrix, outcome, pairing.outcomes)
    if not classes or (task == "binary" and count > 2):
        return None
    columns = candidate.columns
    observed = outcome.positions(classes)[pairing.outcomes]
    is_unseen = ~np.isin(np.arange(count), observed)
    if np.nansum(matrix[:, is_unseen]) > max(len(matrix) / 10, FEW_NUMBERS) and not names.has_role(outcome.name):
        return None  # the outcome lacks a class that is often predicted
    if count == 2 and task != "multiclass":
        positive = Classes(classes).find((outcome.two_classes or classes)[1])
        positive = 1 if positive is None else positive
        named = columns[positive].name if len(columns) == 2 else columns[0].name
        if len(columns) == 1 and not candidate.keys:
            named += f".{positive}"
        order = [classes[1 - positive], classes[positive]]
        if outcome.two_classes == ["0", "1"]:
            order = outcome.two_classes
        hits = observed if positive else 1 - observed
        evidence = _of_numbers(matrix[:, positive], hits)
        return Fit(
            "binary", "the outcomes are of two classes", named, order, False, matrix[:, positive], hits, evidence
        )
    mapping = dict(zip(classes, (one.name for one in columns), strict=True)) if len(columns) > 1 else columns[0].name
    chosen = matrix.argmax(axis=1) + 0 * matrix[:, 0]
    why = "the predictions are probabilities of classes"
    evidence = _of_probabilities(matrix, observed)
    return Fit("multiclass", why, mapping, classes, False, chosen, observed, evidence, probabilities=matrix)


def _class_order(candidate: Candidate, matrix: Floats, outcome: SampledColumn, rows: Ints) -> list[str]:
    """The class of each probability: the one that it is named after, or else the order that fits the outcomes."""
    count = matrix.shape[1]
    for keys in [one.name for one in candidate.columns], list(candidate.keys):
        if len(keys) == count and outcome.mostly(~np.isnan(outcome.positions(keys))):
            return keys
    labels = outcome.two_classes if count == 2 and outcome.two_classes else outcome.classes
    if len(labels) > count:
        return []
    if len(labels) < count and outcome.is_whole:
        numbered = [[str(first + place) for place in range(count)] for first in (0, 1)]
        labels = next((one for one in numbered if set(labels) <= set(one)), labels)
    labels = in_order(labels) + [f"class_{place}" for place in range(len(labels), count)]

    observed = outcome.positions(labels)[rows]
    usable = ~np.isnan(observed + matrix.sum(axis=1))
    hits = observed[usable].astype(int)
    logs = np.log(matrix[usable].clip(0.01))
    totals = np.zeros((count, count))
    np.add.at(totals, hits, logs)

    def likelihoods(order: list[str]) -> Floats:
        places = np.array([order.index(label) for label in labels])
        found: Floats = logs[np.arange(len(hits)), places[hits]]
        return found

    # scikit-learn sorts numbers by size, but as text if they are text: 0, 1, 10, 2.
    usual = max([labels, sorted(labels)], key=lambda order: likelihoods(order).sum())
    best = [labels[place] for place in linear_sum_assignment(totals.T, maximize=True)[1]]
    gains = likelihoods(best) - likelihoods(usual)
    is_clear = len(gains) and gains.sum() > max(2 * gains.std() * np.sqrt(len(gains)), 1e-9)
    return best if is_clear else usual


def _complete(predicted: Floats, observed: Floats) -> tuple[Floats, Floats]:
    both = ~np.isnan(predicted + observed)
    return predicted[both], observed[both]


def _of_numbers(predicted: Floats, observed: Floats) -> Evidence:
    predicted, observed = _complete(predicted, observed)
    if not len(observed) or not np.ptp(observed):
        return Evidence()
    skill = 1 - np.mean((observed - predicted) ** 2) / observed.var()
    return _evidence(len(observed), correlation(predicted, observed), float(skill))


def _of_probabilities(matrix: Floats, observed: Floats) -> Evidence:
    usable = ~np.isnan(observed + matrix.sum(axis=1))
    matrix = matrix[usable]
    hits = observed[usable, None] == np.arange(matrix.shape[1])
    if not len(hits) or not hits.var(axis=0).any():
        return Evidence()
    skill = 1 - np.mean((hits - matrix) ** 2) / hits.var(axis=0).mean()
    follows = correlation((matrix - matrix.mean(axis=0)).ravel(), (hits - hits.mean(axis=0)).ravel())
    return _evidence(len(hits), follows, float(skill))


def _evidence(pairs: int, follows: float, skill: float) -> Evidence:
    """The best shift and stretch would give a skill of the correlation squared, and a little more by overfitting."""
    possible = max(follows, 0.0) ** 2
    shortfall = max(possible - skill - 4 * (1 - possible) / pairs, 0.0)
    calibration = np.exp(-4 * shortfall / possible) if possible else float(pairs < 3)
    return Evidence(pairs, follows * np.sqrt(pairs), skill, float(calibration))


def _of_ranks(scores: Floats, observed: Floats) -> Evidence:
    """A raw score has no scale to be on."""
    auc, error = rank_auc(*_complete(scores, observed))
    return Evidence(len(scores), (auc - 0.5) / error, (2 * auc - 1) * abs(2 * auc - 1))


def _of_classes(chosen: Floats, observed: Floats) -> Evidence:
    """The skill is Cohen's kappa. Any two flags have the same scale, so only a high skill counts as calibration."""
    chosen, observed = _complete(chosen, observed)
    accuracy, chance = agreement(chosen, observed) if len(observed) else (1.0, 1.0)
    if chance >= 1:
        return Evidence()
    z = (accuracy - chance) / np.sqrt(max(chance, 1 / len(observed)) * (1 - chance) / len(observed))
    kappa = (accuracy - chance) / (1 - chance)
    return Evidence(len(observed), float(z), kappa, min(max(kappa, 0.0), MOSTLY))

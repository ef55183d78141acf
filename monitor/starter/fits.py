"""How well a candidate predicts an outcome, and as which task."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from monitor.columns import Floats
from monitor.decode.cells import Classes
from monitor.metrics.misfit import rank_auc
from monitor.starter import names
from monitor.starter.class_order import class_order
from monitor.starter.columns import SampledColumn, correlation, in_order
from monitor.starter.evidence import (
    ENOUGH_PAIRS,
    Evidence,
    complete,
    of_classes,
    of_numbers,
    of_probabilities,
    of_ranks,
)
from monitor.starter.nested import nested_task
from monitor.starter.pairing import Pairing
from monitor.starter.predictions import Candidate

FEW_NUMBERS = 10  # whole numbers that are taken for classes, not for counts
MOST_CLASSES = 5000


@dataclass(frozen=True)
class ColumnFit:
    task: str
    why: str
    prediction: Any  # as `fields` has it
    classes: list[str] = field(default_factory=list)
    _: KW_ONLY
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
        predicted, observed = complete(self.predicted, self.observed)
        if not len(observed):
            return ""
        if not self.classes:
            return f"MAE {np.abs(observed - predicted).mean():.4g}"
        if len(self.classes) > 2 or np.isin(predicted, [0, 1]).all():
            return f"accuracy {np.mean(predicted == observed):.3f}"
        return f"AUC {rank_auc(predicted, observed)[0]:.3f}"


def fit(candidate: Candidate, outcome: SampledColumn, pairing: Pairing, task: str | None) -> ColumnFit | None:
    """None if the candidate cannot be a prediction of that outcome. `task` is the user's choice."""
    column = candidate.first
    if candidate.form == "probabilities" and not outcome.is_nested and task in (None, "binary", "multiclass"):
        return _probabilities(candidate, outcome, pairing, task)
    if column.is_nested or outcome.is_nested:
        found = nested_task(column, outcome, task) if len(candidate.columns) == 1 else None
        if not found:
            return None
        has_quantiles = column.is_nested and outcome.is_numeric
        return ColumnFit(found.task, found.why, column.name, found.classes, has_quantiles=has_quantiles)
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
            return ColumnFit(other, "", column.name, outcome.classes)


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
    are_codes = len(wrong) >= ENOUGH_PAIRS and wrong.mean() < 0.6 and np.mean(observed[~wrong] == 0) < 0.5
    if are_codes and correlation(predicted[wrong], observed[wrong]) < 0.3:
        return "multiclass"
    return "multiclass" if _looks_like_classes(column, outcome) else "regression"


def _looks_like_classes(column: SampledColumn, outcome: SampledColumn) -> bool:
    if column.has_fractions or not column.is_whole or not outcome.is_whole:
        return False
    numbers = set(column.classes + outcome.classes)
    return len(numbers) <= min(FEW_NUMBERS, len(outcome.present) // 2) or column.hints_at({"label", "class"})


def _regression(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> ColumnFit | None:
    if candidate.form not in ("value", "quantiles"):
        return None
    columns = candidate.columns
    middle = candidate.keys.index("0.5") if "0.5" in candidate.keys else len(columns) // 2
    if not columns[middle].is_numeric or not outcome.is_numeric:
        return None
    predicted = columns[middle].numbers[pairing.predictions]
    observed = outcome.numbers[pairing.outcomes]
    named = dict(zip(candidate.keys, (one.name for one in columns), strict=True)) if candidate.keys else columns[0].name
    why = "the predictions are quantiles" if candidate.keys else "the outcomes are numbers"
    evidence = of_numbers(predicted, observed)
    found = ColumnFit("regression", why, named, has_quantiles=bool(candidate.keys))
    return replace(found, predicted=predicted, observed=observed, evidence=evidence)


def _binary(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> ColumnFit | None:
    column = candidate.first
    classes = outcome.two_classes or in_order(outcome.classes + column.classes)
    if len(classes) != 2 or candidate.form == "quantiles":
        return None
    observed = outcome.positions(classes)[pairing.outcomes]
    found = ColumnFit("binary", "the outcomes are of two classes", column.name, classes, observed=observed)
    chosen = column.positions(classes) if column.is_discrete else np.empty(0)
    if column.mostly(~np.isnan(chosen)) and len(column.classes) <= 2:
        chosen = chosen[pairing.predictions]
        if candidate.form == "value":
            return replace(found, predicted=chosen, evidence=of_classes(chosen, observed))
        confidence = candidate.columns[1].numbers[pairing.predictions]
        tells_hits = correlation(confidence, (chosen == observed) * 1.0) * np.sqrt(len(chosen)) > 3
        if not tells_hits and names.as_prediction(candidate.columns[1].name) <= 0:
            return None
        scores = np.select([chosen == 1, chosen == 0], [confidence, 1 - confidence], np.nan)
        return replace(found, predicted=scores, evidence=of_numbers(scores, observed))
    if candidate.form != "value" or not column.is_numeric:
        return None
    scores = column.numbers[pairing.predictions]
    if _scores_first_class(column, outcome, classes, correlation(scores, observed)):
        found = replace(found, classes=classes[::-1], observed=1 - observed)
    measure = of_numbers if column.is_probability else of_ranks
    return replace(found, is_raw=not column.is_probability, predicted=scores, evidence=measure(scores, found.observed))


def _scores_first_class(score: SampledColumn, outcome: SampledColumn, classes: list[str], follows: float) -> bool:
    """By the score's name, as in `p0`, or else by the data. The data alone never makes 0 or `no` the positive class."""
    name = score.name.lower()
    is_named = [name.endswith(one.lower()) and not name.removesuffix(one.lower())[-1:].isdigit() for one in classes]
    if sum(is_named) == 1 and (names.as_prediction(score.name) > 0 or not outcome.is_numeric):
        return is_named[0] and follows <= 0
    return follows < 0 and not (outcome.two_classes and outcome.has_sure_negative)


def _labels(candidate: Candidate, outcome: SampledColumn, pairing: Pairing) -> ColumnFit | None:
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
    why = "the outcomes are labels"
    if outcome.is_numeric:
        why = "both hold few whole numbers; for counts, write regression"
    evidence = of_classes(chosen, observed)
    return ColumnFit("multiclass", why, column.name, classes, predicted=chosen, observed=observed, evidence=evidence)


def _probabilities(
    candidate: Candidate, outcome: SampledColumn, pairing: Pairing, task: str | None
) -> ColumnFit | None:
    assert candidate.probabilities is not None
    matrix = candidate.probabilities[pairing.predictions]
    count = matrix.shape[1]
    if not outcome.is_whole and not outcome.is_discrete:
        return None
    classes = class_order(candidate, matrix, outcome, pairing.outcomes)
    if not classes or (task == "binary" and count > 2):
        return None
    columns = candidate.columns
    observed = outcome.positions(classes)[pairing.outcomes]
    is_unseen = ~np.isin(np.arange(count), observed)
    if np.nansum(matrix[:, is_unseen]) > max(len(matrix) / 10, FEW_NUMBERS) and not names.has_role(outcome.name):
        return None  # the outcome lacks a class that is often predicted
    if count == 2 and task != "multiclass":
        return _one_of_two(candidate, outcome, classes, matrix, observed)
    mapping = dict(zip(classes, (one.name for one in columns), strict=True)) if len(columns) > 1 else columns[0].name
    chosen = np.where(np.isnan(matrix[:, 0]), np.nan, matrix.argmax(axis=1))
    found = ColumnFit(
        "multiclass", "the predictions are probabilities of classes", mapping, classes, probabilities=matrix
    )
    return replace(found, predicted=chosen, observed=observed, evidence=of_probabilities(matrix, observed))


def _one_of_two(
    candidate: Candidate, outcome: SampledColumn, classes: list[str], matrix: Floats, observed: Floats
) -> ColumnFit:
    """Of two classes' probabilities, the positive one's is enough."""
    is_second = Classes(classes).find((outcome.two_classes or classes)[1]) != 0
    positive = int(is_second)
    if len(candidate.columns) == 2:
        named = candidate.columns[positive].name
    else:
        named = candidate.name if candidate.keys else f"{candidate.name}.{positive}"
    order = classes if is_second else classes[::-1]
    if outcome.two_classes == ["0", "1"]:
        order = outcome.two_classes
    scores = matrix[:, positive]
    hits = observed if is_second else 1 - observed
    found = ColumnFit("binary", "the outcomes are of two classes", named, order)
    return replace(found, predicted=scores, observed=hits, evidence=of_numbers(scores, hits))

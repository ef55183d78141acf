"""Guesses the task, and its classes, from what the predictions and the outcomes look like."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from monitor.decode.cells import Classes, Invalid, text
from monitor.starter.columns import MOSTLY, SampledColumn
from monitor.starter.writing import Setting
from monitor.tasks import Task

MOST_CLASSES = 30
_ZERO_AND_ONE = Classes(["0", "1"])
_NEGATIVE = {"no", "n", "f", "neg", "negative", "-1", "stay", "ham", "good", "normal", "benign", "legit", "ok"}


def two_classes(outcome: SampledColumn) -> list[str]:
    """The two classes of nearly all outcomes; the negative first, if its name says so, or else the commoner."""
    if outcome.mostly([_ZERO_AND_ONE.find(label) is not None for label in outcome.labels if label]):
        return ["0", "1"]
    if outcome.is_numeric and not (outcome.is_whole and len(outcome.present) > 4):
        return []
    common = outcome.counts.most_common(2)
    if len(common) < 2 or sum(count for _, count in common) < (1 + MOSTLY) / 2 * len(outcome.present):
        return []
    return sorted((label for label, _ in common), key=lambda label: label.lower() not in _NEGATIVE)


def guess_task(prediction: SampledColumn, outcome: SampledColumn) -> tuple[str, str]:
    """The task, and why."""
    if prediction.is_nested:
        return _nested_task(prediction, outcome)
    classes = two_classes(outcome)
    if classes:
        is_score = prediction.is_probability or (prediction.is_numeric and not outcome.is_numeric)
        known = Classes(classes)
        stray = len(prediction.present) - sum(known.find(label) is not None for label in prediction.labels)
        only_two = len(outcome.counts) <= 2
        if is_score or (only_two and (not stray or (prediction.is_numeric and not prediction.is_whole))):
            return "binary", "the outcomes are of two classes"
    if not outcome.is_numeric:
        return "multiclass", "the outcomes are labels"
    few = len(outcome.counts | prediction.counts) <= min(MOST_CLASSES // 3, len(outcome.present) // 3)
    if few and outcome.is_whole and prediction.is_whole:
        return "multiclass", "both columns are a few whole numbers; for counts, write regression"
    return "regression", "the outcomes are numbers"


def class_settings(task: type[Task], prediction: SampledColumn, outcome: SampledColumn) -> Iterator[Setting]:
    if task.class_count == "two":
        classes = two_classes(outcome) or _labels(outcome)[:2]
        if classes != ["0", "1"]:
            yield Setting("classes", _by_score(classes, prediction, outcome), "negative, positive: check the order")
        if prediction.is_numeric and not prediction.is_probability and len(prediction.counts) > 2:
            yield Setting("scores", "raw", "the predictions are not probabilities")
            yield Setting("threshold", float(np.nanmedian(prediction.numbers)), "their median: set your own")
    elif task.class_count == "listed":
        first = prediction.present[0]
        is_vector = task.is_scalar and isinstance(first, list)
        classes = _ordered(_labels(outcome) if is_vector else [*_labels(outcome), *_labels(prediction)])
        if is_vector and outcome.is_whole and len(classes) < len(first):
            classes = [str(position) for position in range(len(first))]
        why = "in the order of the probabilities: check it" if is_vector else "those in the sample; others are rejected"
        yield Setting("classes", classes, why)


def _nested_task(prediction: SampledColumn, outcome: SampledColumn) -> tuple[str, str]:
    first = next(filter(None, prediction.present), prediction.present[0])
    items = list(first.values()) if isinstance(first, dict) else first
    if any(isinstance(item, dict) for item in items):
        if isinstance(first, dict):
            return "segmentation", "the predictions are masks"
        return "detection", "the predictions are boxes"
    if not outcome.is_nested:
        if isinstance(first, dict) and outcome.is_numeric and all(key.startswith("0.") for key in first):
            return "regression", "the predictions are quantiles"
        return "multiclass", "the predictions are probabilities of classes"
    lengths = {len(value) for value in prediction.present if isinstance(value, list)}
    if isinstance(first, dict) or (len(lengths) > 1 and len(_labels(prediction)) <= MOST_CLASSES):
        return "multilabel", "each outcome is a list of classes"
    return "ranking", "each prediction is a list of items"


def _labels(column: SampledColumn) -> list[str]:
    found: dict[str | None, None] = {}
    for value in column.present:
        for label in value if isinstance(value, list | dict) else [value]:
            with suppress(Invalid):
                found[text(label)] = None
    return list(filter(None, found))


def _ordered(labels: Iterable[Any]) -> list[str]:
    """Numbers go by size, and `1.0` is `1`."""
    try:
        return [text(number) or "" for number in sorted(set(map(float, labels)))]
    except ValueError:
        return sorted(set(labels))


def _by_score(classes: list[str], prediction: SampledColumn, outcome: SampledColumn) -> list[str]:
    """The positive class is the one that the model scores higher."""
    if prediction.file != outcome.file or len(prediction.counts) <= 2:
        return classes
    scored = [
        prediction.numbers[(np.array(outcome.labels, object) == label) & ~np.isnan(prediction.numbers)]
        for label in classes
    ]
    return classes[::-1] if all(map(len, scored)) and scored[0].mean() > scored[-1].mean() else classes

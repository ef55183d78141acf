"""Tells the task from the shape of predictions or outcomes that are lists or mappings."""

from typing import NamedTuple

from monitor.starter import names
from monitor.starter.columns import SampledColumn, in_order

MOST_LABELS = 30  # more are the items of a ranking


class NestedTask(NamedTuple):
    task: str
    why: str
    classes: list[str]


def nested_task(prediction: SampledColumn, outcome: SampledColumn, given: str | None) -> NestedTask | None:
    """None if no task has these shapes. No data is checked here, so one of the columns must be named for its role."""
    found = (given, "") if given else _by_shape(prediction, outcome)
    if not found or not (names.has_role(prediction.name) or names.has_role(outcome.name)):
        return None
    return NestedTask(*found, in_order(prediction.classes + outcome.classes))


def _by_shape(prediction: SampledColumn, outcome: SampledColumn) -> tuple[str, str] | None:
    if not prediction.is_nested:
        return None
    first = next(filter(None, prediction.present), prediction.present[0])
    if not isinstance(first, list | dict):
        return None
    items = list(first.values()) if isinstance(first, dict) else first
    objects = [item for item in items if isinstance(item, dict)]
    if objects and outcome.is_nested:
        if isinstance(first, dict):
            return ("segmentation", "the predictions are masks") if "counts" in objects[0] else None
        return ("detection", "the predictions are boxes") if "bbox" in objects[0] else None
    if isinstance(first, dict) and not all(type(item) in (int, float) for item in items):
        return None  # a record, whose fields are columns of their own
    if objects or not outcome.is_nested:
        are_levels = isinstance(first, dict) and all(key.startswith("0.") for key in first)
        return ("regression", "the predictions are quantiles") if are_levels and outcome.is_numeric else None
    lengths = {len(value) for value in prediction.present if isinstance(value, list)}
    if isinstance(first, dict) and isinstance(outcome.present[0], dict):
        return None
    if isinstance(first, dict) or (len(lengths) > 1 and len(prediction.classes) <= MOST_LABELS):
        return "multilabel", "each outcome is a list of classes"
    return "ranking", "each prediction is a list of items"

"""Which of a model's stored rows are asked for."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from monitor.columns import Mask, Rows, column, length
from monitor.config import ModelConfig
from monitor.decode.batch import Problems, segment_column, segment_hash
from monitor.decode.cells import Cells
from monitor.decode.features import CATEGORY, feature_column, feature_values
from monitor.decode.spelling import spelling
from monitor.errors import UserError, suggest
from monitor.windows.segments import MISSING, OTHER

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})?\.\.({_NUMBER})?")


@dataclass(frozen=True)
class Selection:
    since: float = -math.inf
    until: float = math.inf
    where: dict[str, list[str]] = field(default_factory=dict)  # a row has one of the values of every field
    limit: float = math.inf
    pending: bool = False  # the predictions that wait, in place of the pairs

    def matches(self, rows: Rows, clock: str, model: ModelConfig) -> Mask:
        chosen: Mask = (self.since <= rows[clock]) & (rows[clock] < self.until)
        for name, values in self.where.items():
            chosen &= np.any([_has(rows, name, value, model) for value in values], axis=0)
        return chosen


def read_conditions(conditions: Iterable[str], model: ModelConfig) -> dict[str, list[str]]:
    """Reads each `FIELD:VALUE`. Both may hold colons, so the longest field that fits is taken."""
    fields = list(dict.fromkeys([*chain(*model.slicings), *model.features]))
    where: dict[str, list[str]] = {}
    for condition in conditions:
        name = max((name for name in fields if condition.startswith(f"{name}:")), key=len, default=None)
        if ":" not in condition:
            raise UserError(f"where: write {condition[:100]!r} as FIELD:VALUE")
        if name is None:
            wrong = condition.partition(":")[0][:100]
            hint = suggest(wrong, fields) if fields else "the model has none"
            raise UserError(f"where: {wrong!r} is not among `segments` and `features`; {hint}")
        value = condition[len(name) + 1 :]
        if value == OTHER:
            raise UserError(f"where: {OTHER} is no value of {name!r}; the rows have their own values")
        where.setdefault(name, []).append("" if value == MISSING else value)
    return where


def _has(rows: Rows, name: str, value: str, model: ModelConfig) -> Mask:
    """Where a field has this value: a text, or for a feature also a number or a range `FROM..TO`."""
    found = np.zeros(length(rows), bool)
    if name in chain(*model.slicings):
        found |= column(rows, segment_column(name), 0) == segment_hash(spelling(value))
    if name in model.features:
        stored = column(rows, feature_column(name))
        wanted = feature_values(Cells(name, [value], Problems()), {})[0]
        found |= np.isnan(stored) if np.isnan(wanted) else stored == wanted
        bounds = _RANGE.fullmatch(value)
        if bounds:
            found |= (float(bounds[1] or -math.inf) <= stored) & (stored < float(bounds[2] or CATEGORY))
    return found

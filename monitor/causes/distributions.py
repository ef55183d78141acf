"""How a feature's values are spread, now against before."""

from dataclasses import replace
from typing import Any

import numpy as np

from monitor.causes.evidence import Sides, TextFinder
from monitor.causes.fields import Field, fit_field
from monitor.causes.words import range_words
from monitor.columns import column
from monitor.decode.features import CATEGORY, feature_column
from monitor.windows.segments import MISSING

MOST_CATEGORIES = 10
LEAST_MODE_SHARE = 0.1

_LEVELS = np.arange(1, 7) / 7  # of either side, so at most 13 bins


def distribution(feature: str, sides: Sides, find_texts: TextFinder) -> dict[str, Any]:
    """Its `bins`, each with a `label` and its share of the rows `before` and `now`: ranges first, then categories."""
    field = fit_field(feature, feature_column(feature), sides, _LEVELS, MOST_CATEGORIES)
    field = _with_own_bin_for_mode(field, sides)
    bins = field.bins_of(sides.rows)
    before, now = (np.bincount(bins[side], minlength=field.size) / side.sum() for side in (~sides.is_now, sides.is_now))
    numbers = len(field.edges)
    categories = numbers + np.argsort(-(before + now)[numbers:-1], kind="stable")
    described = []
    for at in [*range(numbers), *categories, field.size - 1]:
        if not before[at] + now[at]:
            continue
        values = sides.rows[field.source][bins == at]
        if at == field.size - 1:
            label = "other"
        elif at < numbers and values.min() == values.max():
            label = f"{values[0]:,.12g}"
        else:
            value = field.describe(np.arange(field.size) == at, sides.rows, find_texts)
            label = range_words(value) if isinstance(value, dict) else str(value)
            if value == MISSING:
                label = "missing"
        described.append({"label": label, "before": float(before[at]), "now": float(now[at])})
    return {"feature": feature, "bins": described}


def _with_own_bin_for_mode(field: Field, sides: Sides) -> Field:
    """A feature that is stuck at 0 must show as 0, and not as a range that holds it."""
    values = column(sides.now.rows, field.source)
    distinct, counts = np.unique(values[values < CATEGORY], return_counts=True)
    if not len(distinct) or counts.max() < LEAST_MODE_SHARE * len(values):
        return field
    mode = distinct[counts.argmax()]
    either = column(sides.rows, field.source)
    following = np.sort(either[(either > mode) & (either < CATEGORY)])[:1]
    return replace(field, edges=np.union1d(field.edges, [mode, *following]))

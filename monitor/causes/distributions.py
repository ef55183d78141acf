"""How a feature's values are spread, now against before."""

from typing import Any

import numpy as np

from monitor.causes.evidence import Sides, TextFinder
from monitor.causes.fields import fit_field
from monitor.causes.words import range_words
from monitor.decode.features import feature_column
from monitor.windows.segments import MISSING

MOST_CATEGORIES = 10

_LEVELS = np.arange(1, 7) / 7  # of either side, so at most 13 bins


def distribution(feature: str, sides: Sides, find_texts: TextFinder) -> dict[str, Any]:
    """Its `bins`, each with a `label` and its share of the rows `before` and `now`: ranges first, then categories."""
    field = fit_field(feature, feature_column(feature), sides, _LEVELS, MOST_CATEGORIES)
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
            label = range_words(value) if isinstance(value, dict) else "missing" if value == MISSING else str(value)
        described.append({"label": label, "before": float(before[at]), "now": float(now[at])})
    return {"feature": feature, "bins": described}

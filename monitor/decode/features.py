"""Reads a listed input field into one column, whether it holds numbers or categories."""

import math
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Floats
from monitor.decode.cells import MAX_NUMBER, Cells, is_blank

# A category is a hash from here up, beyond every number. Its text is not stored.
CATEGORY = 10 * MAX_NUMBER


def feature_column(name: str) -> str:
    return f"feature:{name}"


def feature_values(cells: Cells) -> Floats:
    """The feature's column, NaN where absent. An odd input is what drift is there to show, so none is rejected."""
    numbers = cells.plain_numbers()
    if numbers is not None:
        return numbers.clip(-MAX_NUMBER, MAX_NUMBER)
    values = cells.as_list()
    try:
        known = {value: _value(value) for value in set(values)}
    except TypeError:
        return np.fromiter(map(_value, values), float, len(values))
    return np.fromiter(map(known.__getitem__, values), float, len(values))


def _value(value: Any) -> float:
    if value is None or is_blank(value):
        return math.nan
    text = str(value).strip()
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return CATEGORY * (1 + xxh3_64_intdigest(text.encode()) / 2**64)
    return min(max(number, -MAX_NUMBER), MAX_NUMBER)

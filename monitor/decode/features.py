"""Reads a listed input field into one column, whether it holds numbers or categories, and gives its values back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Floats, Ints, Rows, column, select
from monitor.decode.cells import MAX_NUMBER, MAX_TEXT, Cells, factorize, is_blank
from monitor.decode.spelling import SURE_DURATION, seconds_of
from monitor.roles import Role

# A category is a hash from here up, beyond every number. Its text is stored with the segment names, under the bits of
# that hash as an integer.
CATEGORY = 10 * MAX_NUMBER


def feature_column(name: str) -> str:
    return f"feature:{name}"


def is_feature(name: str) -> bool:
    """Whether this is a name that `feature_column` gives."""
    return name.startswith("feature:")


def feature_values(cells: Cells, names: dict[int, str]) -> Floats:
    """The feature's column, NaN where absent; `names` learns each category's text, cut to `MAX_TEXT` characters.

    An odd input is what drift is there to show, so none is rejected.
    """
    numbers = cells.plain_numbers()
    if numbers is not None:
        return numbers.clip(-MAX_NUMBER, MAX_NUMBER)
    values = cells.as_list()
    try:
        distinct, which = factorize(values)
    except TypeError:
        distinct, which = factorize([None if value is None else str(value) for value in values])
    known = np.array(list(map(_value, distinct)), float)
    for at in np.flatnonzero(known >= CATEGORY).tolist():
        names[int(known.view(np.int64)[at])] = str(distinct[at]).strip()[:MAX_TEXT]
    return known.take(which)


def category_keys(rows: Rows) -> list[Ints]:
    """For each feature, the key under which the names hold the text of each row that has a category."""
    features = [values for name, values in rows.items() if is_feature(name)]
    return [values[values >= CATEGORY].view(np.int64) for values in features]


def name_keys(rows: Rows) -> set[int]:
    """The keys of all the names that these rows use: of their segment values and their categories."""
    hashes = [*select(rows, Role.SEGMENT).values(), *category_keys(rows)]
    return {key for values in hashes for key in np.unique(values).tolist()} - {0}


def feature_texts(rows: Rows, feature: str, names: Mapping[int, str]) -> list[str | float | None]:
    """Each row's value as it was sent: a category's text or a number. `names` are those stored with the rows.

    None stands for a value that is absent, and for a category without a stored text, as in rows from format 1.
    """
    values = column(rows, feature_column(feature))
    keys = np.ascontiguousarray(values).view(np.int64).tolist()
    return [value if value < CATEGORY else names.get(key) for value, key in zip(values.tolist(), keys, strict=True)]


def _value(value: Any) -> float:
    if value is None or is_blank(value):
        return math.nan
    text = str(value).strip()
    seconds = seconds_of(text) if SURE_DURATION.fullmatch(text) else None
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text)) if seconds is None else seconds
    except ValueError:
        return CATEGORY * (1 + xxh3_64_intdigest(text.encode()) / 2**64)
    return min(max(number, -MAX_NUMBER), MAX_NUMBER)

"""The columns of a multiclass model's pairs.

`prediction` and `outcome` are positions in `classes`. `probabilities` is sparse, so many classes stay cheap.
"""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Column, Floats, Mask, Rows, length
from monitor.decode.cells import Classes
from monitor.decode.nested import Holders, in_order, positions, read_probabilities, repeats
from monitor.ragged import as_lists, unpack_lists
from monitor.roles import declare_prediction_columns

PROBABILITY = np.dtype([("class", "<u2"), ("probability", "<f8")])

ROUNDING = 1e-2  # how far from 1 a row's probabilities may sum: logs often round them to two or three places

declare_prediction_columns("probabilities")


def probabilities(rows: Rows) -> Rows:
    """The probabilities above 0, as `row`, `class` and `probability`. A prediction of a bare class has none."""
    return unpack_lists(rows.get("probabilities", np.empty(0, object)), PROBABILITY)


def has_probabilities(rows: Rows) -> Mask:
    if "probabilities" not in rows:
        return np.zeros(length(rows), bool)
    return rows["probabilities"].astype(bool)


def is_outcome(pairs: Rows, items: Rows) -> Mask:
    """Which of the pairs' `probabilities` are of the class that happened."""
    happened: Mask = items["class"] == pairs["outcome"][items["row"]]
    return happened


def outcome_probability(pairs: Rows, items: Rows) -> Floats:
    """What each pair's `probabilities` gave to its outcome; NaN if it has none."""
    given = np.where(has_probabilities(pairs), 0.0, np.nan)
    happened = is_outcome(pairs, items)
    given[items["row"][happened]] = items["probability"][happened]
    return given


def named_probabilities(mappings: Holders, classes: Classes) -> Rows:
    """The items of `{class: probability}` mappings."""
    items = {"row": mappings.row, "class": positions(mappings.items(), classes)}
    items = in_order(items | {"probability": read_probabilities(mappings.values())}, "class")
    mappings.reject(items["row"][repeats(items, "class")], "names a class twice")
    return items


def write_probabilities(packed: Column, classes: Sequence[str]) -> list[dict[str, float]]:
    """Each list of `PROBABILITY` as a mapping, which is empty where it is absent."""
    items = unpack_lists(packed, PROBABILITY)
    entries = [
        (classes[at], one) for at, one in zip(items["class"].tolist(), items["probability"].tolist(), strict=True)
    ]
    return [dict(one or ()) for one in as_lists(packed, entries, items["row"])]

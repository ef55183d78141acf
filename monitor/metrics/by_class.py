"""Metrics that multiclass and multilabel models share: those of each class's TP, FP and FN, and their averages."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.metrics.registry import SHARE, Breakdown, Metrics
from monitor.windows.accumulators import Table

# Turns an accumulator's table into one with a row per group and class: `class`, the weights `tp`, `fp` and `fn`, and
# how many pairs had the class as their outcome (`outcomes`) and as their prediction (`predictions`).
PerClass = Callable[[Table], Table]


class ClassScore(NamedTuple):
    name: str
    title: str
    formula: str
    undefined: str
    of: Callable[[Table], Floats]
    support: Callable[[Table], Floats]


def class_f1(rows: Table) -> Floats:
    scores: Floats = 2 * rows["tp"] / (2 * rows["tp"] + rows["fp"] + rows["fn"])
    return scores


CLASS_SCORES = (
    ClassScore(
        "precision",
        "precision",
        "TP / (TP+FP)",
        "the class is never predicted",
        lambda rows: rows["tp"] / (rows["tp"] + rows["fp"]),
        lambda rows: rows["predictions"],
    ),
    ClassScore(
        "recall",
        "recall",
        "TP / (TP+FN)",
        "the class is never the outcome",
        lambda rows: rows["tp"] / (rows["tp"] + rows["fn"]),
        lambda rows: rows["outcomes"],
    ),
    ClassScore(
        "f1",
        "F1",
        "2TP / (2TP+FP+FN)",
        "the class does not occur",
        class_f1,
        lambda rows: np.maximum(rows["outcomes"], rows["predictions"]),
    ),
)


def macro(rows: Table, values: Floats) -> Floats:
    """The mean over the classes that occur, with 0/0 as 0."""
    occurs = rows["tp"] + rows["fp"] + rows["fn"] > 0
    return rows.total(np.nan_to_num(values)) / rows.total(occurs)


def _macro(table: Table, per_class: PerClass, score: ClassScore) -> Floats:
    rows = per_class(table)
    return macro(rows, score.of(rows))


def _weighted(table: Table, per_class: PerClass, score: ClassScore) -> Floats:
    rows = per_class(table)
    weight = rows["tp"] + rows["fn"]
    return rows.total(weight * np.nan_to_num(score.of(rows))) / rows.total(weight)


def _micro(table: Table, per_class: PerClass, score: ClassScore) -> Floats:
    rows = per_class(table)
    return score.of(Table({name: rows.total(name) for name in ("tp", "fp", "fn")}, table.size))


def _each(table: Table, classes: tuple[str, ...], per_class: PerClass, score: ClassScore) -> Breakdown:
    rows = per_class(table)
    names = [classes[position] for position in rows["class"].tolist()]
    return Breakdown(rows["group"], {"class": names}, score.of(rows), score.support(rows))


def register(
    metrics: Metrics, needs: Callable[..., object], per_class: PerClass, defaults: set[str], undefined: str
) -> None:
    """Adds `macro_`, `weighted_`, `micro_` and `class_` forms of precision, recall and F1.

    `undefined` says when the averages are.
    """
    for score in CLASS_SCORES:
        title = score.title
        formula = score.formula
        forms: list[tuple[str, Callable[..., Floats | Breakdown], str, str]] = [
            ("macro", _macro, f"Mean {title} of the classes that occur.", f"mean over classes of {formula}"),
            ("weighted", _weighted, f"Mean {title} of the classes, by their outcomes.", f"Σ share × {formula}"),
            ("micro", _micro, f"The {title} of all classes pooled.", f"{formula}, with each summed over classes"),
            ("class", _each, f"The {title} of one class.", formula),
        ]
        for form, value, help, spelled in forms:
            name = f"{form}_{score.name}"
            metrics.add(
                name=name,
                help=help,
                formula=spelled,
                undefined=score.undefined if form == "class" else undefined,
                unit="ratio",
                better="higher",
                range=SHARE,
                needs=needs,
                labels=("class",) if form == "class" else (),
                default=name in defaults,
            )(partial(value, per_class=per_class, score=score))

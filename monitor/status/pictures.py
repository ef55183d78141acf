"""The pictures that a task can ask for, as numbers to draw."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from monitor.columns import Column, Rows, length, take
from monitor.status.numbers import short
from monitor.status.scope import Scope
from monitor.tasks.base import PictureKind
from monitor.tasks.binary.score_metrics import SCORES
from monitor.tasks.ranking import Hits
from monitor.tasks.regression.pairs import error

Picture = dict[str, Any]

MOST_POINTS, MOST_CLASSES, MOST_CURVES, MOST_RANKS = 600, 12, 4, 20


def pictures(scope: Scope) -> list[Picture]:
    if not scope.report.samples[scope.window][0]:
        return []
    return [picture for kind in scope.report.plan.task.pictures for picture in _DRAW[kind](scope)]


def _plot(kind: str, title: str, pairs: int, axes: tuple[str, str], *lines: Picture, **more: Any) -> Picture:
    return {"kind": kind, "title": title, "pairs": pairs, "x_label": axes[0], "y_label": axes[1], "lines": lines} | more


def _line(x: Column, y: Column, name: str | None = None) -> Picture:
    return {"name": name, "x": short(x), "y": short(y)}


def _residuals(scope: Scope) -> Iterator[Picture]:
    if not length(scope.pairs) or not (known := np.isfinite(error(scope.pairs))).any():
        return
    errors, predictions = error(scope.pairs)[known], scope.pairs["prediction"][known]
    shown = np.linspace(0, len(errors) - 1, min(len(errors), MOST_POINTS)).astype(int)
    shown = shown[np.argsort(predictions[shown])]
    label = "outcome − prediction"
    yield _plot("points", "Residuals", len(shown), ("prediction", label), _line(predictions[shown], errors[shown]))
    # One wild value would squeeze all the others into one bar.
    low, high = np.quantile(errors, [0.005, 0.995], method="nearest")
    width = (high - low) / min(31, 2 * np.sqrt(len(errors)) // 1) or abs(low) or 1
    counts = np.bincount(np.rint((errors.clip(low, high) - low) / width).astype(int))
    bars = _line(low + width * np.arange(len(counts)), counts)
    yield _plot("bars", "Spread of residuals", len(errors), (label, "pairs"), bars)


def _score_curves(scope: Scope) -> Iterator[Picture]:
    """ROC and reliability, a line for each variant."""
    config = scope.report.plan.config
    aggregates, size = scope.aggregates(SCORES)
    table = aggregates.table(scope.window, SCORES).rows
    variants = {one.value: group for group, one in enumerate(aggregates.segments) if one.field == config.variant}
    groups: dict[Any, int] = variants or {None: 0}
    curves = {name: take(table, table["group"] == group) for name, group in groups.items() if table}
    curves = {name: one for name, one in curves.items() if length(one) and not np.isin(one["score"], (0, 1)).all()}
    curves = dict(sorted(curves.items())[:MOST_CURVES])
    if lines := [_roc(one, name) for name, one in curves.items() if one["positive"].any() and one["negative"].any()]:
        yield _plot("curve", "ROC curve", size, ("false positive rate", "true positive rate"), *lines, diagonal=True)
    if curves and config.scores == "probability":
        lines = [_reliability(one, name) for name, one in curves.items()]
        yield _plot("dots", "Reliability", size, ("mean score", "share positive"), *lines, diagonal=True)


def _roc(scores: Rows, name: str | None) -> Picture:
    false, true = (np.append(0, np.cumsum(scores[one][::-1])) / scores[one].sum() for one in ("negative", "positive"))
    grid = np.linspace(0, 1, 101) ** 2  # closest where the curve is steepest
    return _line(grid, np.interp(grid, false, true), name)


def _reliability(scores: Rows, name: str | None) -> Picture:
    weight = scores["positive"] + scores["negative"]
    _, bins = np.unique((np.cumsum(weight) - weight / 2) * 10 // weight.sum(), return_inverse=True)
    total = np.bincount(bins, weight)
    return _line(
        np.bincount(bins, weight * scores["score"]) / total, np.bincount(bins, scores["positive"]) / total, name
    )


def _confusion(scope: Scope) -> Iterator[Picture]:
    """With too many classes to read, it shows those that are confused most."""
    cells, size = scope.breakdown("confusion")
    if not cells:
        return
    totals, mistakes = dict[str, float](), Counter[str]()
    for (outcome, prediction), weight in cells.items():
        totals[outcome] = totals.get(outcome, 0) + weight
        mistakes.update(dict.fromkeys((outcome, prediction), weight * (outcome != prediction)))
    kept = dict(mistakes.most_common(MOST_CLASSES))
    classes = [name for name in scope.report.plan.task.class_names if name in kept]
    yield {
        "kind": "matrix",
        "title": "Confusion matrix",
        "pairs": size,
        "classes": classes,
        "left_out": len(mistakes) - len(kept),
        "cells": [[cells.get((outcome, prediction), 0.0) for prediction in classes] for outcome in classes],
        "totals": [totals.get(outcome, 0.0) for outcome in classes],
    }


def _classes(scope: Scope) -> Iterator[Picture]:
    names = ("f1", "precision", "recall")
    columns, sizes = zip(*(scope.breakdown(f"class_{name}") for name in names), strict=True)
    if worst := sorted(columns[0], key=columns[0].__getitem__)[:100]:
        rows = [{"class": key[0], "values": [column.get(key) for column in columns]} for key in worst]
        yield {"kind": "table", "title": "Classes, worst first", "pairs": sizes[0], "metrics": names, "rows": rows}


def _first_hits(scope: Scope) -> Iterator[Picture]:
    if size := length(scope.pairs):
        hits = Hits(scope.pairs)
        first = hits.rank[np.unique(hits.row, return_index=True)[1]]
        shares = np.bincount(first, minlength=6)[1 : MOST_RANKS + 1] / size
        bars = _line(np.arange(1.0, len(shares) + 1), shares)
        yield _plot(
            "bars", "Rank of the first relevant item", size, ("rank", "share of lists"), bars, ratio={"y": True}
        )


def _pair_scores(scope: Scope) -> Iterator[Picture]:
    """A histogram of a score from 0 to 1, taken for each pair alone."""
    values = scope.pairs.get("alone", np.empty(0))
    values = values[np.isfinite(values)]
    if len(values):
        name = scope.report.plan.task.pair_score_name
        bars = _line(np.linspace(0, 1, 11), np.bincount(np.rint(values * 10).astype(int), minlength=11))
        yield _plot("bars", f"{name} of each pair", len(values), (name, "pairs"), bars, ratio={"x": True})


_DRAW: dict[PictureKind, Callable[[Scope], Iterator[Picture]]] = {
    "residuals": _residuals,
    "score_curves": _score_curves,
    "confusion": _confusion,
    "classes": _classes,
    "first_hits": _first_hits,
    "pair_scores": _pair_scores,
}

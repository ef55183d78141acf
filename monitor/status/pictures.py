"""The pictures that a task can ask for, as numbers to draw."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from monitor.columns import Column, Rows, length, take
from monitor.metrics.by_class import CLASS_SCORES
from monitor.metrics.reliability import ReliabilityBins
from monitor.status.numbers import short
from monitor.status.scope import Scope
from monitor.tasks.base import PictureKind
from monitor.tasks.binary.score_metrics import SCORES
from monitor.tasks.ranking import Hits
from monitor.tasks.regression.pairs import error
from monitor.windows.segments import natural_order

Picture = dict[str, Any]

# As many as a picture can show legibly.
MOST_POINTS = 600
MOST_BARS = 31
MOST_CLASSES = 12  # in a confusion matrix
MOST_LISTED_CLASSES = 100
MOST_CURVES = 4
MOST_RANKS = 10


def pictures(scope: Scope) -> list[Picture]:
    if not scope.report.samples[scope.window][0]:
        return []
    return [picture for kind in scope.report.plan.task.pictures for picture in _DRAW[kind](scope)]


def _plot(kind: str, title: str, pairs: int, axes: tuple[str, str], *lines: Picture, **more: Any) -> Picture:
    return {"kind": kind, "title": title, "pairs": pairs, "x_label": axes[0], "y_label": axes[1], "lines": lines} | more


def _line(x: Column, y: Column, name: str | None = None) -> Picture:
    return {"name": name, "x": short(x), "y": short(y)}


def _residuals(scope: Scope) -> Iterator[Picture]:
    if not length(scope.pairs):
        return
    errors = error(scope.pairs)
    known = np.isfinite(errors)
    if not known.any():
        return
    errors = errors[known]
    predictions = scope.pairs["prediction"][known]
    shown = np.linspace(0, len(errors) - 1, min(len(errors), MOST_POINTS)).astype(int)
    shown = shown[np.argsort(predictions[shown])]
    label = "outcome − prediction"
    yield _plot("points", "Residuals", len(shown), ("prediction", label), _line(predictions[shown], errors[shown]))
    yield _plot("bars", "Spread of residuals", len(errors), (label, "pairs"), _histogram(errors))


def _histogram(values: Column) -> Picture:
    # One wild value would squeeze all the others into one bar.
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    bar_count = min(MOST_BARS, np.floor(2 * np.sqrt(len(values))))
    if (values == np.rint(values)).all():  # such as stars, which get a bar each
        bar_count = min(bar_count, max(high - low, 1))
    width = (high - low) / bar_count or abs(low) or 1  # equal values get one bar, of any width
    counts = np.bincount(np.rint((values.clip(low, high) - low) / width).astype(int))
    return _line(low + width * np.arange(len(counts)), counts)


def _score_curves(scope: Scope) -> Iterator[Picture]:
    """ROC and reliability, a line for each variant."""
    config = scope.report.plan.config
    aggregates, size = scope.aggregates(SCORES)
    table = aggregates.table(scope.window, SCORES).rows
    variants = {one.value: group for group, one in enumerate(aggregates.segments) if one.field == config.variant}
    groups: dict[Any, int] = variants or {None: 0}
    curves = {name: take(table, table["group"] == group) for name, group in groups.items() if table}
    curves = {name: one for name, one in curves.items() if length(one) and not np.isin(one["score"], (0, 1)).all()}
    curves = {name: curves[name] for name in sorted(curves, key=lambda name: natural_order(name or ""))[:MOST_CURVES]}
    lines = [_roc(one, name) for name, one in curves.items() if one["positive"].any() and one["negative"].any()]
    if lines and scope.report.plan.task.can_know("auc"):
        yield _plot("curve", "ROC curve", size, ("false positive rate", "true positive rate"), *lines, diagonal=True)
    if curves and config.scores == "probability":
        lines = [_reliability(one, name) for name, one in curves.items()]
        yield _plot("dots", "Reliability", size, ("mean score", "share positive"), *lines, diagonal=True)


def _roc(scores: Rows, name: str | None) -> Picture:
    def rates(weights: Column) -> Column:
        """The share of this class that each threshold selects, from the highest threshold down."""
        shares: Column = np.append(0, np.cumsum(weights[::-1])) / weights.sum()
        return shares

    grid = np.linspace(0, 1, 101) ** 2  # closest where the curve is steepest
    return _line(grid, np.interp(grid, rates(scores["negative"]), rates(scores["positive"])), name)


def _reliability(scores: Rows, name: str | None) -> Picture:
    weight = scores["positive"] + scores["negative"]
    bins = ReliabilityBins(scores["score"], sizes=weight)
    mean_score = bins.total(weight * scores["score"]) / bins.total(weight)
    return _line(mean_score, bins.total(scores["positive"]) / bins.total(weight), name)


def _confusion(scope: Scope) -> Iterator[Picture]:
    """The confusion matrix. Of too many classes to read, it shows those that are confused most."""
    cells, size = scope.breakdown("confusion")
    if not cells:
        return
    totals: dict[str, float] = {}
    mistakes: Counter[str] = Counter()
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
    """Each class's scores, the class with the lowest F1 first."""
    names = sorted(score.name for score in CLASS_SCORES)  # which puts F1 first
    columns, sizes = zip(*(scope.breakdown(f"class_{name}") for name in names), strict=True)
    f1 = columns[0]
    worst = sorted(f1, key=lambda key: f1[key])[:MOST_LISTED_CLASSES]
    if worst:
        rows = [{"class": key[0], "values": [column.get(key) for column in columns]} for key in worst]
        yield {"kind": "table", "title": "Classes, worst first", "pairs": sizes[0], "metrics": names, "rows": rows}


def _first_hits(scope: Scope) -> Iterator[Picture]:
    size = length(scope.pairs)
    if size:
        hits = Hits(scope.pairs)
        first = hits.rank[np.unique(hits.row, return_index=True)[1]]
        ranked = np.bincount(np.minimum(first, MOST_RANKS + 1), minlength=MOST_RANKS + 2)[1:]
        shares = np.append(ranked, size - len(first)) / size
        labels = [*map(str, range(1, MOST_RANKS + 1)), "later", "none"]
        bars = _line(np.arange(1.0, len(shares) + 1), shares)
        yield _plot("shares", "Rank of the first relevant item", size, ("rank", "share of lists"), bars, labels=labels)


def _pair_scores(scope: Scope) -> Iterator[Picture]:
    """A histogram of a score from 0 to 1, taken for each pair alone."""
    values = scope.pairs.get("alone", np.empty(0))
    values = values[np.isfinite(values)]
    if len(values):
        name = scope.report.plan.task.pair_score_name
        bars = _line(np.linspace(0, 1, 11), np.bincount(np.rint(values * 10).astype(int), minlength=11))
        yield _plot("bars", f"{name} of each pair", len(values), (name, "pairs"), bars, ratio={"x": True})


def _pair_values(scope: Scope) -> Iterator[Picture]:
    """The same for a value that has no bounds."""
    values = scope.pairs.get("alone", np.empty(0))
    if len(values):
        name = scope.report.plan.task.pair_score_name
        yield _plot("bars", f"Spread of {name}s", len(values), (name, "count"), _histogram(values))


_DRAW: dict[PictureKind, Callable[[Scope], Iterator[Picture]]] = {
    "residuals": _residuals,
    "score_curves": _score_curves,
    "confusion": _confusion,
    "classes": _classes,
    "first_hits": _first_hits,
    "pair_scores": _pair_scores,
    "pair_values": _pair_values,
}

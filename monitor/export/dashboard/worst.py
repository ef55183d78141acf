"""Where a model goes wrong: its worst segments, its worst classes, and the classes that it confuses."""

from collections.abc import Callable, Sequence

from monitor.config.alerts import AlertSpec
from monitor.export.dashboard.panels import Json, Query, bars, lines, matrix, tall
from monitor.export.dashboard.queries import WINDOW, picked
from monitor.export.dashboard.shown import Shown
from monitor.metrics.configured import ConfiguredMetric
from monitor.pipeline.plan import Plan
from monitor.series import SAMPLES, by_segment

_WORST = 10  # as many lines as one chart can tell apart
_LARGEST_MATRIX = 20  # classes; more columns do not fit a panel
_MIN_SAMPLES = AlertSpec.model_fields["min_samples"].default  # a smaller segment would rank worst by chance


def segments(shown: Shown) -> list[Json]:
    shown = shown.where(_ranks_segments)
    if not shown.plans:
        return []

    def value(at: str) -> str:
        sizes = f"max by (model, field, segment) ({picked(by_segment(SAMPLES), WINDOW)}{at})"
        values = shown.query(by_segment(shown.series), by=["field", "segment"], at=at)
        return f"({values} and {sizes} >= {_MIN_SAMPLES})"

    scope = f"Of the segments with at least {_MIN_SAMPLES} pairs in the window."
    return _now_and_over_time(shown, "segments", value, "{{model}} {{field}}={{segment}}", scope)


def classes(shown: Shown) -> list[Json]:
    def value(at: str) -> str:
        return shown.query(shown.series, by=["class"], at=at)

    scope = "Of the classes that occur in the window."
    return _now_and_over_time(shown, "classes", value, "{{model}} {{class}}", scope)


def confusions(shown: Shown) -> list[Json]:
    return [_confusion(Shown(shown.configured, [plan]), plan.name, plan.task.class_names) for plan in shown.plans]


def _ranks_segments(plan: Plan, configured: ConfiguredMetric) -> bool:
    """Whether this metric ranks the model's segments.

    The first metric that has an alert does, or else the first of all; and so does each that segments are judged on.
    """
    alerted = [alert.subject.configured for alert in plan.alerts if alert.subject.configured]
    first = next((one for one in [*alerted, *plan.metrics] if one in plan.metrics and plan.has_baseline(one)), None)
    judged = [alert.subject.configured for alert in plan.alerts if alert.spec.per_segment or alert.only]
    return bool(plan.config.slicings) and plan.has_baseline(configured) and configured in [first, *judged]


def _now_and_over_time(shown: Shown, parts: str, value: Callable[[str], str], legend: str, scope: str) -> list[Json]:
    """Two panels of the worst `parts`. `value` makes their query, given an `@` modifier or none."""
    better = shown.configured.metric.better
    key = shown.title
    pick = "bottomk" if better == "higher" else "topk"
    order = "sort" if better == "higher" else "sort_desc"

    def worst(at: str) -> str:
        badness = f"abs({value(at)})" if better == "zero" else value(at)
        return f"{pick} by (model) ({_WORST}, {badness})"

    now = f"{order}({value('')} and {worst('')})"
    # Picked once, at the end of the range: picked at each step, the lines would come and go.
    history = f"{value('')} and {worst(' @ end()')}"
    about = f"{scope}\n\n{shown.description}"
    return [
        bars(f"Worst {parts} now: {key}", about, shown.unit, Query(now, legend), signed=better == "zero"),
        lines(f"The same {parts} over time: {key}", about, shown.unit, [Query(history, legend)]),
    ]


def _confusion(shown: Shown, model: str, names: Sequence[str]) -> Json:
    cells = shown.query(shown.series, by=["outcome", "prediction"])
    if len(names) <= _LARGEST_MATRIX:
        about = "Pairs in the window, by weight. A row is a real outcome, and a column is what the model predicted."
        # Only cells that occur have a series. A class that lacked its row or its column would shift the diagonal.
        square = f"{cells} or 0 * {_diagonal(cells, 'outcome', 'prediction')}"
        square += f" or 0 * {_diagonal(cells, 'prediction', 'outcome')}"
        return tall(matrix(f"Confusion: {model}", about, square, "outcome", "prediction"), 5 + len(names))
    # PromQL cannot compare two labels, but it can drop the cells that copying one onto the other leaves as they are.
    diagonal = _diagonal(cells, "outcome", "prediction")
    wrong = f"sort_desc(topk({2 * _WORST}, {cells} unless {diagonal}))"
    about = "The commonest mistakes in the window, by weight."
    query = Query(wrong, "{{outcome}} taken for {{prediction}}")
    return tall(bars(f"Confusion: {model}", about, "short", query), 14)


def _diagonal(cells: str, source: str, target: str) -> str:
    """A cell for each value of the label `source`, with the same value in `target`."""
    return f'label_replace(max by (model, {source}) ({cells}), "{target}", "$1", "{source}", "(.*)")'

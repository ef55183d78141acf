"""The panels that set canaries and variants against their control."""

from collections.abc import Sequence

from monitor import series
from monitor.detect.comparison.metrics import compared_metrics
from monitor.export.dashboard.panels import DASHED, GREY, NO_POINTS, Json, Query, Row, lines, style, timeline
from monitor.export.dashboard.queries import equals, of_models, picked
from monitor.export.dashboard.shown import Shown
from monitor.metrics.configured import ConfiguredMetric
from monitor.pipeline.plan import Plan

_SIDE = "model, segment, against"
_LEGEND = "{{model}} {{segment}} − {{against}}"

# Of several daemons' verdicts, the last in this order is shown.
_VERDICTS = {
    "too_early": ("Too early", GREY),
    "better": ("Better", "green"),
    "equal": ("Equal", "blue"),
    "worse": ("Worse", "red"),
}
_BOUNDS = style("/ (lower|upper)$/", DASHED | NO_POINTS, "byRegexp")
_KEY = (
    "The value minus the control's, over all their matched pairs. The dashes are its 95% interval, which stays valid "
    "however often it is looked at."
)


def comparison_row(plans: Sequence[Plan]) -> Row:
    comparing = [plan for plan in plans if plan.compares]
    by_metric: dict[ConfiguredMetric, list[Plan]] = {}
    for plan in comparing:
        for compared in compared_metrics(plan.task):
            by_metric.setdefault(compared.configured, []).append(plan)
    differences = [_difference(Shown(configured, models)) for configured, models in by_metric.items()]
    return Row("Comparisons", [_verdicts(comparing), *differences] if comparing else [])


def _verdicts(plans: Sequence[Plan]) -> Json:
    sides = []
    for code, verdict in enumerate(_VERDICTS):
        having = picked(series.COMPARISON_VERDICT, of_models(plans), equals("verdict", verdict))
        sides.append(f"{code} * ({having} == 1)")
    query = Query(f"max by ({_SIDE}, metric) ({' or '.join(sides)})", _LEGEND + " {{metric}}")
    about = "Each canary or variant against its control. Equal means that they surely differ by less than the margin."
    return timeline("Verdicts", about, query, list(_VERDICTS.values()))


def _difference(shown: Shown) -> Json:
    configured = shown.configured
    matchers = [of_models(shown.plans), equals("metric", configured.metric.name), *shown.parameter_matchers]
    queries = [
        Query(f"{shown.worst} by ({_SIDE}) ({picked(series.COMPARISON_DIFFERENCE, *matchers)})", _LEGEND),
        Query(f"min by ({_SIDE}) ({picked(series.COMPARISON_LOWER, *matchers)})", _LEGEND + " lower"),
        Query(f"max by ({_SIDE}) ({picked(series.COMPARISON_UPPER, *matchers)})", _LEGEND + " upper"),
    ]
    return lines(f"Difference in {shown.title}", f"{shown.description}\n\n{_KEY}", shown.unit, queries, [_BOUNDS])

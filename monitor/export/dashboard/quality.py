"""Each metric over time, with its interval, baseline, estimate and limits."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from monitor.export.dashboard.panels import DASHED, NO_POINTS, Json, Query, fixed, lines, style
from monitor.export.dashboard.queries import WINDOW, equals, picked
from monitor.export.dashboard.shown import Shown
from monitor.export.rule import any_model_of
from monitor.metrics.configured import ConfiguredMetric
from monitor.pipeline.plan import Plan
from monitor.series import SAMPLES, Companion, companion

_COLOURS = ("blue", "purple", "orange", "green", "yellow", "#3cb8b2", "#d16ba5", "#a0785a")  # red is for limits
_STYLES = [
    style(
        "/ (lower|upper)$/",
        NO_POINTS | {"custom.lineWidth": 0, "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}},
        "byRegexp",
    ),
    style("/ baseline$/", NO_POINTS | DASHED, "byRegexp"),
    style("/ estimated$/", NO_POINTS | {"custom.lineStyle": {"fill": "dot", "dash": [0, 10]}}, "byRegexp"),
    style("/ limit$/", NO_POINTS | DASHED | {"color": fixed("red")}, "byRegexp"),
]
_KEY = (
    "The band is the 95% interval, the dashes are the baseline, the dots are the estimate from predictions without "
    "outcomes, and red is an alert's limit."
)


def over_time(shown: Shown) -> Json:
    having: dict[Companion, Shown] = {
        "lower": shown.where(Plan.has_interval),
        "upper": shown.where(Plan.has_interval),
        "baseline": shown.where(Plan.has_baseline),
        "estimated": shown.where(lambda plan, configured: configured in plan.estimated),
    }
    queries = [Query(shown.query(shown.series), "{{model}}")]
    for line, some in having.items():
        if some.plans:
            queries.append(Query(some.query(companion(shown.series, line)), "{{model}} " + line))
    for plan in shown.plans:
        queries += _limits(plan, shown.configured)
    styles = [*_per_model(shown.plans), *_STYLES]
    return lines(shown.title, f"{shown.description}\n\n{_KEY}", shown.unit, queries, styles)


def _limits(plan: Plan, configured: ConfiguredMetric) -> Iterator[Query]:
    """A level line for each limit on the metric over all pairs, drawn only while its alert's window is picked."""
    for alert in plan.alerts:
        spec = alert.spec
        if alert.subject.kind != "metric" or alert.subject.configured != configured or spec.per_segment or alert.only:
            continue
        in_window = picked(SAMPLES, equals("model", plan.name), WINDOW, equals("window", alert.windows[0].label))
        for limit in spec.outside or (spec.above, spec.below):
            if limit is not None:
                yield Query(f"0 * max by (model) ({in_window}) + {limit!r}", f"{{{{model}}}} {alert.name} limit")


def _per_model(plans: Sequence[Plan]) -> Iterator[Json]:
    """The styles that give a model's lines one colour, and fill the band between its two bounds."""
    for plan, colour in zip(plans, cycle(_COLOURS)):
        yield style(f"/^{any_model_of([plan.name])}( |$)/", {"color": fixed(colour)}, "byRegexp")
        yield style(f"{plan.name} upper", {"custom.fillBelowTo": f"{plan.name} lower", "custom.fillOpacity": 15})

"""Each metric over time, with its interval, baseline, estimate and limits."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from monitor.export.dashboard.panels import Json, Query, fixed, lines, style
from monitor.export.dashboard.queries import WINDOW, equals, series
from monitor.export.dashboard.shown import Shown
from monitor.pipeline.plan import Plan

_COLOURS = ("blue", "purple", "orange", "green", "yellow", "#3cb8b2", "#d16ba5", "#a0785a")  # red is for limits
_DASHED = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}, "custom.lineWidth": 1}
_THIN = {"custom.showPoints": "never"}
_STYLES = [
    style(
        "/ (lower|upper)$/",
        _THIN | {"custom.lineWidth": 0, "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}},
        "byRegexp",
    ),
    style("/ baseline$/", _THIN | _DASHED, "byRegexp"),
    style("/ estimated$/", _THIN | {"custom.lineStyle": {"fill": "dot", "dash": [0, 10]}}, "byRegexp"),
    style("/ limit$/", _THIN | _DASHED | {"color": fixed("red")}, "byRegexp"),
]
_KEY = (
    "The band is the 95% interval, the dashes are the baseline, the dots are the estimate from predictions without "
    "outcomes, and red is an alert's limit."
)


def over_time(shown: Shown) -> Json:
    having = {
        "lower": shown.where(Plan.has_interval),
        "upper": shown.where(Plan.has_interval),
        "baseline": shown.where(Plan.has_baseline),
        "estimated": shown.where(lambda plan, configured: configured in plan.estimated),
    }
    queries = [
        Query(shown.value(), "{{model}}"),
        *(Query(one.value(f"model_{{}}_{end}"), f"{{{{model}}}} {end}") for end, one in having.items() if one.plans),
        *_limits(shown),
    ]
    styles = [*_per_model(shown.plans), *_STYLES]
    return lines(shown.configured.key, f"{shown.description}\n\n{_KEY}", shown.unit, queries, styles)


def _limits(shown: Shown) -> Iterator[Query]:
    """Each is drawn only while its alert's window is the one picked."""
    for plan in shown.plans:
        for alert in plan.alerts:
            spec, subject = alert.spec, alert.subject
            if (
                subject.kind == "metric"
                and subject.configured == shown.configured
                and not (spec.per_segment or alert.only)
            ):
                own = series(
                    "model_samples", equals("model", plan.name), WINDOW, equals("window", alert.windows[0].label)
                )
                for limit in spec.outside or (spec.above, spec.below):
                    if limit is not None:
                        yield Query(f"0 * max by (model) ({own}) + {limit!r}", f"{{{{model}}}} {alert.name} limit")


def _per_model(plans: Sequence[Plan]) -> Iterator[Json]:
    """A model's lines share a colour, and its two bounds make a band."""
    for plan, colour in zip(plans, cycle(_COLOURS)):
        yield style(f"/^{plan.name.replace('.', '[.]')}( |$)/", {"color": fixed(colour)}, "byRegexp")
        yield style(f"{plan.name} upper", {"custom.fillBelowTo": f"{plan.name} lower", "custom.fillOpacity": 15})

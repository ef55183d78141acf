"""The top of the dashboard: is each model healthy?"""

from collections.abc import Sequence

from monitor.export.blind import blind_rules
from monitor.export.dashboard.panels import Query, Row, tall, tiles, timeline
from monitor.export.dashboard.queries import TARGETS, equals, of_models, one_of, series
from monitor.pipeline.plan import Plan

_GREY = "#808080"
_MODEL_STATES = [
    ("No alerts set", _GREY),
    ("Too little data", _GREY),
    ("Healthy", "green"),
    ("Healthy, with a notice", "blue"),
    ("Check the pipeline", "orange"),
    ("Degraded", "red"),
    ("Monitor down", "purple"),
]
_ALERT_STATES = [("Too little data", _GREY), ("OK", "green"), ("Breached", "red")]


def health_row(plans: Sequence[Plan]) -> Row:
    state = Query(_model_state(plans), "{{model}}")
    meaning = (
        "Every model, whichever is picked.\n\n"
        "- Degraded: an alert is breached.\n"
        "- Check the pipeline: a rule says that events have stopped, are rejected or cannot be stored.\n"
        "- With a notice: only an alert of severity `info` is breached.\n"
        "- Too little data: no alert can be judged."
    )
    panels = [
        tall(tiles("Now", meaning, state, _MODEL_STATES), 3 + (len(plans) + 3) // 4),
        tall(timeline("Over time", meaning, state, _MODEL_STATES), _height_of(len(plans))),
    ]
    if alerts := sum(len(plan.alerts) for plan in plans):
        breached, evaluable = (
            f"max by (model, alert) ({series(f'model_alert_{x}')})" for x in ("breached", "evaluable")
        )
        verdict = Query(f"2 * {breached} > 0 or {evaluable}", "{{model}} {{alert}}")
        meaning = "Each alert's verdict, before its `for` has passed. One segment that breaches it is enough."
        panels.append(tall(timeline("Alerts", meaning, verdict, _ALERT_STATES), _height_of(alerts)))
    return Row("Health", panels, across=2)


def _model_state(plans: Sequence[Plan]) -> str:
    """`or` keeps the first of its sides that has the model, so the gravest state comes first."""
    models = of_models(plans)
    blind = dict.fromkeys(rule["alert"] for plan in plans for rule in blind_rules(plan))
    del blind["ModelMonitorDown"]  # it keeps firing for a while after the monitor is back

    def highest(name: str, *matchers: str) -> str:
        return f"max by (model) ({name}{{{', '.join([TARGETS, *matchers])}}})"

    sides = []
    for plan in plans:
        model = equals("model", plan.name)
        sides.append(f"6 * absent(model_samples{{{TARGETS}, {model}}})")
        if grave := [alert.name for alert in plan.alerts if alert.spec.severity != "info"]:
            sides.append(f"5 * {highest('model_alert_breached', model, one_of('alert', grave))} > 0")
    sides += [
        f'4 * max by (model) (ALERTS{{alertstate="firing", {models}, {one_of("alertname", list(blind))}}})',
        f"3 * {highest('model_alert_breached', models)} > 0",
        f"1 + {highest('model_alert_evaluable', models)}",
        f"0 * {highest('model_samples', models)}",
    ]
    return "\nor ".join(sides)


def _height_of(lanes: int) -> int:
    return min(3 + lanes, 24)

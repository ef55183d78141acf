"""The top of the dashboard: is each model healthy?"""

import math
from collections.abc import Sequence

from monitor import series
from monitor.export.dashboard.panels import GREY, Json, Query, Row, tall, tiles, timeline
from monitor.export.dashboard.queries import equals, of_daemons, of_models, picked
from monitor.health.state import State
from monitor.pipeline.plan import Plan

_DOWN = ("Monitor down", "purple")  # the one state that the daemon cannot report itself
_MODEL_STATES = {
    State.DEGRADED: ("Degraded", "red"),
    State.BLIND: ("Check the pipeline", "orange"),
    State.NOTICE: ("Healthy, with a notice", "blue"),
    State.HEALTHY: ("Healthy", "green"),
    State.UNJUDGED: ("Too little data", GREY),
    State.NO_ALERTS: ("No alerts set", GREY),
    State.WAITING: ("Waiting for pairs", GREY),
}
_ALERT_STATES = [("Too little data", GREY), ("OK", "green"), ("Breached", "red")]
_MEANING = (
    "Every model, whichever is picked, as its status page has it.\n\n"
    "- Degraded: an alert is breached.\n"
    "- Check the pipeline: events have stopped, are rejected or cannot be stored. The status page says more.\n"
    "- With a notice: only an alert of severity `info` is breached.\n"
    "- Too little data: no alert can be judged."
)

# In rows of Grafana's grid.
_FRAME_HEIGHT = 3  # a panel's title and axis
_MAX_HEIGHT = 24  # about one screen
_TILES_A_ROW = 4


def health_row(plans: Sequence[Plan]) -> Row:
    query = Query(_model_state(plans), "{{model}}")
    states = [_DOWN, *(_MODEL_STATES[state] for state in State)]
    panels = [
        tall(tiles("Now", _MEANING, query, states), _height_of(math.ceil(len(plans) / _TILES_A_ROW))),
        tall(timeline("Over time", _MEANING, query, states), _height_of(len(plans))),
    ]
    alerts = sum(len(plan.alerts) for plan in plans)
    if alerts:
        panels.append(tall(_alerts(), _height_of(alerts)))
    return Row("Health", panels, across=2)


def _model_state(plans: Sequence[Plan]) -> str:
    """The query for each model's state: 0 if it is down, or else its place in `State`, counted from 1.

    `or` keeps the first of its sides that has the model, so of several daemons the gravest state is shown.
    """
    sides = [f"0 * absent({of_daemons(series.SAMPLES.name, equals('model', plan.name))})" for plan in plans]
    for place, state in enumerate(State, 1):
        in_state = of_daemons(series.STATE.name, of_models(plans), equals("state", state))
        sides.append(f"{place} * max by (model) ({in_state} == 1)")
    return "\nor ".join(sides)


def _alerts() -> Json:
    breached = f"max by (model, alert) ({picked(series.ALERT_BREACHED)})"
    evaluable = f"max by (model, alert) ({picked(series.ALERT_EVALUABLE)})"
    query = Query(f"2 * {breached} > 0 or {evaluable}", "{{model}} {{alert}}")
    meaning = "Each alert's verdict, before its `for` has passed. One segment that breaches it is enough."
    return timeline("Alerts", meaning, query, _ALERT_STATES)


def _height_of(lanes: int) -> int:
    return min(_FRAME_HEIGHT + lanes, _MAX_HEIGHT)

"""PromQL as a dashboard holds it."""

import json
from collections.abc import Sequence

from monitor.pipeline.plan import Plan
from monitor.series import Series

_DAEMONS = 'job=~"$job", instance=~"$instance"'
WINDOW = 'window="$window"'


def equals(label: str, text: str) -> str:
    """A matcher for any text. JSON's escapes suit PromQL; Grafana would take `$x` and `[[x]]` for its variables."""
    quoted = json.dumps(text, ensure_ascii=False).replace("$", r"\u0024").replace("[", r"\u005b")
    return f"{label}={quoted}"


def of_models(plans: Sequence[Plan]) -> str:
    """A matcher for these models. In their names, only a dot means something to a regular expression."""
    names = "|".join(plan.name for plan in plans).replace(".", "[.]")
    return f'model=~"{names}"'


def of_daemons(name: str, *matchers: str) -> str:
    """Selects a series of the daemons that the variables pick."""
    return name + "{" + ", ".join([_DAEMONS, *matchers]) + "}"


def picked(series: Series, *matchers: str) -> str:
    """Selects a series of the daemons and models that the variables pick."""
    return of_daemons(series.name, 'model=~"$model"', *matchers)


def rate(series: Series, by: str = "model") -> str:
    return f"sum by ({by}) (rate({picked(series)}[$__rate_interval]))"

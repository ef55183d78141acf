"""PromQL as a dashboard holds it."""

import json
from collections.abc import Sequence

from monitor.pipeline.plan import Plan

TARGETS = 'job=~"$job", instance=~"$instance"'
WINDOW = 'window="$window"'


def equals(label: str, text: str) -> str:
    """JSON's escapes are valid in PromQL. Grafana would take `$x` and `[[x]]` for its variables."""
    quoted = json.dumps(text, ensure_ascii=False).replace("$", r"\u0024").replace("[", r"\u005b")
    return f"{label}={quoted}"


def one_of(label: str, names: Sequence[str]) -> str:
    """For names of models and alerts, in which only a dot means something to a regular expression."""
    return f'{label}=~"{"|".join(names).replace(".", "[.]")}"'


def series(name: str, *matchers: str) -> str:
    """Of the models and daemons that the variables pick."""
    return name + "{" + ", ".join([TARGETS, 'model=~"$model"', *matchers]) + "}"


def rate(name: str, by: str = "model") -> str:
    return f"sum by ({by}) (rate({series(name)}[$__rate_interval]))"


def of_models(plans: Sequence[Plan]) -> str:
    return one_of("model", [plan.name for plan in plans])

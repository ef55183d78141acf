"""PromQL as a dashboard holds it."""

from collections.abc import Sequence

from monitor.export.rule import any_model_of, quoted, select
from monitor.pipeline.plan import Plan
from monitor.series import Series

_DAEMONS = 'job=~"$job", instance=~"$instance"'
WINDOW = 'window="$window"'


def equals(label: str, text: str) -> str:
    """A matcher for any text. Grafana would take `$x` and `[[x]]` for its variables."""
    escaped = quoted(text).replace("$", r"\u0024").replace("[", r"\u005b")
    return f"{label}={escaped}"


def of_models(plans: Sequence[Plan]) -> str:
    return f'model=~"{any_model_of(plan.name for plan in plans)}"'


def of_daemons(name: str, *matchers: str) -> str:
    """Selects a series of the daemons that the variables pick."""
    return select(name, _DAEMONS, *matchers)


def picked(series: Series, *matchers: str) -> str:
    """Selects a series of the daemons and models that the variables pick."""
    return of_daemons(series.name, 'model=~"$model"', *matchers)


def rate(series: Series, by: str = "model") -> str:
    return f"sum by ({by}) (rate({picked(series)}[$__rate_interval]))"

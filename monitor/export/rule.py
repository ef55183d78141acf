"""What every generated Prometheus rule is made of.

A rule names no model, so that models with the same alert share one. It keeps the labels of the daemon's scrape target,
so that staging and production each have their own alerts and numbers, and Alertmanager can route them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from monitor.config.values import MINUTE
from monitor.series import Series

BRIDGE = "5m"  # how long a verdict stands without a scrape: as long as `ModelMonitorDown` waits before it fires
SCOPE = "$scope"  # in an `expr`, stands for the matchers of the rule's models
DAEMON = "instance, pod"  # the labels that change when a daemon moves, which must start no new alert
MODEL = "{{ $labels.model }}"

# A template that sets `$own` to the matchers of the alert's model and deployment, each followed by a comma.
OWN = (
    '{{ $own := "" }}{{ range $name, $text := $labels }}'
    '{{ if not (match "^(alert|field|segment|feature)$" $name) }}{{ $own = printf "%s%s=%q," $own $name $text }}'
    "{{ end }}{{ end }}"
)


@dataclass(frozen=True)
class Rule:
    name: str
    expr: str
    summary: str
    description: str
    severity: str = "warning"
    pending_for: float = 5 * MINUTE
    keep_firing_for: float = 15 * MINUTE
    is_of_incident: bool = False
    labels: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Targets:
    """Where the daemons of a config run, if that is known."""

    labels: Mapping[str, str] = field(default_factory=dict)  # that all their series have
    namespace: str | None = None  # for an alert about a daemon that Prometheus has never seen

    def matchers(self, models: Sequence[str] = ()) -> list[str]:
        own = [f"{name}={quoted(value)}" for name, value in self.labels.items()]
        if len(models) > 1:
            return [f"model=~{quoted(any_model_of(models))}", *own]
        return [*(f"model={quoted(model)}" for model in models), *own]


def any_model_of(names: Iterable[str]) -> str:
    """A regular expression. In the names of models, only a dot means something to one."""
    return "|".join(names).replace(".", "[.]")


def quoted(text: str) -> str:
    """JSON's escapes are valid in PromQL and in Go templates, so any text stays text."""
    return json.dumps(text, ensure_ascii=False)


def select(name: str, *matchers: str) -> str:
    return f"{name}{{{', '.join(matchers)}}}"


def latest(series: Series, alert: str) -> str:
    """The query for the last sample of an alert's series, which a failed scrape does not interrupt."""
    return f"last_over_time({select(series.name, SCOPE, f'alert={quoted(alert)}')}[{BRIDGE}])"


def lookup(query: str, matchers: str, template: str) -> str:
    """Applies `template` to a query's result, if it has one. The variable `matchers` fills the query's `%s`."""
    return f"{{{{ with printf {quoted(query)} {matchers} | query }}}}{template}{{{{ end }}}}"


def literal(text: str) -> str:
    """A user's text inside an annotation, which is a Go template."""
    return f"{{{{ {quoted(text)} }}}}" if "{{" in text or text.endswith("{") else text

"""What every generated Prometheus rule is made of."""

import json
from typing import Any

from monitor.config.values import MINUTE, format_duration
from monitor.pipeline.plan import Plan
from monitor.series import Series

Rule = dict[str, Any]

BRIDGE = "5m"  # how long a verdict stands without a scrape: as long as `ModelMonitorDown` waits before it fires


def selector(**labels: str) -> str:
    """A PromQL label selector. JSON's escapes are valid in it, so any text stays text."""
    return "{" + ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items()) + "}"


def latest(series: Series, labels: str) -> str:
    """The query for a series' last sample, which a failed scrape does not interrupt. `labels` is a `selector`."""
    return f"last_over_time({series.name}{labels}[{BRIDGE}])"


def literal(text: str) -> str:
    """A user's text inside an annotation, which is a Go template."""
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if "{{" in text or text.endswith("{") else text


def rule(
    plan: Plan,
    name: str,
    expr: str,
    summary: str,
    description: str,
    *,
    severity: str = "warning",
    pending_for: float = 5 * MINUTE,
    keep_firing_for: float = 15 * MINUTE,
) -> Rule:
    return {
        "alert": name,
        "expr": expr,
        "for": format_duration(pending_for),
        "keep_firing_for": format_duration(keep_firing_for),
        "labels": {"severity": severity, "model": plan.name},
        "annotations": {"summary": summary, "description": description},
    }

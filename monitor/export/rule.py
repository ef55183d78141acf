"""What every generated Prometheus rule is made of."""

import json
from typing import Any

from monitor.config.values import MINUTE, format_duration
from monitor.pipeline.plan import Plan

Rule = dict[str, Any]


def selector(**labels: str) -> str:
    """JSON's escapes are valid in PromQL, so any text stays text."""
    return "{" + ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items()) + "}"


def literal(text: str) -> str:
    """A user's text inside an annotation, which is a Go template."""
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if "{{" in text or text.endswith("{") else text


def rule(
    plan: Plan,
    name: str,
    expr: str,
    summary: str,
    description: str,
    severity: str = "warning",
    pending: float = 5 * MINUTE,
    keep: float = 15 * MINUTE,
) -> Rule:
    return {
        "alert": name,
        "expr": expr,
        "for": format_duration(pending),
        "keep_firing_for": format_duration(keep),
        "labels": {"severity": severity, "model": plan.name},
        "annotations": {"summary": summary, "description": description},
    }

"""The rules as PrometheusRule resources, for the Prometheus Operator."""

import json
from typing import Any

# `kubectl apply` copies a resource into an annotation of up to 256 KiB, and the Operator refuses one over 512 KiB.
MAX_BYTES = 240 << 10


def prometheus_rules(rule_file: dict[str, Any], metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """As many as the rules need. Those after the first are named NAME-2, NAME-3 and so on."""
    (group,) = rule_file["groups"]
    return [
        {
            "apiVersion": "monitoring.coreos.com/v1",
            "kind": "PrometheusRule",
            "metadata": metadata | ({"name": f"{metadata['name']}-{number}"} if number > 1 else {}),
            "spec": {"groups": [group | {"rules": rules}]},
        }
        for number, rules in enumerate(_parts(group["rules"]), 1)
    ]


def _parts(rules: list[Any]) -> list[list[Any]]:
    parts: list[list[Any]] = []
    room = 0
    for rule in rules:
        size = _size(rule)
        if size > room:
            parts.append([])
            room = MAX_BYTES
        parts[-1].append(rule)
        room -= size
    return parts


def _size(rule: Any) -> int:
    """In Go's JSON, which writes each of <, > and & as six bytes."""
    text = json.dumps(rule)
    return len(text) + 5 * sum(map(text.count, "<>&"))

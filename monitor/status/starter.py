"""A command that sends a model its first events."""

import json
import shlex
from typing import Any
from urllib.parse import quote

from monitor.config import ModelConfig
from monitor.pipeline.plan import Plan


def curl_line(plan: Plan, url: str, needs_token: bool) -> str:
    fields = plan.config.fields
    events = [
        dict.fromkeys(fields.id, f"example-{number}") | {fields.prediction: prediction, fields.outcome: outcome}
        for number, (prediction, outcome) in enumerate(_pairs(plan.config), 1)
    ]
    address = shlex.quote(f"{url}/v1/models/{quote(plan.name)}/events")
    token = ' -H "Authorization: Bearer $MODEL_MONITOR_TOKEN"' if needs_token else ""
    body = shlex.quote(json.dumps(events, ensure_ascii=False))
    return f"curl {address}{token} -H 'Content-Type: application/json' -d {body}"


def _pairs(config: ModelConfig) -> list[tuple[Any, Any]]:
    a, b = (config.classes[0], config.classes[-1]) if config.classes else ("0", "1")
    box, mask = {"bbox": [10, 10, 40, 30], "class": a}, {a: {"size": [4, 4], "counts": [5, 6, 5]}}
    by_task: dict[str, list[tuple[Any, Any]]] = {
        "regression": [(10.5, 12), (21, 19.5)],
        "binary": [(0.8, b), (0.3, a)],
        "multiclass": [(a, a), (a, b)],
        "multilabel": [([a], [a]), ([a], [a, b])],
        "ranking": [(["a", "b", "c"], ["b"])],
        "detection": [([box | {"score": 0.9}], [box])],
        "segmentation": [(mask, mask)],
    }
    return by_task[config.task]

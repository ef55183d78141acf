"""A command that sends a model its first events."""

import json
import shlex
from urllib.parse import quote

from monitor.pipeline.plan import Plan


def curl_line(plan: Plan, url: str, needs_token: bool) -> str:
    events = [
        dict.fromkeys(plan.config.fields.id, f"example-{number}") | event
        for number, event in enumerate(plan.task.example_events(), 1)
    ]
    address = shlex.quote(f"{url}/v1/models/{quote(plan.name)}/events")
    token = ' -H "Authorization: Bearer $MODEL_MONITOR_TOKEN"' if needs_token else ""
    body = shlex.quote(json.dumps(events, ensure_ascii=False))
    return f"curl {address}{token} -H 'Content-Type: application/json' -d {body}"

"""A command that shows a new user that events get through. It is a dry run, so nothing is learned from it."""

import json
import shlex
from typing import Any
from urllib.parse import quote

from monitor.pipeline.plan import Plan

# Without the variable, curl asks for the token. It is not on the page, which may be on a shared screen.
_CREDENTIALS = ' -u "token${MODEL_MONITOR_TOKEN:+:$MODEL_MONITOR_TOKEN}"'


def curl_line(plan: Plan, url: str, needs_token: bool) -> str:
    events = [_id(plan, number) | event for number, event in enumerate(plan.task.example_events(), 1)]
    address = shlex.quote(f"{url}/v1/models/{quote(plan.name)}/events?dry_run=true")
    body = shlex.quote(json.dumps(events, ensure_ascii=False))
    return f"curl {address}{_CREDENTIALS if needs_token else ''} -H 'Content-Type: application/json' -d {body}"


def _id(plan: Plan, number: int) -> dict[str, Any]:
    """A part of a composite id may be a time as well, and must then read as one."""
    fields = plan.config.fields
    times = fields.timestamp, fields.outcome_timestamp
    return {part: f"2024-01-{number:02}T00:00:00Z" if part in times else f"example-{number}" for part in fields.id}

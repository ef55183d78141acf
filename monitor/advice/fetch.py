"""Gets advice from outside the daemon: by asking it, or while it is stopped from its data folder."""

import json
from pathlib import Path

from monitor.advice.advise import advise
from monitor.advice.words import Advice
from monitor.client.posting import Endpoint
from monitor.config import Config
from monitor.errors import UserError
from monitor.metrics.thresholds import Goal
from monitor.pipeline.plan import Plan
from monitor.pipeline.sample import newest_pairs_in_folder


def from_folder(data_dir: Path, plan: Plan, goals: list[Goal], pairs: int) -> Advice:
    return advise(newest_pairs_in_folder(data_dir, plan, pairs), goals)


def from_daemon(config: Config, url: str | None, plan: Plan, goals: list[Goal], pairs: int) -> Advice:
    base = url or f"{'https' if config.tls else 'http'}://{config.listen.local}"
    certificate = str(config.tls.cert_file) if config.tls and not url else None
    endpoint = Endpoint(plan.name, base, config.token, certificate, pinned=bool(certificate))
    with endpoint.ask("GET", "advice", {"goal": [goal.name for goal in goals], "pairs": pairs}) as response:
        body = response.read()
        if response.headers.get_content_type() != "application/json":
            raise UserError(f"{base} answered, but not as a model-monitor does")
    advice: Advice = json.loads(body)
    return advice

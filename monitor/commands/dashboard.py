"""Print the Grafana dashboard for a config."""

import json
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--title", default="Model monitor", help="default: %(default)s")
    parser.add_argument(
        "--uid", default="model-monitor", help="Grafana replaces the dashboard that has this id (default: %(default)s)"
    )


def run(arguments: Namespace) -> None:
    from monitor.export.dashboard import dashboard
    from monitor.pipeline.plan import load

    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", arguments.uid):
        raise UserError("--uid: Grafana allows up to 40 letters, digits, `_` and `-`")
    if not arguments.title.strip():
        raise UserError("--title: Grafana refuses a dashboard without one")
    _, plans = load(arguments.config, needs_secrets=False)
    print(json.dumps(dashboard(plans, arguments.title, arguments.uid), indent=2))

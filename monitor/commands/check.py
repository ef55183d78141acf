"""Validate a config."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)


def run(arguments: Namespace) -> None:
    from importlib.util import find_spec

    from monitor.config.server import check_exposure
    from monitor.notify.sending import check_receivers
    from monitor.pipeline.plan import load
    from monitor.sources.running import check_sources

    config, plans = load(arguments.config)
    try:
        check_exposure(config, config.listen)
    except UserError as error:
        raise UserError(f"{arguments.config}: listen: {error}") from None
    if find_spec("apprise"):  # a config may be checked where it is not run
        check_receivers(config)
    if find_spec("sqlalchemy") and any(plan.config.sql_sources for plan in plans):
        check_sources([plan for plan in plans if plan.config.sql_sources])
    print(f"{arguments.config} is valid")
    if config.notify:
        print(f"  receivers: {', '.join(config.receivers)}")
    for plan in plans:
        print(f"  {plan.name} ({plan.config.task})")
        print(f"    metrics: {', '.join(configured.key for configured in plan.metrics)}")
        print(f"    windows: {', '.join(window.label for window in plan.layout.windows)}")
        print(f"    alerts:  {', '.join(alert.name for alert in plan.alerts) or 'none'}")

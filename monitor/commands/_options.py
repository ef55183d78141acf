"""The options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.errors import UserError, suggest

if TYPE_CHECKING:
    from monitor.pipeline.plan import Plan


def add_daemon_arguments(parser: ArgumentParser) -> None:
    """How a command finds its daemon."""
    parser.add_argument("--url", help="the daemon (default: $MODEL_MONITOR_URL, or http://127.0.0.1:10464)")
    parser.add_argument("--ca-file", metavar="FILE", help="the certificates to trust, for https")
    parser.epilog = "The token, if the daemon has one, comes from $MODEL_MONITOR_TOKEN."


def chosen_plans(plans: list["Plan"], wanted: str | None) -> list["Plan"]:
    """That of the model which `--model` names, or else all."""
    names = [plan.name for plan in plans]
    if wanted is not None and wanted not in names:
        raise UserError(f"--model: no model is called {wanted!r}; {suggest(wanted, names)}")
    return [plan for plan in plans if wanted in (None, plan.name)]


def load_plans(arguments: Namespace) -> list["Plan"]:
    """The config's chosen plans. Files hold the events of one model, so with them there is exactly one."""
    from monitor.pipeline.plan import load

    _, plans = load(arguments.config, needs_secrets=False)
    plans = chosen_plans(plans, arguments.model)
    if arguments.files and len(plans) > 1:
        names = ", ".join(plan.name for plan in plans)
        raise UserError(f"the config has several models; pick one with --model: {names}")
    return plans


def duration_option(option: str, given: str) -> float:
    from monitor.config.values import parse_duration

    try:
        return parse_duration(given)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def check_output(option: str, path: Path, inputs: list[Path]) -> None:
    if path.resolve() in map(Path.resolve, inputs):
        raise UserError(f"{option}: {path} is one of the files to read")


def write_page(option: str, path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{option}: {path}: {error.strerror}") from None

"""Propose a config from a sample of your data."""

import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.errors import UserError, suggest


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="predictions and outcomes, in one or two")
    parser.add_argument("-o", "--output", metavar="CONFIG", type=Path, help="write a new file instead of printing")
    parser.add_argument("--model", metavar="NAME", help="the model's name (default: from the file's)")
    parser.add_argument("--prediction", metavar="COLUMN", help="instead of a guess")
    parser.add_argument("--outcome", metavar="COLUMN", help="instead of a guess")
    parser.add_argument("--task", help="instead of a guess")
    parser.add_argument(
        "--timestamp-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y', if the dates are ambiguous"
    )


def run(arguments: Namespace) -> None:
    from monitor.starter.propose import Given, Proposal
    from monitor.starter.writing import Setting, as_yaml
    from monitor.tasks import TASKS
    from monitor.terminal import printable

    if arguments.task and arguments.task not in TASKS:
        raise UserError(f"--task: {arguments.task!r} is not valid; {suggest(arguments.task, TASKS)}")
    given = Given(arguments.prediction, arguments.outcome, arguments.task, arguments.timestamp_format)
    proposal = Proposal(arguments.files, given)
    name = arguments.model or re.sub(r"\W+", "_", arguments.files[0].name.partition(".")[0])[:63] or "model"
    lines = as_yaml([Setting("models", (Setting(name, tuple(proposal.settings())),))])
    config = "\n".join(["# Proposed by `model-monitor init` from the first rows. Check the guesses.", *lines, ""])
    _write(config, arguments.output)

    if arguments.output or not sys.stdout.isatty():
        fields = f"prediction {proposal.prediction.name!r}, outcome {proposal.outcome.name!r}"
        print(printable(f"Proposed a {proposal.task} model with {fields}."), file=sys.stderr)
    command = shlex.join(["model-monitor", "replay", str(arguments.output or "CONFIG"), *map(str, arguments.files)])
    print(printable(f"Next: {command}"), file=sys.stderr)


def _write(config: str, path: Path | None) -> None:
    if path is None:
        sys.stdout.buffer.write(config.encode())
        sys.stdout.flush()
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(config)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None

"""Propose a config from your data, and try it on them."""

import re
import shlex
import shutil
import sys
import time
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from monitor.errors import UserError, suggest
from monitor.terminal import printable, progress_bar

if TYPE_CHECKING:
    from monitor.starter.propose import Proposal
    from monitor.starter.question import Given, Question
    from monitor.starter.sample import Files
    from monitor.starter.scores import ScoreProposal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", type=Path, nargs="+", help="predictions and outcomes, together or apart"
    )
    parser.add_argument("-o", "--output", metavar="CONFIG", type=Path, help="write a new file instead of printing")
    parser.add_argument("--model", metavar="NAME", help="the model's name (default: from the file's)")
    parser.add_argument("--prediction", metavar="COLUMN", help="instead of a guess; a,b,c for columns that go together")
    parser.add_argument("--outcome", metavar="COLUMN", help="instead of a guess; with --task score, the value")
    parser.add_argument("--task", help="instead of a guess")
    parser.add_argument(
        "--timestamp-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y', if the dates are ambiguous"
    )


def run(arguments: Namespace) -> None:
    from monitor.starter.question import Given
    from monitor.starter.sample import sample_files
    from monitor.starter.trial import trial
    from monitor.starter.writing import as_config
    from monitor.tasks import TASKS

    if arguments.task and arguments.task not in TASKS:
        raise UserError(f"--task: {arguments.task!r} is not valid; {suggest(arguments.task, TASKS)}")
    given = Given(arguments.prediction, arguments.outcome, arguments.task, arguments.timestamp_format)
    name = arguments.model or re.sub(r"\W+", "_", arguments.files[0].name.partition(".")[0])[:63] or "model"
    with TemporaryDirectory(prefix="model-monitor-") as folder:
        paths = [_rereadable(path, Path(folder, str(place))) for place, path in enumerate(arguments.files)]
        with progress_bar() as progress:
            files = sample_files(paths, progress)
        proposal = _settled(files, given)
        config = as_config(name, proposal.settings())
        with progress_bar() as progress:
            findings = trial(config, paths, time.time(), progress)
    _write(config, arguments.output)

    command = shlex.join(["model-monitor", "replay", str(arguments.output or "CONFIG"), *map(str, arguments.files)])
    for line in [*proposal.notes(), *findings, f"Next: {command}"]:
        print(printable(line), file=sys.stderr)


def _rereadable(path: Path, folder: Path) -> Path:
    """The files are read more than once, so a pipe is copied."""
    if not path.is_fifo():
        return path
    folder.mkdir()
    with path.open("rb") as pipe, (folder / path.name).open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return folder / path.name


def _settled(files: "Files", given: "Given") -> "Proposal | ScoreProposal":
    """The proposal, once the user has answered what is open. Without a terminal, a question is an error."""
    from monitor.starter.propose import Proposal, propose
    from monitor.starter.question import Question

    can_ask = sys.stdin.isatty() and sys.stderr.isatty()
    while True:
        try:
            proposal = propose(files, given, time.time())
            if isinstance(proposal, Proposal) and proposal.rivals and can_ask:
                answers = [one.answer for one in [proposal.reading, *proposal.rivals]]
                raise Question(f"{files}: several models predict the outcome.", answers)
            return proposal
        except Question as question:
            if not can_ask:
                raise
            given = replace(given, **_answer(question))


def _answer(question: "Question") -> dict[str, str]:
    answers = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    print(question.doubt, *(f"  {number}. {answer}" for number, answer in answers.items()), sep="\n", file=sys.stderr)
    while True:
        print("Which is right? Type its number, or nothing to stop: ", end="", file=sys.stderr, flush=True)
        typed = sys.stdin.readline().strip()
        if not typed:
            raise UserError("No config was written. Name the columns with --prediction and --outcome")
        if typed in answers:
            return answers[typed].options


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

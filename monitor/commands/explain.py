"""Say why a model got worse: which rows did, whether the mix got harder, or whether an input broke."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.commands._options import add_daemon_arguments, load_plans

if TYPE_CHECKING:
    from monitor.pipeline.plan import Plan

Described = dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*", help="read these, and not a running daemon")
    parser.add_argument("--model", metavar="NAME", help="only this model; with files, whose events they are")
    parser.add_argument(
        "--since", metavar="TIME", help="ISO 8601, or as in 6h (default: the open incident's onset, or the last day)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of sentences")
    add_daemon_arguments(parser)


def run(arguments: Namespace) -> int:
    from monitor.terminal import printable

    find = _from_files if arguments.files else _from_daemon
    found = [(plan, find(plan, arguments)) for plan in load_plans(arguments)]
    if arguments.json:
        print(json.dumps({plan.name: described for plan, described in found}, indent=2))
    else:
        print("\n\n".join("\n".join(map(printable, _lines(plan, described))) for plan, described in found))
    return 0


def _from_files(plan: "Plan", arguments: Namespace) -> Described:
    from monitor.decode.files.chunk import describe_rejection
    from monitor.decode.times import read_moment
    from monitor.replay.explain import explain_files
    from monitor.replay.summary import iso_time
    from monitor.service.tuning import tune_process
    from monitor.terminal import printable, progress_bar

    if arguments.since is not None:
        read_moment("--since", arguments.since, plan.zone, time.time())  # a mistake shows before the files are read
    tune_process()
    with progress_bar() as progress:
        explanation, contents = explain_files(plan, arguments.files, time.time(), progress, arguments.since)
    if contents.first_rejected:
        path, line, problem = contents.first_rejected[0]
        first = describe_rejection(path, line, problem.field, problem.error)
        print(printable(f"Rejected rows are left out: {contents.rejected:,}, as in {first}"), file=sys.stderr)
    return explanation.describe(iso_time)


def _from_daemon(plan: "Plan", arguments: Namespace) -> Described:
    from monitor.client.posting import Endpoint
    from monitor.replay.summary import iso_time

    endpoint = Endpoint(plan.name, arguments.url, ca_file=arguments.ca_file)
    with endpoint.ask("GET", "explanation", {"since": arguments.since}) as response:
        described: Described = json.loads(response.read())[plan.name]
    return described | {"since": iso_time(described["since"])}


def _lines(plan: "Plan", found: Described) -> Iterator[str]:
    from monitor.causes.words import number

    nouns = plan.task.nouns
    figures = f"no {nouns.pair}s"
    if found["samples"]:
        figures = f"{found['metric']} {number(found['value'])} in {found['samples']:,} {nouns.pair}s"
    if found["samples"] and found["baseline_samples"]:
        figures += f", against {number(found['baseline'])} in {found['baseline_samples']:,} healthy ones before"
    yield f"{plan.name} since {found['since']}: {figures}"
    for cause in found["causes"]:
        noun = nouns.prediction if cause["kind"] == "input" else nouns.pair
        yield f"  {cause['text']} ({cause['samples']:,} {noun}s)"
    if not found["causes"]:
        yield f"  {found['text']}."
    if not (plan.config.slicings or plan.config.features):
        yield "  List `segments` or `features` in the config, so that there is something to search."
    if "notice" in found:
        yield f"  {found['notice']}"

"""Run a config over files, on their own clock: the metrics, and the alerts that would have fired."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.commands._options import check_output, duration_option, load_plans, write_page
from monitor.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="CSV, JSON or Parquet, or a folder of them")
    parser.add_argument("--model", metavar="NAME", help="whose events these are, if the config has several models")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--by", choices=("hour", "day", "week", "month"), help="also give the metrics of each period")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write the page that `report` writes")
    parser.add_argument(
        "--every", metavar="DURATION", help="check the alerts on windows this often, as in 1m; it takes longer"
    )


def run(arguments: Namespace) -> int:
    from monitor.replay.page import as_html
    from monitor.replay.run import replay
    from monitor.replay.summary import summarise
    from monitor.replay.tables import as_text, rejections
    from monitor.service.tuning import tune_process
    from monitor.terminal import printable, progress_bar

    every = None if arguments.every is None else max(duration_option("--every", arguments.every), 1)
    (plan,) = load_plans(arguments)
    if arguments.html:
        check_output("--html", arguments.html, [arguments.config, *arguments.files])
    tune_process()
    with progress_bar() as progress:
        result = replay(plan, arguments.files, time.time(), progress, every, bool(arguments.html), arguments.by)
    if arguments.json:
        print(json.dumps({plan.name: summarise(result)}, indent=2), flush=True)
        sys.stderr.writelines(f"{printable(line)}\n" for line in [*rejections(result), *result.warnings])
    else:
        print(as_text(result), flush=True)
    if arguments.html:
        write_page("--html", arguments.html, as_html(result))
    if not result.accepted and not result.contents.rejected:
        raise UserError(f"{', '.join(map(str, arguments.files))}: no rows of data")
    return 1 if result.contents.rejected else 0

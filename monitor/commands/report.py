"""Write one self-contained page on a period: its totals, a table by period, and every incident with its reason."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.commands._options import add_daemon_arguments, check_output, load_plans, write_page
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.pipeline.plan import Plan


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*", help="read these, and not a running daemon")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, default=Path("report.html"), help="(report.html)")
    parser.add_argument("--model", metavar="NAME", help="only this model; with files, whose events they are")
    parser.add_argument("--since", metavar="TIME", help="ISO 8601, or as in 90d (default: all that is known)")
    parser.add_argument("--by", choices=("hour", "day", "week", "month"), help="the table's rows (default: to suit)")
    add_daemon_arguments(parser)


def run(arguments: Namespace) -> None:
    from monitor.decode.times import read_moment

    plans = load_plans(arguments)
    check_output("--output", arguments.output, [arguments.config, *arguments.files])
    if arguments.since is not None:
        read_moment("--since", arguments.since, plans[0].zone, time.time())  # so that a mistake shows at once
    page = _from_files(plans[0], arguments) if arguments.files else _from_daemon(plans, arguments)
    write_page("--output", arguments.output, page)
    print(f"Wrote {arguments.output}")


def _from_files(plan: "Plan", arguments: Namespace) -> str:
    from monitor.replay.page import as_html
    from monitor.replay.run import replay
    from monitor.replay.tables import rejections
    from monitor.service.tuning import tune_process
    from monitor.terminal import printable, progress_bar

    tune_process()
    with progress_bar() as progress:
        result = replay(plan, arguments.files, time.time(), progress, None, True, arguments.by, arguments.since)
    if not result.accepted and not result.contents.rejected:
        raise UserError(f"{', '.join(map(str, arguments.files))}: no rows of data")
    sys.stderr.writelines(f"{printable(line)}\n" for line in rejections(result))
    return as_html(result)


def _from_daemon(plans: list["Plan"], arguments: Namespace) -> str:
    from monitor.client.posting import Endpoint

    query = {"model": [plan.name for plan in plans], "since": arguments.since, "by": arguments.by}
    endpoint = Endpoint(plans[0].name, arguments.url, ca_file=arguments.ca_file)
    with endpoint.ask("GET", "/report", query) as answer:
        return answer.read().decode(errors="replace")

"""Have a running daemon erase all that it stores of some ids."""

import json
import sys
from argparse import ArgumentParser, Namespace

from monitor.commands._options import add_daemon_arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ids", metavar="ID", nargs="+", help="one of several fields is a JSON list. With -, read one a line from stdin"
    )
    parser.add_argument("--model", metavar="NAME", required=True)
    add_daemon_arguments(parser)


def run(arguments: Namespace) -> int:
    from monitor.client.posting import Endpoint
    from monitor.terminal import printable

    given = [line.strip() for line in sys.stdin if line.strip()] if arguments.ids == ["-"] else arguments.ids
    ids = list(dict.fromkeys(given))
    endpoint = Endpoint(arguments.model, arguments.url, ca_file=arguments.ca_file)
    with endpoint.ask("POST", "forget", body={"ids": ids}) as response:
        answer = json.loads(response.read())
    unknown = len(ids) - answer["forgotten"]
    print(f"Forgotten: {answer['forgotten']:,}" + (f". Not stored: {unknown:,}" if unknown else ""))
    if "notice" in answer:
        print(printable(answer["notice"]), file=sys.stderr)
    return 0

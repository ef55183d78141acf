"""Fetch a model's stored pairs from a running daemon, as a file that `replay` and pandas read."""

import gzip
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monitor.commands._options import add_daemon_arguments
from monitor.errors import UserError

_FORMATS = {".csv": "csv", ".ndjson": "ndjson", ".jsonl": "ndjson", ".parquet": "parquet"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", required=True)
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help=".csv, .ndjson or .parquet, .gz too; or -"
    )
    parser.add_argument("--format", choices=sorted(set(_FORMATS.values())), help="if the file's name does not say")
    parser.add_argument(
        "--where", metavar="FIELD=VALUE", action="append", default=[], help="a segment field or a feature; repeatable"
    )
    parser.add_argument("--since", metavar="TIME", help="ISO 8601, or a duration such as 6h")
    parser.add_argument("--until", metavar="TIME")
    parser.add_argument("--limit", metavar="ROWS", type=int)
    parser.add_argument("--pending", action="store_true", help="the predictions that wait for an outcome instead")
    add_daemon_arguments(parser)


def run(arguments: Namespace) -> int:
    from monitor.client.posting import Endpoint
    from monitor.terminal import printable

    path = arguments.output
    form = arguments.format or _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if not form and str(path) != "-":
        raise UserError(f"-o: end the name of {path} in .csv, .ndjson or .parquet, or give --format")
    for condition in arguments.where:
        if "=" not in condition:
            raise UserError(f"--where: write {condition!r} as FIELD=VALUE")
    query = {name: getattr(arguments, name) for name in ("since", "until", "limit", "pending")}
    query |= {"format": form, "where": [condition.replace("=", ":", 1) for condition in arguments.where]}
    endpoint = Endpoint(arguments.model, arguments.url, ca_file=arguments.ca_file)
    with _output(path) as file, endpoint.ask("GET", "pairs", query) as response:
        shutil.copyfileobj(response, file)
        notice = response.getheader("Notice")
    if notice:
        print(printable(notice), file=sys.stderr)
    return 0


@contextmanager
def _output(path: Path) -> Iterator[Any]:
    """A file gets its name only once it is whole."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    is_special = path.exists() and not path.is_file()  # as /dev/stdout is
    draft = path if is_special else path.with_name(f"{path.name}.part")
    try:
        with gzip.open(draft, "wb", 3) if path.suffix == ".gz" else open(draft, "wb") as file:
            yield file
        if not is_special:
            draft.replace(path)
    except OSError as error:
        raise UserError(f"-o: {path}: {error.strerror}") from None
    finally:
        if not is_special and draft.exists():
            draft.unlink()

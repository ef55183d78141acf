"""Post files of predictions or outcomes to a running daemon."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.commands._options import add_daemon_arguments, duration_option
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.client.posting import Endpoint, NotDelivered
    from monitor.terminal import ShowProgress

LISTED_ERRORS = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="CSV, JSON or Parquet, or a folder of them")
    parser.add_argument("--model", metavar="NAME", required=True, help="whose events these are")
    parser.add_argument("--retry-for", metavar="DURATION", default="1m", help="how long to wait for the daemon (1m)")
    add_daemon_arguments(parser)


def run(arguments: Namespace) -> int:
    from monitor.client.posting import Endpoint
    from monitor.decode.files.folders import files_in
    from monitor.terminal import progress_bar

    patience = duration_option("--retry-for", arguments.retry_for)
    endpoint = Endpoint(arguments.model, arguments.url, ca_file=arguments.ca_file)
    with progress_bar() as progress:
        rejected = [
            _send(path, given, endpoint, patience, progress) for given in arguments.files for path in files_in([given])
        ]
    return int(any(rejected))


def _send(path: Path, given: Path, endpoint: "Endpoint", patience: float, progress: "ShowProgress") -> int:
    """`given` is the file itself, or the folder that it was found in."""
    from xxhash import xxh3_128

    from monitor.client.posting import NotDelivered
    from monitor.decode.files.chunk import describe_rejection
    from monitor.decode.files.uploads import uploads_of
    from monitor.terminal import printable

    accepted = 0
    rejected = 0
    # The same file gives the same keys, so sending it again doubles nothing, even in rows without ids.
    so_far = xxh3_128(bytes(Path(path.name) if path == given else path.relative_to(given)))
    try:
        for upload in uploads_of(path):
            so_far.update(upload.body)
            answer = endpoint.deliver(upload.body, upload.content_type, _retrying(patience), so_far.hexdigest())
            for found in answer.errors[: max(LISTED_ERRORS - rejected, 0)]:
                error = describe_rejection(path, found.line + upload.line_offset, found.field, found.error)
                print(printable(error), file=sys.stderr)
            accepted += answer.accepted
            rejected += answer.rejected
            progress(f"Sending {path.name}", upload.progress)
    except UserError as error:
        where = f"{path}: " if isinstance(error, NotDelivered) else ""
        done = f"\n{accepted:,} rows were accepted before that; it is safe to send the file again" if accepted else ""
        raise UserError(f"{where}{error}{done}") from None
    if not accepted and not rejected and path == given:
        raise UserError(f"{path}: no rows of data")
    print(printable(f"{path}: {accepted:,} rows accepted, {rejected:,} rejected"))
    return rejected


def _retrying(patience: float) -> Callable[["NotDelivered", float], None]:
    deadline = None

    def pause(failure: "NotDelivered", seconds: float) -> None:
        nonlocal deadline
        if not failure.passing or not patience or (deadline and time.monotonic() >= deadline):
            raise failure
        if deadline is None and failure.status != 429:
            print(f"{failure}; trying again for {patience:g} s", file=sys.stderr)
        deadline = deadline or time.monotonic() + patience
        time.sleep(seconds)

    return pause

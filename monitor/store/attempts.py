"""Notes on work that is about to begin, so that the next start can tell what the process died of.

They are not synced, since they need only outlast the process. One that cannot be written or read counts as none.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_LAYOUT = struct.Struct("<qqq")


class StepAttempt(NamedTuple):
    """It has failed if the ledger still stands at `joined`."""

    joined: int = -1
    events: int = 0
    failures: int = 0  # of earlier steps that took just this one event


def read_step_attempt(folder: Path) -> StepAttempt:
    with suppress(OSError, struct.error):
        return StepAttempt(*_LAYOUT.unpack((folder / "join.attempt").read_bytes()))
    return StepAttempt()


def write_step_attempt(folder: Path, attempt: StepAttempt) -> None:
    with suppress(OSError):
        handle = os.open(folder / "join.attempt", os.O_WRONLY | os.O_CREAT, 0o644)  # to truncate would cost a flush
        try:
            os.write(handle, _LAYOUT.pack(*attempt))
        finally:
            os.close(handle)


def has_settle_attempt(folder: Path) -> bool:
    return os.path.exists(folder / "settle.attempt")


def write_settle_attempt(folder: Path, is_under_way: bool) -> None:
    path = folder / "settle.attempt"
    with suppress(OSError):
        if is_under_way:
            path.touch()
        else:
            path.unlink()


@contextmanager
def counting_deaths(folder: Path, work: str) -> Iterator[None]:
    """Adds a byte to a file, which is deleted unless the process dies meanwhile."""
    path = folder / f"{work}.deaths"
    with suppress(OSError), open(path, "ab") as file:
        file.write(b".")
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def deaths(folder: Path) -> int:
    """How many processes in a row have died in one kind of work."""
    with suppress(OSError):
        return max((path.stat().st_size for path in folder.glob("*.deaths")), default=0)
    return 0


def forget_deaths(folder: Path) -> None:
    with suppress(OSError):
        for path in folder.glob("*.deaths"):
            path.unlink()

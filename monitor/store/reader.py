"""Opens a stream's files without changing a byte of them."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.errors import StoreError
from monitor.store.database import READ_ONLY, Database
from monitor.store.inbox import Inbox
from monitor.store.ledger import LEDGER, Ledger
from monitor.store.migration import is_present_format, migrate


@dataclass(frozen=True)
class ReadOnlyFiles:
    """Both may be written to. What is written lasts only while they are open."""

    inbox: Inbox
    ledger: Ledger
    scratch: Path  # a temporary folder


@contextmanager
def read_only(folder: Path) -> Iterator[ReadOnlyFiles]:
    """The inbox is small, and is copied. The ledger is read where it is, unless it has to be changed to be read."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="model-monitor-")))
        try:
            in_place = _is_ready(folder / LEDGER)
            _copy(folder, "inbox.*", scratch)
            if not in_place:
                _copy(folder, f"{LEDGER}*", scratch)
                migrate(scratch)
            inbox = stack.enter_context(closing(Inbox(scratch, durable=True)))
            ledger = stack.enter_context(closing(Ledger(folder if in_place else scratch, True, read_only=in_place)))
            inbox.check_continues(ledger.progress.joined)
            yield ReadOnlyFiles(inbox, ledger, scratch)
        except StoreError as error:
            raise type(error)(str(error).replace(str(scratch), str(folder))) from error


def _is_ready(ledger: Path) -> bool:
    """Whether it is in the present format, with no transaction that a crash left half written."""
    journal = ledger.with_name(f"{LEDGER}-journal")
    if journal.exists():
        with open(journal, "rb") as file:
            if any(file.read(1)):  # SQLite zeroes the start of the journal to commit
                return False
    if not ledger.exists():
        return False
    with closing(Database(ledger, "", False, READ_ONLY)) as database:
        return is_present_format(database)


def _copy(folder: Path, pattern: str, scratch: Path) -> None:
    for path in folder.glob(pattern):
        try:
            shutil.copyfile(path, scratch / path.name)
        except OSError as error:
            raise StoreError(f"cannot copy {path} into {scratch.parent} to read it: {error.strerror}") from None

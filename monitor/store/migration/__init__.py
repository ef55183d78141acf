"""Brings a stream's files from format 1 to the present one.

It works in place, so that it needs little free disk however large the store is. Each transaction moves some rows from
an old table to a new one, and the last drops the old tables. After a crash it carries on with the rows that are left.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from monitor.store.attempts import forget_deaths
from monitor.store.database import Database
from monitor.store.inbox import INBOX
from monitor.store.ledger import LEDGER, Ledger
from monitor.store.migration.rows import move_batches, move_ledger_rows
from monitor.store.migration.state import convert_checkpoints, convert_state
from monitor.store.record_file import RecordFile, create_records

log = logging.getLogger(__name__)

_OLD_LEDGER = "state events events_notes id_pages pairs pairs_notes texts corrections snapshot"


def is_present_format(ledger: Database) -> bool:
    """The ledger is migrated last, so it speaks for the inbox too."""
    return _has_table(ledger, "records") and not _has_table(ledger, "state")


def migrate(folder: Path) -> None:
    """Does nothing to a stream that is new, or in the present format."""
    ledger_is_old = False
    if (folder / LEDGER).exists():
        with closing(Database(folder / LEDGER, "", True, "PERSIST")) as database:
            if is_present_format(database):
                return
            forget_deaths(folder)  # it carries on where it was stopped, so a death meanwhile is no fault of the model
            ledger_is_old = _begin(database)
    if (folder / INBOX).exists():
        _migrate_inbox(folder)
    if ledger_is_old:
        _migrate_ledger(folder)


def _begin(database: Database) -> bool:
    """Whether the file is in format 1. If so, it gains an empty table of records, unless it is damaged."""
    if not _has_table(database, "state"):
        return False
    if not _has_table(database, "records"):
        # Format 1 has no checksums, so only its structure can be checked.
        verdict = database.one("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise database.damage(" ".join(verdict.split()))
        create_records(database)
    return True


def _migrate_inbox(folder: Path) -> None:
    with closing(Database(folder / INBOX, "", True, "WAL")) as database:
        if not _begin(database):
            return
    with closing(RecordFile(folder / INBOX, True, "WAL")) as inbox, _as_damage(inbox), inbox.transaction():
        move_batches(inbox)
        convert_checkpoints(inbox)
        inbox.execute("DROP TABLE batches")
        inbox.execute("DROP TABLE state")


def _migrate_ledger(folder: Path) -> None:
    log.info("migrating %s from format 1", folder)
    with closing(Ledger(folder, durable=True)) as ledger, _as_damage(ledger):
        move_ledger_rows(ledger)
        with ledger.transaction():
            convert_state(ledger)
            for table in _OLD_LEDGER.split():
                ledger.execute(f"DROP TABLE {table}")


def _has_table(database: Database, name: str) -> bool:
    return bool(database.one("SELECT 1 FROM sqlite_master WHERE name = ?", name))


@contextmanager
def _as_damage(database: Database) -> Iterator[None]:
    """Without checksums, a damaged blob shows only in that it cannot be taken apart."""
    try:
        with database.naming_errors():
            yield
    except (msgspec.DecodeError, ValueError, TypeError, LookupError, SyntaxError, AttributeError) as error:
        raise database.damage(f"some of its format 1 data cannot be read: {error}") from error

"""Writes a SQLite file anew, so that nothing which was deleted from it stays in a free page, a gap or its journal."""

import shutil
from contextlib import closing
from pathlib import Path

from monitor.errors import StoreError
from monitor.store.database import Database
from monitor.store.folder import RESERVE_BYTES, sync


def check_room_to_rewrite(path: Path) -> None:
    needed = path.stat().st_size + RESERVE_BYTES
    if shutil.disk_usage(path).free < needed:
        raise StoreError(f"{path} has to be written anew, which takes {needed >> 20:,} MiB of free disk")


def rewrite(path: Path) -> None:
    """For a closed file with a rollback journal. A crash leaves either the old file or the new."""
    draft = _draft_of(path)
    try:
        with closing(Database(path, "", True, "PERSIST")) as database, database.naming_errors():
            database.execute("VACUUM INTO ?", (str(draft.absolute()),))
        shutil.copymode(path, draft)
        sync(draft)
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot write {path} anew: {error.strerror}") from None
    finally:
        remove_draft(path)


def remove_draft(path: Path) -> None:
    """What a crash has left of a rewriting. Its rows would never expire."""
    for draft in path.parent.glob(f"{_draft_of(path).name}*"):
        draft.unlink()


def _draft_of(path: Path) -> Path:
    return path.with_suffix(".new")

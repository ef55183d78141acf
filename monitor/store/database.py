"""A SQLite file, used for what it does best: atomic, durable writes of blobs. The rows are inside the blobs."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.errors import DamageError, StoreError
from monitor.store.folder import RESERVE_BYTES
from monitor.store.packing import pack, unpack

PAGE_BYTES = 16384
SPARE_PAGES = 2048

READ_ONLY = "read-only"  # in place of a journal mode

# The errors that come from a file's surroundings. All our statements are valid, so any other comes from its content.
_NOT_DAMAGE = tuple(f"SQLITE_{name}" for name in ("FULL", "IOERR", "CANTOPEN", "READONLY", "BUSY", "LOCKED", "PERM"))

_ARRAY = 1  # the msgpack extension type of a numpy array


class Database:
    """Not for two threads at once."""

    def __init__(self, path: Path, schema: str, durable: bool, journal: str) -> None:
        """`journal` is WAL for many small commits; PERSIST for few large ones, whose new pages it writes just once."""
        self.path = path
        self.is_read_only = journal == READ_ONLY
        with self.naming_errors():
            is_new = not path.exists() or not path.stat().st_size
            address = path.absolute().as_uri() + ("?immutable=1" if self.is_read_only else "")
            self._connection = sqlite3.connect(address, isolation_level=None, check_same_thread=False, uri=True)
        self.execute = self._connection.execute
        self.executemany = self._connection.executemany
        if not self.is_read_only:
            with self.closed_on_error():
                self._prepare(schema, is_new, durable, journal if durable else "OFF")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.naming_errors(), self._connection:
            self.execute("BEGIN")
            yield

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turns the errors of SQLite and of the system into ones that name the file."""
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes
            raise self.damage("its list of tables cannot be read") from None
        except (sqlite3.Error, OSError) as error:
            if isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                raise StoreError(f"cannot use {self.path}: {error}") from error
            raise self.damage(str(error)) from error

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        """For the steps of opening the file."""
        try:
            with self.naming_errors():
                yield
        except BaseException:
            self.close()
            raise

    def damage(self, cause: str) -> StoreError:
        return damage(self.path, cause)

    def one(self, query: str, *parameters: Any) -> Any:
        """The first value that a query gives, or None."""
        with self.naming_errors():
            found = self.execute(query, parameters).fetchone()
        return found[0] if found else None

    def give_back_space(self) -> None:
        """Free pages go back to the disk, a share at a time. Unless space is short, some are kept for reuse."""
        free = self.one("PRAGMA freelist_count")
        if not free:
            return
        with self.naming_errors():
            spare = 0 if shutil.disk_usage(self.path).free < 2 * RESERVE_BYTES else SPARE_PAGES
            if free > spare:
                pages = min(free - spare // 2, SPARE_PAGES)
                self._connection.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, schema: str, is_new: bool, durable: bool, journal: str) -> None:
        # An exclusive lock spares a WAL its shared-memory file, but would cost a journal one more open descriptor.
        self._connection.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES};
            PRAGMA locking_mode = {"NORMAL" if journal == "PERSIST" else "EXCLUSIVE"};
            {"PRAGMA auto_vacuum = INCREMENTAL;" if is_new else ""}
            PRAGMA journal_mode = {journal};
            PRAGMA synchronous = {"FULL" if durable else "OFF"};
            PRAGMA fullfsync = ON;  -- on macOS, a plain sync leaves the pages in the drive's cache
            PRAGMA secure_delete = OFF;
            PRAGMA cell_size_check = ON;
            PRAGMA cache_size = -512;
            PRAGMA wal_autocheckpoint = 256;
            PRAGMA journal_size_limit = {32 << 20};
            BEGIN IMMEDIATE; {schema} COMMIT;
        """)


def damage(path: Path, cause: str) -> DamageError:
    return DamageError(
        f"{path} is damaged ({cause}). Restore {path.parent} from a backup, or move it aside to start afresh; "
        "then reload or restart"
    )


def dumps(value: Any) -> bytes:
    """Plain values, structs and numpy arrays as msgpack."""
    return _encoder.encode(value)


def loads(data: bytes, kind: Any = Any) -> Any:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_unpack_array, dec_hook=lambda _, array: array)


def _pack_array(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else msgspec.msgpack.Ext(_ARRAY, pack({"": value}))


def _unpack_array(_: int, data: memoryview) -> Any:
    return unpack(data)[""].copy()


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)

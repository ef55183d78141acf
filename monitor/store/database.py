"""A SQLite file, used for what it does best: atomic, durable writes of blobs. The rows are inside the blobs."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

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


class _Released(NamedTuple):
    """How a file stood when its connection was closed."""

    stamp: tuple[int, ...]
    free_pages: int


class Database:
    """Not for two threads at once."""

    def __init__(self, path: Path, schema: str, durable: bool, journal: str) -> None:
        """`journal` is WAL for many small commits; PERSIST for few large ones, whose new pages it writes just once."""
        self.path = path
        self.is_read_only = journal == READ_ONLY
        self._durable = durable
        self._journal = journal if durable else "OFF"
        self._released: _Released | None = None
        with self.naming_errors():
            is_new = not path.exists() or not path.stat().st_size
            self._connection = self._connect(is_new)
        if not self.is_read_only:
            with self.closed_on_error():
                self._connection.executescript(f"BEGIN IMMEDIATE; {schema} COMMIT;")

    def execute(self, query: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        if self._released:
            self._reconnect()
        return self._connection.execute(query, parameters)

    def executemany(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        """Call it inside a transaction."""
        self._connection.executemany(query, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.naming_errors():
            self.execute("BEGIN")
            with self._connection:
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
        free = self._released.free_pages if self._released else self.one("PRAGMA freelist_count")
        if not free:
            return
        with self.naming_errors():
            spare = 0 if shutil.disk_usage(self.path).free < 2 * RESERVE_BYTES else SPARE_PAGES
            if free > spare:
                pages = min(free - spare // 2, SPARE_PAGES)
                if self._released:
                    self._reconnect()
                self._connection.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(TRUNCATE);")

    def drop_cache(self) -> None:
        if not self._released:
            self.one("PRAGMA shrink_memory")

    def release(self) -> None:
        """Frees its descriptors and its cache until it is next used. Call it outside any transaction or scan."""
        if not self._released:
            free_pages = self.one("PRAGMA freelist_count")
            self._connection.close()
            self._released = _Released(self._stamp(), free_pages)

    def close(self) -> None:
        self._released = None
        self._connection.close()

    def _stamp(self) -> tuple[int, ...]:
        with suppress(OSError):
            found = self.path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return ()

    def _reconnect(self) -> None:
        with self.naming_errors():
            if self._released and self._stamp() != self._released.stamp:
                raise self.damage("another program has changed or removed it")
            self._connection = self._connect(is_new=False)
        self._released = None

    def _connect(self, is_new: bool) -> sqlite3.Connection:
        address = self.path.absolute().as_uri() + ("?immutable=1" if self.is_read_only else "")
        connection = sqlite3.connect(address, isolation_level=None, check_same_thread=False, uri=True)
        try:
            if not self.is_read_only:
                connection.executescript(self._settings(is_new))
        except BaseException:
            connection.close()
            raise
        return connection

    def _settings(self, is_new: bool) -> str:
        # An exclusive lock spares a WAL its shared-memory file, but would cost a journal one more open descriptor.
        return f"""
            PRAGMA page_size = {PAGE_BYTES};
            PRAGMA locking_mode = {"NORMAL" if self._journal == "PERSIST" else "EXCLUSIVE"};
            {"PRAGMA auto_vacuum = INCREMENTAL;" if is_new else ""}
            PRAGMA journal_mode = {self._journal};
            PRAGMA synchronous = {"FULL" if self._durable else "OFF"};
            PRAGMA fullfsync = ON;  -- on macOS, a plain sync leaves the pages in the drive's cache
            PRAGMA secure_delete = OFF;
            PRAGMA cell_size_check = ON;
            PRAGMA cache_size = -512;
            PRAGMA wal_autocheckpoint = 256;  -- 4 MiB of 16 kB pages, to keep each model's log small
            PRAGMA journal_size_limit = {32 << 20};
        """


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

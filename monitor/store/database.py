"""A SQLite file, used for what it does best: atomic, durable writes of blobs. The rows are inside the blobs."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.errors import StoreError
from monitor.store.folder import RESERVE_BYTES
from monitor.store.packing import pack, unpack

_STATE = "CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value BLOB);"
_ARRAY = 1

PAGE_BYTES = 16384
SPARE_PAGES = 2048


class Database:
    """Not for two threads at once. `get` and `put` keep small named values, which may hold arrays."""

    def __init__(self, path: Path, schema: str, durable: bool, journal: str) -> None:
        """`journal` is WAL for many small commits; PERSIST for few large ones, whose new pages it writes just once."""
        self.path, exists = path, path.exists()
        try:
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._connection.executescript(f"""
                PRAGMA page_size = {PAGE_BYTES};
                PRAGMA locking_mode = EXCLUSIVE;
                {"" if exists else "PRAGMA auto_vacuum = INCREMENTAL;"}
                PRAGMA journal_mode = {journal if durable else "OFF"};
                PRAGMA synchronous = {"FULL" if durable else "OFF"};
                PRAGMA secure_delete = OFF;
                PRAGMA cache_size = -512;
                PRAGMA wal_autocheckpoint = 256;
                PRAGMA journal_size_limit = {32 << 20};
                BEGIN; {_STATE} {schema} COMMIT;
            """)
        except sqlite3.Error as error:
            raise failure(path, error) from error
        self.execute = self._connection.execute
        self.executemany = self._connection.executemany

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._connection:
                self.execute("BEGIN")
                yield
        except sqlite3.Error as error:
            raise failure(self.path, error) from error

    def one(self, query: str, *parameters: Any) -> Any:
        """The first value that a query gives, or None."""
        found = self.execute(query, parameters).fetchone()
        return found[0] if found else None

    def get(self, name: str, default: Any = None) -> Any:
        stored = self.one("SELECT value FROM state WHERE name = ?", name)
        return default if stored is None else loads(stored)

    def put(self, name: str, value: Any) -> None:
        self.execute("REPLACE INTO state VALUES (?, ?)", (name, dumps(value)))

    def give_back_space(self) -> None:
        """Free pages go back to the disk, a share at a time. Unless space is short, some are kept for reuse."""
        if free := self.one("PRAGMA freelist_count"):
            spare = 0 if shutil.disk_usage(self.path).free < 2 * RESERVE_BYTES else SPARE_PAGES
            if free > spare:
                pages = min(free - spare // 2, SPARE_PAGES)
                self._connection.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._connection.close()


def failure(path: Path, error: Exception) -> StoreError:
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return StoreError(f"{path} is damaged ({error}). Restore its folder from a backup, or move it aside")
    return StoreError(f"cannot use {path}: {error}")


def dumps(value: Any) -> bytes:
    return _encoder.encode(value)


def loads(data: bytes) -> Any:
    return _values.decode(data)


def _extend(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else msgspec.msgpack.Ext(_ARRAY, pack({"": value}))


_encoder = msgspec.msgpack.Encoder(enc_hook=_extend)
_values = msgspec.msgpack.Decoder(ext_hook=lambda _, data: unpack(data)[""].copy())

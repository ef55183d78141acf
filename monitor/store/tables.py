"""Blobs by number, each with a checksum.

SQLite checks little of what it reads, so nothing here trusts a search. A caller asks for keys that it knows to exist,
from some other checked blob. A row that has vanished is then as plain as one that has changed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from xxhash import xxh3_64_intdigest

from monitor.store.database import Database

Blob = bytes | memoryview


class BlobTable:
    """Call the methods that write inside a transaction."""

    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._name = name
        self._seed = 1 << 62 | xxh3_64_intdigest(name.encode()) >> 2  # stays within 64 bits with any key added

    def create(self) -> None:
        columns = "key INTEGER PRIMARY KEY, checksum INTEGER, data BLOB"
        self._database.execute(f"CREATE TABLE IF NOT EXISTS {self._name} ({columns})")

    def get(self, key: int) -> bytes:
        with self._database.naming_errors():
            found = self._database.execute(f"SELECT checksum, data FROM {self._name} WHERE key = ?", (key,)).fetchone()
        return self._checked(key, *(found or (None, None)))

    def get_many(self, keys: Sequence[int]) -> list[bytes]:
        """`keys` ascend."""
        query = f"SELECT checksum, data FROM {self._name} WHERE key IN (SELECT value FROM json_each(?)) ORDER BY key"
        with self._database.naming_errors():
            found = self._database.execute(query, (json.dumps(keys),)).fetchall()
        if len(found) != len(keys):
            raise self._database.damage(f"rows of {self._name} are missing")
        return [self._checked(key, checksum, data) for key, (checksum, data) in zip(keys, found, strict=True)]

    def scan(self, after: int, limit: int = -1) -> Iterator[tuple[int, bytes]]:
        """The keys and blobs in order. The caller must be able to tell if one is missing."""
        query = f"SELECT key, checksum, data FROM {self._name} WHERE key > ? ORDER BY key LIMIT ?"
        with self._database.naming_errors(), closing(self._database.execute(query, (after, limit))) as found:
            for key, checksum, data in found:
                yield key, self._checked(key, checksum, data)

    def put(self, key: int, data: Blob) -> None:
        self.put_many([(key, data)])

    def put_many(self, blobs: Iterable[tuple[int, Blob]]) -> None:
        rows = ((key, xxh3_64_intdigest(data, self._seed + key) >> 1, data) for key, data in blobs)
        self._database.executemany(f"REPLACE INTO {self._name} VALUES (?, ?, ?)", rows)

    def delete(self, first: int = -(1 << 62), last: int = 1 << 62) -> None:
        self._database.execute(f"DELETE FROM {self._name} WHERE key BETWEEN ? AND ?", (first, last))

    def _checked(self, key: object, checksum: object, data: object) -> bytes:
        """The checksum covers the table's name and the key too. Damage can give a value any type."""
        if type(data) is bytes and type(key) is int and xxh3_64_intdigest(data, self._seed + key) >> 1 == checksum:
            return data
        raise self._database.damage(f"row {key} of {self._name} is missing or fails its checksum")


class OverlayTable(BlobTable):
    """A table of a read-only file. What is written stays in memory, and hides the stored blob with its key."""

    def __init__(self, database: Database, name: str) -> None:
        super().__init__(database, name)
        self._written: dict[int, bytes] = {}

    def create(self) -> None:
        pass

    def get(self, key: int) -> bytes:
        return self._written[key] if key in self._written else super().get(key)

    def get_many(self, keys: Sequence[int]) -> list[bytes]:
        return [self.get(key) for key in keys]

    def put_many(self, blobs: Iterable[tuple[int, Blob]]) -> None:
        self._written.update((key, bytes(data)) for key, data in blobs)

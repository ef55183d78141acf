"""A file of the store: named records, and the tables of blobs that those records vouch for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from monitor.errors import StoreError
from monitor.store.database import Database, dumps, loads
from monitor.store.records import Record
from monitor.store.tables import BlobTable, OverlayTable

R = TypeVar("R", bound=Record)

_DIRECTORY = 0  # its row in the table of records


class _Entry(msgspec.Struct):
    row: int
    version: int


class _Directory(msgspec.Struct):
    """Lists every record, so that one which has vanished cannot pass for one that was never written."""

    entries: dict[str, dict[str, _Entry]] = {}  # by the record's name, then by its key
    last_row: int = _DIRECTORY


def create_records(database: Database) -> None:
    with database.transaction():
        table = BlobTable(database, "records")
        table.create()
        table.put(_DIRECTORY, dumps(_Directory()))


class RecordFile(Database):
    """Several records of one kind are told apart by a `key`. Call `put` and `delete` inside a transaction."""

    def __init__(self, path: Path, durable: bool, journal: str) -> None:
        super().__init__(path, "", durable, journal)
        self._directory: _Directory | None = None
        self._directory_changed = False
        self._records = self._table("records")
        with self.closed_on_error():
            is_empty = self.one("PRAGMA page_count") <= 1
            if is_empty:
                create_records(self)
            self._read_directory()

    def table(self, name: str) -> BlobTable:
        table = self._table(name)
        with self.naming_errors():
            table.create()
        return table

    def get(self, kind: type[R], key: str = "") -> R | None:
        entry = self._entries(kind).get(key)
        if entry is None:
            return None
        if entry.version != kind.version:
            raise StoreError(
                f"{self.path} has version {entry.version} of the record {kind.name()!r}, and this model-monitor "
                f"reads version {kind.version}. Run the one that wrote it, or a later one"
            )
        record: R = loads(self._records.get(entry.row), kind)
        return record

    def get_all(self, kind: type[R]) -> dict[str, R]:
        """By key, in the order in which they were first put."""
        return {key: record for key in self.keys(kind) if (record := self.get(kind, key))}

    def keys(self, kind: type[Record]) -> list[str]:
        return list(self._entries(kind))

    def put(self, record: Record, key: str = "") -> None:
        assert self._connection.in_transaction
        directory = self._read_directory()
        entries = self._entries(type(record))
        if key not in entries or entries[key].version != record.version:
            self.delete(type(record), key)
            directory.last_row += 1
            entries[key] = _Entry(directory.last_row, record.version)
            self._directory_changed = True
        self._records.put(entries[key].row, dumps(record))

    def delete(self, kind: type[Record], key: str = "") -> None:
        assert self._connection.in_transaction
        entry = self._entries(kind).pop(key, None)
        if entry:
            self._records.delete(entry.row, entry.row)
            self._directory_changed = True

    def delete_all(self, kind: type[Record]) -> None:
        for key in self.keys(kind):
            self.delete(kind, key)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with super().transaction():
                yield
                if self._directory_changed:
                    self._records.put(_DIRECTORY, dumps(self._directory))
        except BaseException:
            self._directory = None  # it may be ahead of the disk
            raise
        finally:
            self._directory_changed = False

    def _table(self, name: str) -> BlobTable:
        return OverlayTable(self, name) if self.is_read_only else BlobTable(self, name)

    def _read_directory(self) -> _Directory:
        if self._directory is None:
            self._directory = loads(self._records.get(_DIRECTORY), _Directory)
        return self._directory

    def _entries(self, kind: type[Record]) -> dict[str, _Entry]:
        return self._read_directory().entries.setdefault(kind.name(), {})

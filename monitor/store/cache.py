"""The file with what can be done without: the id index, the panes of time windows, and the status page's charts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import msgspec
from xxhash import xxh3_64

from monitor.errors import StoreError
from monitor.store.record_file import R, RecordFile
from monitor.store.records import Identity

log = logging.getLogger(__name__)

CACHE = "cache.sqlite"


class CacheDamageError(StoreError):
    pass


class _CacheFile(RecordFile):
    def damage(self, cause: str) -> StoreError:
        return CacheDamageError(f"{self.path} is damaged ({cause})")


class Cache:
    """A damaged file, or one from another stream, is replaced by an empty one."""

    def __init__(self, folder: Path, owner: Identity, durable: bool) -> None:
        self._path = folder / CACHE
        self._owner = owner
        self._durable = durable
        try:
            self._open()
        except StoreError as error:
            self._replace(error)

    def get(self, kind: type[R], key: str = "") -> R | None:
        """None as well for a record that is damaged, or that other code wrote."""
        try:
            return self.file.get(kind, key)
        except CacheDamageError as error:
            self.start_afresh(error)
        except (StoreError, msgspec.ValidationError):
            pass
        return None

    @contextmanager
    def writing(self) -> Iterator[RecordFile]:
        """A transaction that is given up if it meets damage."""
        try:
            with self.file.transaction():
                yield self.file
        except CacheDamageError as error:
            self.start_afresh(error)

    def give_back_space(self) -> None:
        try:
            self.file.give_back_space()
        except CacheDamageError as error:
            self.start_afresh(error)

    def start_afresh(self, cause: StoreError) -> None:
        self.close()
        self._replace(cause)

    def close(self) -> None:
        self.file.close()

    def _replace(self, cause: StoreError) -> None:
        log.warning("%s. It is only a cache, and is rebuilt", cause)
        try:
            for path in self._path.parent.glob(f"{CACHE}*"):
                path.unlink()
        except OSError as error:
            raise StoreError(f"cannot replace {self._path}: {error.strerror}") from None
        self._open()

    def _open(self) -> None:
        # Synced like the ledger: an index with some pages old and some new would pass every checksum.
        self.file: RecordFile = _CacheFile(self._path, self._durable, "PERSIST")
        with self.file.closed_on_error(), self.file.transaction():
            if self.file.get(Identity) not in (None, self._owner):
                raise StoreError(f"{self._path} belongs to another ledger")
            self.file.put(self._owner)  # every time, so that a file which cannot be written to shows now


@cache
def code_fingerprint() -> str:
    """A hash of this package's source. Panes depend on too much of it for a version number to be kept up by hand."""
    digest = xxh3_64()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()

"""Accepted events that wait for the join. Once a batch is here, it is on disk and may be acknowledged."""

import os
import shutil
import struct
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import msgspec
from xxhash import xxh3_64_intdigest

from monitor.columns import Rows, concat, length, take
from monitor.decode.batch import Batch, Texts
from monitor.store.checkpoints import Checkpoint
from monitor.store.database import damage, dumps
from monitor.store.packing import pack, unpack
from monitor.store.record_file import R, RecordFile
from monitor.store.texts import unpack_texts

INBOX = "inbox.sqlite"
BATCHES = "accepted_batches"  # the table, by the number of each batch's last event


class StoredBatch(msgspec.Struct):
    size: int
    rows: memoryview
    texts: bytes


_decode = msgspec.msgpack.Decoder(StoredBatch).decode


@dataclass
class Waiting:
    rows: Rows
    batch_ends: list[int]  # for each batch, how many rows there are up to its end
    texts: list[bytes]  # for each batch, its packed `Texts`


class Inbox:
    """A file of its own, so that accepting never waits for the join. Any thread may call it.

    Events are numbered from 1; `accepted` is the last number given out.
    """

    def __init__(self, folder: Path, durable: bool) -> None:
        self._lock = threading.Lock()
        self._receipt = _Receipt(folder / "inbox.receipt") if durable else None
        self._file = RecordFile(folder / INBOX, durable, "WAL")
        with self._file.closed_on_error():
            self._batches = self._file.table(BATCHES)
            last = self._file.one(f"SELECT max(rowid) FROM {BATCHES}") or 0
            if last:
                self._batches.get(last)  # its checksum vouches for the number
            self.accepted: int = last
            self._check_receipt()

    def append(self, batches: Sequence[Batch], checkpoints: Mapping[str, Checkpoint | None] | None = None) -> None:
        """`checkpoints` say how far a source has read. They are committed with the events, so each counts once.

        None deletes one, as for a file that is no longer followed.
        """
        stored = [StoredBatch(length(one.rows), memoryview(pack(one.rows)), dumps(one.texts)) for one in batches]
        with self._lock:
            accepted = self.accepted
            with self._file.transaction():
                for batch in stored:
                    if batch.size:
                        accepted += batch.size
                        self._batches.put(accepted, dumps(batch))
                for key, checkpoint in (checkpoints or {}).items():
                    if checkpoint:
                        self._file.put(checkpoint, key)
                    else:
                        for kind in get_args(Checkpoint):
                            self._file.delete(kind, key)
            if self._receipt and accepted > self.accepted:
                self._receipt.write(accepted)
            self.accepted = accepted

    def checkpoints(self, kind: type[R]) -> dict[str, R]:
        with self._lock:
            return self._file.get_all(kind)

    def check_continues(self, joined: int) -> None:
        """Refuses a ledger that has taken more events than were accepted, or lacks some that are no longer here."""
        with self._lock:
            oldest = [last - _decode(stored).size for last, stored in self._batches.scan(0, limit=1)]
        if not min(oldest, default=0) <= joined <= self.accepted:
            raise self._file.damage("it and the ledger are not from one moment")

    def after(self, joined: int, most_rows: int, most_bytes: int) -> Waiting:
        """The next batches, or part of one that is far longer than `most_rows`. Call it only if there are some."""
        parts = []
        texts = []
        ends = [0]
        size = 0
        with self._lock:
            for last, stored in self._batches.scan(joined):
                batch = _decode(stored)
                start = joined + ends[-1] - (last - batch.size)
                if start < 0:
                    break
                end = batch.size if batch.size - start < 2 * most_rows else start + most_rows
                parts.append(take(unpack(batch.rows), slice(start, end)))
                texts.append(batch.texts if end - start == batch.size else _texts_between(batch.texts, start, end))
                ends.append(ends[-1] + end - start)
                size += len(stored)
                if ends[-1] >= most_rows or size >= most_bytes:
                    break
        if not parts:
            raise self._file.damage(f"the events after number {joined} are missing")
        return Waiting(concat(parts), ends[1:], texts)

    def discard(self, joined: int) -> None:
        """Frees the space of joined events. The last batch stays, to keep the numbering."""
        with self._lock, self._file.transaction():
            self._batches.delete(last=joined - 1)

    def wipe(self, joined: int) -> None:
        """Leaves no byte of the joined events in its files. The last batch keeps only its size."""
        file = self._file
        with self._lock, file.naming_errors():
            with file.transaction():
                self._batches.delete(last=joined - 1)
                for last, stored in list(self._batches.scan(0, limit=1)):
                    if last == joined:
                        self._batches.put(last, dumps(StoredBatch(_decode(stored).size, memoryview(b""), b"")))
            for statement in "PRAGMA temp_store = MEMORY", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)":
                file.execute(statement).fetchall()
            file.path.with_name(f"{INBOX}-wal.damaged").unlink(missing_ok=True)

    def give_back_space(self) -> None:
        with self._lock:
            self._file.give_back_space()

    def release(self, keep_log: bool) -> None:
        """Frees its descriptors until it is next used. To close its log takes several syncs."""
        with self._lock:
            if self._receipt:
                self._receipt.close()
            if keep_log:
                self._file.drop_cache()
            else:
                self._file.release()

    def close(self) -> None:
        with self._lock:
            self._file.close()
            if self._receipt:
                self._receipt.close()

    def _check_receipt(self) -> None:
        if not self._receipt:
            return
        lost = self._receipt.read() - self.accepted
        if lost > 0:
            log = self._file.path.with_name(f"{INBOX}-wal")
            if log.exists() and log.stat().st_size:
                shutil.copyfile(log, f"{log}.damaged")  # SQLite deletes its log on closing
            raise damage(self._file.path, f"{lost:,} accepted events are missing from it and from {log.name}")
        self._receipt.write(self.accepted)


def _texts_between(packed: bytes, start: int, end: int) -> bytes:
    texts = unpack_texts(packed)
    return dumps(Texts(texts.ids[start:end], texts.segments))


class _Receipt:
    """How many events have been accepted, in a file of its own.

    SQLite takes a damaged or truncated log for one that a crash cut short, and silently drops its later commits. This
    count shows them to be missing. It is written after each commit and never synced, so a power cut may leave it too
    low or unreadable, but never too high.
    """

    _LAYOUT = struct.Struct("<QQ")  # the count and its checksum

    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle: int | None = None  # kept, since opening it would cost more than writing

    def read(self) -> int:
        with suppress(FileNotFoundError, struct.error), open(self._path, "rb") as file:
            count, checksum = self._LAYOUT.unpack_from(file.read())
            return count if checksum == xxh3_64_intdigest(b"", count) else 0
        return 0

    def write(self, count: int) -> None:
        with suppress(OSError):  # the events are stored, so they must be acknowledged
            if self._handle is None:
                self._handle = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o644)
            os.pwrite(self._handle, self._LAYOUT.pack(count, xxh3_64_intdigest(b"", count)), 0)

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
        self._handle = None

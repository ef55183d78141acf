"""Takes in the finished CSV and Parquet files that a batch job drops, each once.

How many of a file's rows have been taken is committed with each chunk of them.
"""

import logging
import math
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from monitor.config.values import MINUTE
from monitor.decode.events import Decoder
from monitor.decode.files import read_file
from monitor.errors import StoreError, UserError
from monitor.sources.base import Source
from monitor.sources.files.digests import RowsHash, byte_digests, rows_digest
from monitor.sources.files.finding import Found
from monitor.sources.files.known_files import KnownFiles
from monitor.store.checkpoints import DroppedFile

log = logging.getLogger(__name__)

STILL_SECONDS = 5.0  # a file that has not changed for this long is finished, if its end looks so
CUT_SHORT_SECONDS = 5 * MINUTE  # how long one whose end does not look so waits for more
COMMIT_ROWS = 16_384  # a chunk of Parquet has many more, which would take much memory to decode and join at once
RETRY_SECONDS = MINUTE  # for a file that could not be read, and has not changed


class FileVersion(NamedTuple):
    path: bytes
    size: int
    changed_ns: int


@dataclass
class _Waiting:
    """A file that has not been read to its end."""

    version: FileVersion
    changed_at: float
    first_seen: float
    watermark: float  # when it was first seen. The source gets no further until it is read
    share_read: float = 0.0
    error: str | None = None
    failed_at: float = 0.0
    failed_with: Decoder | None = None  # a reload may mend it


class Drops:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._known = KnownFiles(source)
        self._waiting: dict[bytes, _Waiting] = {}

    @property
    def errors(self) -> list[str]:
        return [one.error for one in self._waiting.values() if one.error]

    @property
    def unread_bytes(self) -> int:
        """For any thread."""
        return sum(round(one.version.size * (1 - one.share_read)) for one in list(self._waiting.values()))

    @property
    def watermark(self) -> float:
        return min((one.watermark for one in self._waiting.values()), default=math.inf)

    def has_backlog(self, now: float) -> bool:
        """Whether files that were there at the start have yet to get their turn."""
        return any(not one.watermark and abs(now - one.first_seen) < STILL_SECONDS for one in self._waiting.values())

    def poll(self, files: Iterable[Found], watermark: float, now: float) -> list[DroppedFile]:
        """Reads the files that are finished and new, and returns those that have gone while they were half read.

        `watermark` is the source's, before this poll.
        """
        sizeable = [one for one in files if one.status.st_size]
        waiting = {}
        for path, status in sizeable:
            version = _version(path, status)
            known = self._known.by_path.get(path)
            if not (known and known.is_done and (path, known.size, known.changed_ns) == version):
                one = self._waiting.get(path) or _Waiting(version, now, now, watermark)
                waiting[path] = one if one.version == version else _Waiting(version, now, one.first_seen, one.watermark)
        self._waiting = waiting
        for path, one in list(waiting.items()):
            if self._is_due(one, now) and self._source.wait_for_room() and self._try_to_read(one, now):
                del self._waiting[path]
        all_known = all(one.error for one in self._waiting.values())
        return self._known.note_absences({one.path for one in sizeable}, all_known, now)

    def _is_due(self, waiting: _Waiting, now: float) -> bool:
        has_failed = waiting.failed_with is self._source.model.plan.decoder
        if has_failed and abs(now - waiting.failed_at) < RETRY_SECONDS:
            return False
        return abs(now - waiting.changed_at) >= STILL_SECONDS

    def _try_to_read(self, waiting: _Waiting, now: float) -> bool:
        """Whether the file has been read to its end. One file's trouble stops no other."""
        path = waiting.version.path
        try:
            if abs(now - waiting.changed_at) < CUT_SHORT_SECONDS and _looks_cut_short(path):
                return False
            return self._read(self._recognise(waiting.version), waiting)
        except StoreError:
            raise
        except (OSError, UserError) as error:
            if _is_unchanged(waiting.version):
                cause = f"{os.fsdecode(path)}: {error.strerror}" if isinstance(error, OSError) else str(error)
                waiting.error = f"Cannot read {cause.encode(errors='replace').decode()}."
                waiting.failed_at = now
                waiting.failed_with = self._source.model.plan.decoder
            return False

    def _recognise(self, version: FileVersion) -> DroppedFile:
        """The file, with the rows of it that have been taken under any name, or before it grew."""
        path, size, changed_ns = version
        inode = os.stat(path).st_ino
        candidates = [one for one in (self._known.by_path.get(path), self._known.by_inode.get(inode)) if one]
        digests = byte_digests(path, {size, *(one.size for one in candidates if one.size < size)})
        file = DroppedFile(path, size, changed_ns, inode, digests[size])
        same = self._known.by_digest.get(file.digest)
        if same:
            return replace(file, rows=same.rows, is_done=same.is_done, rows_digest=same.rows_digest)
        starts = [one for one in candidates if digests.get(one.size) == one.digest]
        if starts:
            earlier = max(starts, key=lambda one: one.rows)
            if not earlier.is_done:
                self._known.commit(replace(earlier, is_done=True))  # the rest of it is in this one, so it leaves no gap
            return replace(file, rows=earlier.rows)
        replaced = self._known.by_path.get(path)
        if replaced:
            plan = self._source.model.plan
            if replaced.rows_digest and replaced.rows_digest == rows_digest(path, plan.decoder, replaced.rows):
                return replace(file, rows=replaced.rows)
            log.info("model %s: %r has other rows now, so it is read whole", plan.name, os.fsdecode(path))
        return file

    def _read(self, file: DroppedFile, waiting: _Waiting) -> bool:
        if file.is_done:  # a copy of one that has been read
            return self._finish(file, waiting)
        decoder = self._source.model.plan.decoder
        hashed = RowsHash(decoder)
        passed = 0
        with closing(read_file(Path(os.fsdecode(file.path)), decoder)) as chunks:
            for piece in (piece for chunk in chunks for piece in chunk.pieces(0, COMMIT_ROWS)):
                hashed.add(piece, piece.size)
                unread = next(piece.pieces(max(file.rows - passed, 0), COMMIT_ROWS), None)
                passed += piece.size
                # Checked after each read, so that no row comes from a version other than the one that was hashed.
                if not self._source.wait_for_room() or not _is_unchanged(waiting.version):
                    return False
                if decoder is not self._source.model.plan.decoder:
                    return False  # a reload: the next poll goes on with the new config
                if unread:
                    file = replace(file, rows=passed)
                    batch = unread.decode(decoder, self._source.clock(), file.path.decode(errors="replace"))
                    self._known.commit(file, batch)
                waiting.share_read = piece.progress
        return self._finish(replace(file, rows_digest=hashed.digest()), waiting)

    def _finish(self, file: DroppedFile, waiting: _Waiting) -> bool:
        if not _is_unchanged(waiting.version):
            return False
        self._known.commit(replace(file, is_done=True))
        return True


def _version(path: bytes, status: os.stat_result) -> FileVersion:
    return FileVersion(path, status.st_size, status.st_ctime_ns)


def _is_unchanged(version: FileVersion) -> bool:
    try:
        return _version(version.path, os.stat(version.path)) == version
    except OSError:
        return False


def _looks_cut_short(path: bytes) -> bool:
    """Parquet ends in a footer, and a row of text in a line end. Gzip shows it only while it is read."""
    with open(path, "rb") as file:
        start = file.read(4)
        file.seek(max(file.seek(0, os.SEEK_END) - 4, len(start)))
        end = file.read() or start[-1:]
    if start == b"PAR1":
        return end != b"PAR1"
    return not start.startswith(b"\x1f\x8b") and not end.endswith((b"\n", b"\r"))

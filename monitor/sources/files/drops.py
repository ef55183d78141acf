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

from msgspec.structs import replace
from xxhash import xxh3_128

from monitor.config.values import MINUTE
from monitor.decode.events import Decoder
from monitor.decode.files import read_file
from monitor.decode.files.folders import partition_of
from monitor.errors import StoreError, UserError
from monitor.sources.base import Source
from monitor.sources.files.finding import Found
from monitor.sources.files.known_files import KnownFiles
from monitor.store.checkpoints import DroppedFile

log = logging.getLogger(__name__)

STILL_SECONDS = 5.0  # a file that has not changed for this long is finished, if its end looks so
CUT_SHORT_SECONDS = 5 * MINUTE  # how long one whose end does not look so waits for more
RETRY_SECONDS = MINUTE  # for a file that could not be read, and has not changed
_READ_BYTES = 1 << 20

Version = tuple[bytes, int, int]  # a file's path, size and change time


@dataclass
class _Waiting:
    """A file that has not been read to its end."""

    version: Version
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
        return sum(round(one.version[1] * (1 - one.share_read)) for one in list(self._waiting.values()))

    @property
    def watermark(self) -> float:
        return min((one.watermark for one in self._waiting.values()), default=math.inf)

    def has_backlog(self, now: float) -> bool:
        """Whether files that were there at the start have yet to get their turn."""
        return any(not one.watermark and abs(now - one.first_seen) < STILL_SECONDS for one in self._waiting.values())

    def poll(self, files: Iterable[Found], watermark: float, now: float) -> list[DroppedFile]:
        """Reads the files that are finished and new, and returns those that have gone while they were half read.

        `watermark` is the source's, before this look.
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
        path = waiting.version[0]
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

    def _recognise(self, version: Version) -> DroppedFile:
        """The file, with the rows of it that have been taken under any name, or before it grew."""
        path, size, changed_ns = version
        inode = os.stat(path).st_ino
        candidates = [one for one in (self._known.by_path.get(path), self._known.by_inode.get(inode)) if one]
        digests = _digests(path, {size, *(one.size for one in candidates if one.size < size)})
        file = DroppedFile(path, size, changed_ns, inode, digests[size])
        same = self._known.by_digest.get(file.digest)
        if same:
            return replace(file, rows=same.rows, is_done=same.is_done)
        starts = [one for one in candidates if digests.get(one.size) == one.digest]
        if starts:
            earlier = max(starts, key=lambda one: one.rows)
            if not earlier.is_done:
                self._known.commit(replace(earlier, is_done=True))  # the rest of it is in this one, so it leaves no gap
            return replace(file, rows=earlier.rows)
        if path in self._known.by_path:
            log.info("model %s: %r was replaced, so it is read whole", self._source.model.plan.name, os.fsdecode(path))
        return file

    def _read(self, file: DroppedFile, waiting: _Waiting) -> bool:
        path = Path(os.fsdecode(file.path))
        decoder = self._source.model.plan.decoder
        passed = 0
        with closing(read_file(path, decoder)) as chunks:
            for whole in () if file.is_done else chunks:
                chunk = whole.after(max(file.rows - passed, 0))
                passed += whole.size
                # Checked after each read, so that no row comes from a version other than the one that was hashed.
                if not self._source.wait_for_room() or not _is_unchanged(waiting.version):
                    return False
                if decoder is not self._source.model.plan.decoder:
                    return False  # a reload: the next look goes on with the new config
                if chunk.size:
                    file = replace(file, rows=passed)
                    batch = chunk.decode(decoder, self._source.clock(), file.path.decode(errors="replace"))
                    self._known.commit(file, batch)
                waiting.share_read = whole.progress
        if not _is_unchanged(waiting.version):
            return False
        self._known.commit(replace(file, is_done=True))
        return True


def _version(path: bytes, status: os.stat_result) -> Version:
    return path, status.st_size, status.st_ctime_ns


def _is_unchanged(version: Version) -> bool:
    try:
        return _version(version[0], os.stat(version[0])) == version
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


def _digests(path: bytes, sizes: set[int]) -> dict[int, bytes]:
    """A hash of so many first bytes of the file, for each size. Its folders' fields are part of its content."""
    hashed = xxh3_128(ascii(partition_of(Path(os.fsdecode(path)))).encode())
    digests = {}
    with open(path, "rb") as file:
        for size in sorted(sizes):
            while data := file.read(min(_READ_BYTES, size - file.tell())):
                hashed.update(data)
            digests[size] = hashed.digest()
    return digests

"""Follows NDJSON log files.

- Renamed or deleted: the open file is read to its end. One renamed during downtime is found again in its folder.
- Truncated: it is read from the start. If a copy was made first (`copytruncate`), the rest is read from the copy.
- A half-written line waits for its end. If its file is given up first, it is rejected.
"""

import glob
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from stat import S_ISREG
from typing import BinaryIO

import msgspec

from monitor.decode.records import Parsed
from monitor.pipeline.model import Model
from monitor.pipeline.supply import Supply
from monitor.sources.base import Host, Source
from monitor.sources.cursor import MARK_BYTES, MAX_LINE, Place, read_on

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
QUIET_SECONDS = 300.0  # a file that has not changed for this long is closed, and given up if it no longer matches
COPY_SECONDS = 5.0  # how long a new file that begins like a followed one may wait for that one to be truncated
MOST_OPEN = 256
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclass
class _Followed:
    name: str  # of its stored position
    place: Place
    file: BinaryIO | None = None
    seen: tuple[int, int] | None = None  # the size and change time up to which it has been read
    changed_at: float = 0.0

    def close(self) -> None:
        if self.file:
            self.file.close()
        self.file = None


@dataclass
class _Round:
    """One look at every file."""

    now: float
    matching: dict[int, tuple[bytes, os.stat_result]] = field(default_factory=dict)  # by inode, oldest first
    errors: list[str] = field(default_factory=list)


class Files(Source):
    def __init__(self, model: Model, host: Host) -> None:
        super().__init__(model, host)
        self._patterns = model.plan.config.file_patterns
        self._followed: list[_Followed] = []
        self._first_seen: dict[int, float] = {}
        self._sizes: dict[int, int] = {}
        model.stream.complete_until, model.stream.rebuilding = 0.0, True

    def supply(self) -> Supply:
        sizes, offsets = self._sizes, {one.place.inode: one.place.offset for one in list(self._followed)}
        lag = sum(max(0, size - offsets.get(inode, 0)) for inode, size in sizes.items())
        stream = self.model.stream
        return Supply("file", self.error, stream.rebuilding, lag, self.seconds_behind([stream]), len(sizes))

    def read(self) -> None:
        with self.resumed():
            self.poll()
            if not self._sizes:
                log.warning("model %s: no file matches %s yet", self.model.plan.name, ", ".join(self._patterns))
            while not self.stopping.wait(POLL_SECONDS):
                self.poll()

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Takes up the stored positions, and closes the files on the way out."""
        self._followed = [_Followed(name, Place(*at)) for name, at in self.model.stream.inbox.positions().items()]
        try:
            yield
        finally:
            for followed in self._followed:
                followed.close()

    def poll(self) -> None:
        """Takes in what the files hold now."""
        look = _Round(self.clock())
        self._match(look)
        for followed in list(self._followed):
            with _noting(look, followed.place.path):
                self._follow(followed, look)
        known = {one.place.inode for one in self._followed}
        new = {inode: path for inode, (path, _) in look.matching.items() if inode not in known}
        self._first_seen = {inode: self._first_seen.get(inode, look.now) for inode in new}
        for inode, path in new.items():
            with _noting(look, path):
                if look.now - self._first_seen[inode] >= COPY_SECONDS or not self._is_copy(path):
                    self._followed.append(_Followed(os.urandom(8).hex(), Place(path, inode)))
                    self._follow(self._followed[-1], look)
                    del self._first_seen[inode]
        self.report(look.errors[0] if look.errors else None)
        if not self.stopping.is_set():
            self.model.stream.rebuilding = False
            if not look.errors:
                self.model.stream.complete_until = min(self._first_seen.values(), default=look.now)

    def _match(self, look: _Round) -> None:
        found = []
        for path in (path for pattern in self._patterns for path in glob.iglob(pattern, recursive=True)):
            with _noting(look, os.fsencode(path)):
                if S_ISREG((status := os.stat(path)).st_mode) and not path.endswith(_COMPRESSED):
                    found.append((status.st_mtime, os.fsencode(path), status))
        look.matching = {status.st_ino: (path, status) for _, path, status in sorted(found)}
        self._sizes = {inode: status.st_size for inode, (_, status) in look.matching.items()}

    def _follow(self, followed: _Followed, look: _Round) -> None:
        path, status = look.matching.get(followed.place.inode, (followed.place.path, None))
        followed.place = followed.place._replace(path=path)
        status = os.fstat(followed.file.fileno()) if followed.file else status
        if not status or followed.seen != (status.st_size, status.st_ctime_ns):
            if not (file := self._find(followed)):
                return self._forget(followed)
            status = os.fstat(file.fileno())
            while followed.place.offset < status.st_size and self._take_lines(followed, file):
                pass
            if not followed.place.is_in(file):
                return self._follow(followed, look)  # truncated meanwhile
            followed.seen, followed.changed_at = (status.st_size, status.st_ctime_ns), look.now
        quiet = abs(look.now - followed.changed_at) >= QUIET_SECONDS
        if followed.place.inode in look.matching:
            if followed.file and (quiet or sum(bool(one.file) for one in self._followed) > MOST_OPEN):
                followed.close()
        elif not status.st_nlink and self._move_to_copy(followed, look.matching):
            self._follow(followed, look)  # replaced by a longer version, as rsync does
        elif quiet:
            if followed.file:
                self._take_lines(followed, followed.file, is_final=True)
            self._forget(followed)
        return None

    def _find(self, followed: _Followed) -> BinaryIO | None:
        """Opens the file that holds what has been read so far, wherever it is now."""
        place = followed.place
        with suppress(FileNotFoundError):
            followed.file = followed.file or open(place.path, "rb")  # noqa: SIM115
            if os.fstat(followed.file.fileno()).st_ino == place.inode and place.is_in(followed.file):
                return followed.file
        followed.close()
        beside = {}
        with suppress(FileNotFoundError), os.scandir(os.path.dirname(place.path)) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        beside[entry.stat().st_ino] = entry.path, entry.stat()
        return followed.file if self._move_to_copy(followed, beside) else None

    def _move_to_copy(self, followed: _Followed, files: dict[int, tuple[bytes, os.stat_result]]) -> bool:
        place, taken = followed.place, {one.place.inode for one in self._followed if one is not followed}
        for inode in sorted(files.keys() - taken, key=lambda inode: (inode != place.inode, -files[inode][1].st_mtime)):
            path, size = files[inode][0], files[inode][1].st_size
            with suppress(OSError), ExitStack() as closing:
                file = closing.enter_context(open(path, "rb"))
                # Lines written between the copying and the truncation are in no copy, but may have been read.
                is_short_copy = inode != place.inode and size < place.offset and place.begins(file)
                if is_short_copy or (place.is_in(file) and (place.offset or inode == place.inode)):
                    moved = place._replace(path=path, inode=inode).at(file, min(size, place.offset))
                    self._commit(followed, moved, b"")
                    followed.close()
                    followed.file, followed.seen = file, None
                    closing.pop_all()
                    return True
        return False

    def _is_copy(self, path: bytes) -> bool:
        with open(path, "rb") as file:
            head = Place(path, 0).at(file, MARK_BYTES).head
        return any(one.place.head == head and one.place.offset >= MARK_BYTES for one in self._followed)

    def _take_lines(self, followed: _Followed, file: BinaryIO, is_final: bool = False) -> bool:
        """Commits the next chunk of whole lines. False if there is none."""
        place = followed.place
        if not self.wait_for_room():
            return False
        data = read_on(file, place.offset)
        start = (data.find(b"\n") + 1 or len(data)) if place.skipping else 0
        end = max(start, data.rfind(b"\n") + 1)
        too_long = not end and len(data) > MAX_LINE
        if is_final or too_long or _is_whole(data[end:]):
            end = len(data)
        lines = data.count(b"\n", 0, end)
        after = place.at(file, place.offset + end)
        # Checked last, so that nothing is kept from a file that was truncated and written again during the read.
        if not end or not place.is_in(file):
            return False
        # A writer that does not append leaves a run of zeros where the truncated part was.
        body = data[start:end].lstrip(b"\0")
        skipping = bool(body) if too_long else place.skipping and not lines
        first_line = place.lines + data.count(b"\n", 0, start)
        after = after._replace(lines=place.lines + lines, skipping=skipping)
        self._commit(followed, after, None if too_long and body else body, first_line)
        return True

    def _commit(self, followed: _Followed, after: Place | None, body: bytes | None, lines_before: int = 0) -> None:
        """A `body` of None stands for one line that is too long."""
        decoder = self.model.plan.decoder
        parsed: Parsed = decoder.json.ndjson(b"{}" if body is None else body)
        if body is None:
            parsed.problems.add(0, None, "too_long", f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
        lines, path = cache(parsed.lines), followed.place.path.decode(errors="replace")
        batch = self.decode(decoder, parsed, lambda row: f"{path}:{lines_before + lines()[row]}")
        self.commit(batch, {followed.name: after})
        followed.place = after or followed.place

    def _forget(self, followed: _Followed) -> None:
        self._commit(followed, None, b"")
        followed.close()
        self._followed.remove(followed)


def _is_whole(line: bytes) -> bool:
    """A JSON object that is complete cannot go on, so it need not wait for its line end."""
    try:
        return line.rstrip().endswith(b"}") and bool(
            msgspec.json.decode(line.lstrip(b"\xef\xbb\xbf\0"), type=msgspec.Raw)
        )
    except (msgspec.DecodeError, RecursionError):
        return False


@contextmanager
def _noting(look: _Round, path: bytes) -> Iterator[None]:
    """One file's trouble stops no other."""
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        look.errors.append(f"Cannot read {path.decode(errors='replace')}: {error.strerror}.")

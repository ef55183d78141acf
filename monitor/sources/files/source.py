"""Polls the files a few times a second, and commits their new lines together with the checkpoint reached."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from monitor.decode.batch import no_events
from monitor.decode.files.folders import partition_of
from monitor.decode.files.reader import with_partition
from monitor.pipeline.model import Model
from monitor.pipeline.source_status import SourceStatus
from monitor.sources.base import Host, Source
from monitor.sources.files.checkpoint import (
    MARK_BYTES,
    MAX_LINE,
    Lines,
    head_hash,
    inode_of,
    is_in,
    moved_to,
    next_lines,
)
from monitor.sources.files.drops import Drops
from monitor.sources.files.finding import Found, beside, continuation, matching
from monitor.sources.files.gaps import LostLines, find_gaps
from monitor.sources.watermarks import Watermark
from monitor.store.checkpoints import FileCheckpoint, FileGaps

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
SECONDS_A_FILE = 0.0005  # the pause between polls, where that is longer
QUIET_SECONDS = 300.0  # a file that has not changed for this long is closed, and given up if it no longer matches
COPY_SECONDS = 5.0  # how long a new file that begins like a followed one waits for that one to be truncated
MOST_OPEN = 256
GAP_SECONDS = 3600.0  # how long lost lines are a warning
LISTED_GAPS = 5


@dataclass(eq=False)
class _Followed:
    name: str  # of its stored checkpoint
    checkpoint: FileCheckpoint
    seen: tuple[int, int] | None = None  # the size and change time up to which it has been read
    changed_at: float = 0.0


class FileFollower(Source):
    def __init__(self, model: Model, host: Host, mark: Watermark | None = None) -> None:
        """It is given a `mark` of its own if other sources feed the model too."""
        super().__init__(model, host)
        self._mark = mark or model.stream
        self._patterns = model.plan.config.file_patterns
        self._followed: list[_Followed] = []
        self._open: dict[_Followed, BinaryIO] = {}
        self._matching: dict[str, Found] = {}
        self._first_seen: dict[str, float] = {}
        self._drops: Drops | None = None
        self._dropped = 0  # how many match
        self._gaps = FileGaps()
        self._errors: list[str] = []
        self._no_match = f"No file matches {', '.join(self._patterns)}."
        self._mark.start_rebuilding()

    def source_status(self) -> SourceStatus:
        files = self._matching
        offsets = {one.checkpoint.inode: one.checkpoint.offset for one in list(self._followed)}
        lag = sum(max(0, found.status.st_size - offsets.get(inode, 0)) for inode, found in files.items())
        lag += self._drops.unread_bytes if self._drops else 0
        held = len(files) + self._dropped
        gaps = self._gaps
        behind = self.seconds_behind([self._mark])
        others = [] if held else [self._no_match]
        return SourceStatus(
            "file",
            self.error,
            self._mark.rebuilding,
            lag,
            behind,
            held,
            others=others,
            gaps=gaps.count,
            lost_lines=gaps.lines,
            recent_gap=gaps.cause if self.clock() < gaps.found_at + GAP_SECONDS else None,
        )

    def read(self) -> None:
        with self.resumed():
            self.poll()
            if not self._matching and not self._dropped:
                log.warning("model %s: %s", self.model.plan.name, self._no_match)
            while not self.stopping.wait(max(POLL_SECONDS, SECONDS_A_FILE * (len(self._matching) + self._dropped))):
                self.poll()

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Takes up the stored checkpoints, reports what was lost since, and closes the files on the way out."""
        inbox = self.model.stream.inbox
        stored = inbox.checkpoints(FileCheckpoint)
        self._gaps = inbox.checkpoints(FileGaps).get("", FileGaps())
        self._report_gaps(find_gaps(stored.values(), matching(self._patterns).logs, self._patterns))
        self._drops = Drops(self)
        self._followed = [_Followed(name, checkpoint) for name, checkpoint in stored.items()]
        try:
            yield
        finally:
            for followed in list(self._open):
                self._close(followed)

    def poll(self) -> None:
        """Takes in what the files hold now. Known files come first, since a new one may turn out to be one of them."""
        now = self.clock()
        self._matching, dropped, self._errors = matching(self._patterns)
        self._dropped = len(dropped)
        for followed in list(self._followed):
            with self._noting(followed.checkpoint.path):
                self._follow(followed, now)
        self._first_seen = {inode: self._first_seen.get(inode, now) for inode in self._unknown(self._matching)}
        for inode, since in list(self._first_seen.items()):
            path = self._matching[inode].path
            with self._noting(path):
                if abs(now - since) >= COPY_SECONDS or not self._is_copy(path):
                    followed = _Followed(os.urandom(8).hex(), FileCheckpoint(path, inode))
                    self._followed.append(followed)
                    del self._first_seen[inode]
                    self._follow(followed, now)
                    if followed in self._open and not followed.checkpoint.offset:
                        # It may be filled and renamed during downtime.
                        self._commit(followed, Lines(moved_to(followed.checkpoint, self._open[followed], 0)))
        assert self._drops
        half_read = self._drops.poll(dropped.values(), self._mark.watermark, now)
        self._report_gaps([LostLines(one.path, None, one.rows + 1, "row") for one in half_read])
        self._errors += self._drops.errors
        self.report(self._errors[0] if self._errors else None)
        if not self.stopping.is_set() and not self._drops.has_backlog(now):
            self._mark.end_rebuilding()
            if not self._errors:
                self._mark.set_watermark(min([now, self._drops.watermark, *self._first_seen.values()]))

    def _follow(self, followed: _Followed, now: float) -> None:
        path, status = self._matching.get(followed.checkpoint.inode, (followed.checkpoint.path, None))
        followed.checkpoint = replace(followed.checkpoint, path=path)
        status = os.fstat(self._open[followed].fileno()) if followed in self._open else status
        while not status or followed.seen != (status.st_size, status.st_ctime_ns):
            if not self._reopen(followed) and not self._move(followed, beside(path)):
                checkpoint = followed.checkpoint
                if followed.changed_at and checkpoint.size > checkpoint.offset:  # at a start, `find_gaps` has told
                    self._report_gaps([LostLines(path, None, checkpoint.lines + 1)])
                self._forget(followed)
                return
            status = os.fstat(self._open[followed].fileno())
            self._take_lines(followed, status.st_size)
            if is_in(followed.checkpoint, self._open[followed]):  # else it was truncated meanwhile
                followed.seen = (status.st_size, status.st_ctime_ns)
                followed.changed_at = now
        is_quiet = abs(now - followed.changed_at) >= QUIET_SECONDS
        if followed.checkpoint.inode in self._matching:
            if is_quiet or len(self._open) > MOST_OPEN:
                self._close(followed)
        elif not status.st_nlink and self._move(followed, self._matching):
            self._follow(followed, now)  # replaced by a longer version, as rsync does
        elif is_quiet:
            self._take_lines(followed, status.st_size if followed in self._open else 0, is_final=True)
            self._forget(followed)

    def _reopen(self, followed: _Followed) -> bool:
        """Whether the file is open now, and still holds what has been read."""
        with suppress(FileNotFoundError):
            if followed not in self._open:
                self._open[followed] = open(followed.checkpoint.path, "rb")  # noqa: SIM115
            file = self._open[followed]
            if inode_of(os.fstat(file.fileno())) == followed.checkpoint.inode and is_in(followed.checkpoint, file):
                return True
        self._close(followed)
        return False

    def _move(self, followed: _Followed, files: Mapping[str, Found]) -> bool:
        found = continuation(followed.checkpoint, self._unknown(files, but=followed))
        if found:
            self._close(followed)
            self._open[followed] = found[1]
            followed.seen = None
            self._commit(followed, Lines(found[0]))
        return bool(found)

    def _unknown(self, files: Mapping[str, Found], but: _Followed | None = None) -> dict[str, Found]:
        known = {one.checkpoint.inode for one in self._followed if one is not but}
        return {inode: found for inode, found in files.items() if inode not in known}

    def _is_copy(self, path: bytes) -> bool:
        with open(path, "rb") as file:
            head = head_hash(file, MARK_BYTES)
        return any(one.checkpoint.head == head and one.checkpoint.offset >= MARK_BYTES for one in self._open)

    def _take_lines(self, followed: _Followed, size: int, is_final: bool = False) -> None:
        while followed.checkpoint.offset < size and self.wait_for_room():
            lines = next_lines(followed.checkpoint, self._open[followed], is_final)
            if not lines:
                return
            self._commit(followed, lines)

    def _commit(self, followed: _Followed, lines: Lines, forget: bool = False) -> None:
        decoder = self.model.plan.decoder
        before = followed.checkpoint
        parsed = decoder.json.ndjson(b"{}" if lines.is_too_long else lines.body)
        if lines.is_too_long:
            parsed.problems.add(0, None, "too_long", f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
        line_numbers = cache(parsed.lines)
        path = before.path.decode(errors="replace")
        size = len(parsed.items)
        records = with_partition(decoder.json.records(parsed.items), size, partition_of(Path(path)), decoder.fields)
        batch = decoder.decode(records, size, self.clock(), parsed.problems)
        batch.place = lambda row: f"{path}:{before.lines + line_numbers()[row]}"
        self.commit(batch, {followed.name: None if forget else lines.after})
        followed.checkpoint = lines.after

    def _report_gaps(self, gaps: list[LostLines]) -> None:
        if not gaps:
            return
        listed = "; ".join(gap.describe() for gap in gaps[:LISTED_GAPS])
        more = f"; and more in {len(gaps) - LISTED_GAPS} other files" if len(gaps) > LISTED_GAPS else ""
        cause = f"Lines were rotated or removed before they were read, and are not counted: {listed}{more}."
        lines = sum(gap.lines or 0 for gap in gaps)
        total = FileGaps(self._gaps.count + len(gaps), self._gaps.lines + lines, self.clock(), cause)
        self.commit(no_events(), {"": total})
        self._gaps = total
        log.error("model %s: %r", self.model.plan.name, cause)

    def _forget(self, followed: _Followed) -> None:
        self._commit(followed, Lines(followed.checkpoint), forget=True)
        self._close(followed)
        self._followed.remove(followed)

    def _close(self, followed: _Followed) -> None:
        if followed in self._open:
            self._open.pop(followed).close()

    @contextmanager
    def _noting(self, path: bytes) -> Iterator[None]:
        """One file's trouble stops no other."""
        try:
            with suppress(FileNotFoundError):
                yield
        except OSError as error:
            self._errors.append(f"Cannot read {path.decode(errors='replace')}: {error.strerror}.")

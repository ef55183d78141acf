"""Finds the lines that were rotated out of reach while the daemon was down."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatch
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from monitor.sources.files.checkpoint import MARK_BYTES, READ_BYTES
from monitor.sources.files.finding import COMPRESSED, Found, beside, continuation
from monitor.store.checkpoints import FileCheckpoint

_OPENERS: dict[bytes, Callable[..., Any]] = {b".gz": gzip.open, b".bz2": bz2.open, b".xz": lzma.open}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError)
_GENERATION = re.compile(rb"[-._][\d._T:-]*")  # what rotation adds to a name, as in `.1` or `-20270131`


class LostLines(NamedTuple):
    path: bytes  # where the lines are, or else where they were
    lines: int | None  # None if nothing is left to count them in
    first_line: int = 1
    unit: str = "line"

    def describe(self) -> str:
        path = self.path.decode(errors="replace")
        if self.lines is None:
            return f"any that {path} had from {self.unit} {self.first_line:,} on"
        return f"{self.lines:,} in {path}, from line {self.first_line:,} on"


def find_gaps(
    stored: Collection[FileCheckpoint], matching: Mapping[str, Found], patterns: Collection[str]
) -> list[LostLines]:
    """Compares the checkpoints with the files as they are at a start. `matching` are those that will be read."""
    by_folder: dict[bytes, list[FileCheckpoint]] = {}
    for checkpoint in stored:
        by_folder.setdefault(os.path.dirname(checkpoint.path), []).append(checkpoint)
    return [gap for checkpoints in by_folder.values() for gap in _in_folder(checkpoints, matching, patterns)]


def _in_folder(
    checkpoints: list[FileCheckpoint], matching: Mapping[str, Found], patterns: Collection[str]
) -> Iterator[LostLines]:
    files = beside(checkpoints[0].path, compressed=True)
    unread = {inode: found for inode, found in files.items() if inode not in matching}
    plain = {inode: found for inode, found in files.items() if not found.path.endswith(COMPRESSED)}
    vanished = []
    for checkpoint in checkpoints:
        same = {checkpoint.inode: matching[checkpoint.inode]} if checkpoint.inode in matching else {}
        found = continuation(checkpoint, same) or continuation(checkpoint, plain)
        if found:
            found[1].close()
            unread.pop(found[0].inode, None)
        else:
            vanished.append(checkpoint)

    last_read = max(checkpoint.modified_ns for checkpoint in checkpoints)
    names = [checkpoint.path for checkpoint in checkpoints]
    for path, status in unread.values():
        is_newer = 0 < last_read < status.st_mtime_ns
        if (is_newer or vanished) and _is_rotated(path, names, patterns):
            begun = next((one for one in checkpoints if _begins_like(path, one)), None)
            if begun in vanished or (is_newer and not begun):
                lines = _lines_after(path, begun.offset if begun else 0)
                vanished = [one for one in vanished if one is not begun]
                if lines != 0:
                    yield LostLines(path, lines, begun.lines + 1 if begun else 1)

    # An old log that was deleted had been read to its end. One that was in use may have had more.
    present = {found.path for found in matching.values()}
    for one in vanished:
        if one.size > one.offset or (one.offset and (one.path in present or one.modified_ns == last_read)):
            yield LostLines(one.path, None, one.lines + 1)


def _is_rotated(path: bytes, followed: Collection[bytes], patterns: Collection[str]) -> bool:
    """Whether the name is that of a log, with a generation or a compression added."""
    name = os.path.splitext(path)[0] if path.endswith(COMPRESSED) else path
    if any(fnmatch(name, os.fsencode(pattern).replace(b"**/", b"*")) for pattern in patterns):
        return name != path
    for log in followed:
        stem, suffix = os.path.splitext(log)
        for start, end in (log, b""), (stem, suffix):
            if (
                name.startswith(start)
                and name.endswith(end)
                and _GENERATION.fullmatch(name[len(start) :].removesuffix(end))
            ):
                return True
    return False


def _open(path: bytes) -> Any:
    suffix = os.path.splitext(path)[1]
    if suffix in COMPRESSED and suffix not in _OPENERS:
        raise OSError("unknown compression")
    return _OPENERS.get(suffix, open)(path, "rb")


def _begins_like(path: bytes, checkpoint: FileCheckpoint) -> bool:
    try:
        with _open(path) as file:
            head = file.read(min(checkpoint.offset, MARK_BYTES))
    except _DAMAGED:
        return False
    return bool(head) and xxh3_64_intdigest(head) == checkpoint.head


def _lines_after(path: bytes, offset: int) -> int | None:
    lines = 0
    try:
        with _open(path) as file:
            file.seek(offset)
            while data := file.read(READ_BYTES):
                lines += data.count(b"\n")
    except _DAMAGED:
        return None
    return lines

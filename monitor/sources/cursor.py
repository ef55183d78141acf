"""A place in a log file, which can tell whether a file still is the one that it read."""

import os
from typing import BinaryIO, NamedTuple

from xxhash import xxh3_64_intdigest

CHUNK_BYTES = 512 << 10
MAX_LINE = 16 << 20
MARK_BYTES = 1024


class Place(NamedTuple):
    """What is committed with the events. Names and inodes get reused, so a file is known by its content."""

    path: bytes
    inode: int
    offset: int = 0
    lines: int = 0
    head: int = 0  # a hash of the first bytes read
    tail: int = 0  # and of the last
    skipping: bool = False  # inside a line that was too long

    def begins(self, file: BinaryIO) -> bool:
        return not self.offset or _hash(file, 0, min(self.offset, MARK_BYTES)) == self.head

    def is_in(self, file: BinaryIO) -> bool:
        return not self.offset or (self.begins(file) and _tail(file, self.offset) == self.tail)

    def at(self, file: BinaryIO, offset: int) -> "Place":
        return self._replace(offset=offset, head=_hash(file, 0, min(offset, MARK_BYTES)), tail=_tail(file, offset))


def read_on(file: BinaryIO, offset: int) -> bytes:
    """The next chunk. It has a line end, unless the file ends first or the line is too long."""
    data = os.pread(file.fileno(), CHUNK_BYTES, offset)
    if len(data) == CHUNK_BYTES and b"\n" not in data:
        data = os.pread(file.fileno(), MAX_LINE + 1, offset)
    return data


def _tail(file: BinaryIO, offset: int) -> int:
    return _hash(file, max(0, offset - MARK_BYTES), offset)


def _hash(file: BinaryIO, start: int, end: int) -> int:
    return xxh3_64_intdigest(os.pread(file.fileno(), end - start, start))

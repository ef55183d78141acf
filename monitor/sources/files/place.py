"""A place in a log file, which can tell whether a file still is the one that it read."""

import codecs
import os
from typing import BinaryIO, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

CHUNK_BYTES = 1 << 20
MAX_LINE = 16 << 20
MARK_BYTES = 1024


class Place(NamedTuple):
    """What is committed with the events. Names and inodes get reused, so a file is known by its content."""

    path: bytes
    inode: str
    offset: int = 0
    lines: int = 0
    head: int = 0  # a hash of the first bytes read
    tail: int = 0  # and of the last
    skipping: bool = False  # inside a line that was too long

    def begins(self, file: BinaryIO) -> bool:
        return not self.offset or _head(file, self.offset) == self.head

    def is_in(self, file: BinaryIO) -> bool:
        return not self.offset or (self.begins(file) and _tail(file, self.offset) == self.tail)

    def at(self, file: BinaryIO, offset: int) -> "Place":
        return self._replace(offset=offset, head=_head(file, offset), tail=_tail(file, offset))


class Chunk(NamedTuple):
    after: Place
    body: bytes = b""
    is_too_long: bool = False  # it stands for one such line


def next_chunk(place: Place, file: BinaryIO, is_final: bool) -> Chunk | None:
    """The next whole lines, if there are any. Once a file `is_final`, its last line is as whole as it will be."""
    data = os.pread(file.fileno(), CHUNK_BYTES, place.offset)
    if len(data) == CHUNK_BYTES and b"\n" not in data:
        data = os.pread(file.fileno(), MAX_LINE + 1, place.offset)
    if place.skipping:
        line_end = data.find(b"\n")
        chunk = Chunk(place._replace(skipping=line_end < 0))
        end = len(data) if line_end < 0 else line_end + 1
    elif data.startswith(b"\0"):  # where a truncated part was, if the writer does not append
        chunk, end = Chunk(place), len(data) - len(data.lstrip(b"\0"))
    elif not (end := data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1) and len(data) > MAX_LINE:
        chunk, end = Chunk(place._replace(skipping=True), is_too_long=True), len(data)
    else:
        end = len(data) if is_final or _is_whole(data[end:]) else end
        chunk = Chunk(place, data[:end])
    after = chunk.after.at(file, place.offset + end)._replace(lines=place.lines + data.count(b"\n", 0, end))
    # Checked last, so that nothing is kept from a file that was truncated and written again during the read.
    return chunk._replace(after=after) if end and place.is_in(file) else None


def inode_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def _is_whole(line: bytes) -> bool:
    """A JSON object that is complete cannot go on, so it need not wait for its line end."""
    try:
        msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return line.rstrip().endswith(b"}")


def _head(file: BinaryIO, offset: int) -> int:
    return xxh3_64_intdigest(os.pread(file.fileno(), min(offset, MARK_BYTES), 0))


def _tail(file: BinaryIO, offset: int) -> int:
    return xxh3_64_intdigest(os.pread(file.fileno(), min(offset, MARK_BYTES), max(0, offset - MARK_BYTES)))

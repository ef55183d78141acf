"""Reads on from a checkpoint in a log file, and tells whether the file still is the one that was read."""

import codecs
import os
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from monitor.store.checkpoints import FileCheckpoint

READ_BYTES = 1 << 20
MAX_LINE = 16 << 20
MARK_BYTES = 1024  # hashed at the start of a file, and before the checkpoint


class Lines(NamedTuple):
    after: FileCheckpoint
    body: bytes = b""
    is_too_long: bool = False  # it stands for one such line


def has_same_start(checkpoint: FileCheckpoint, file: BinaryIO) -> bool:
    return not checkpoint.offset or head_hash(file, checkpoint.offset) == checkpoint.head


def is_in(checkpoint: FileCheckpoint, file: BinaryIO) -> bool:
    """Whether the file holds what was read up to the checkpoint."""
    if not checkpoint.offset:
        return True
    return has_same_start(checkpoint, file) and _tail_hash(file, checkpoint.offset) == checkpoint.tail


def moved_to(checkpoint: FileCheckpoint, file: BinaryIO, offset: int) -> FileCheckpoint:
    status = os.fstat(file.fileno())
    head = head_hash(file, offset)
    tail = _tail_hash(file, offset)
    return replace(checkpoint, offset=offset, head=head, tail=tail, size=status.st_size, modified_ns=status.st_mtime_ns)


def next_lines(checkpoint: FileCheckpoint, file: BinaryIO, is_final: bool) -> Lines | None:
    """The next whole lines, if there are any. Once a file `is_final`, its last line is as whole as it will be."""
    data = os.pread(file.fileno(), READ_BYTES, checkpoint.offset)
    if len(data) == READ_BYTES and b"\n" not in data:
        data = os.pread(file.fileno(), MAX_LINE + 1, checkpoint.offset)
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
    body = b""
    skipping = False
    is_too_long = False
    if checkpoint.skipping:
        skipping = b"\n" not in data
        end = len(data) if skipping else data.find(b"\n") + 1
    elif data.startswith(b"\0"):  # where a truncated part was, if the writer does not append
        end = len(data) - len(data.lstrip(b"\0"))
    elif not end and len(data) > MAX_LINE:
        skipping = True
        is_too_long = True
        end = len(data)
    else:
        if is_final or _is_whole(data[end:]):
            end = len(data)
        body = data[:end]
    after = replace(checkpoint, lines=checkpoint.lines + data.count(b"\n", 0, end), skipping=skipping)
    after = moved_to(after, file, checkpoint.offset + end)
    # Checked last, so that nothing is kept from a file that was truncated and written again during the read.
    return Lines(after, body, is_too_long) if end and is_in(checkpoint, file) else None


def inode_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def head_hash(file: BinaryIO, offset: int) -> int:
    return xxh3_64_intdigest(os.pread(file.fileno(), min(offset, MARK_BYTES), 0))


def _tail_hash(file: BinaryIO, offset: int) -> int:
    return xxh3_64_intdigest(os.pread(file.fileno(), min(offset, MARK_BYTES), max(0, offset - MARK_BYTES)))


def _is_whole(line: bytes) -> bool:
    """A JSON object that is complete cannot go on, so it need not wait for its line end."""
    try:
        msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return line.rstrip().endswith(b"}")

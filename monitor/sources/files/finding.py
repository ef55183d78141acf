"""Finds the files that match, and where a file has gone."""

import glob
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from stat import S_ISREG
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from monitor.sources.files.checkpoint import has_same_start, inode_of, is_in, moved_to
from monitor.store.records import FileCheckpoint

_COMPRESSED = (b".gz", b".bz2", b".xz", b".zst", b".zip")


class Found(NamedTuple):
    path: bytes
    status: os.stat_result


def matching(patterns: Iterable[str]) -> dict[str, Found]:
    """By inode, oldest first."""
    return _plain_files(path for pattern in patterns for path in glob.iglob(os.fsencode(pattern), recursive=True))


def beside(path: bytes) -> dict[str, Found]:
    return _plain_files(glob.iglob(os.path.join(glob.escape(os.path.dirname(path)), b"*")))


def continuation(checkpoint: FileCheckpoint, files: Mapping[str, Found]) -> tuple[FileCheckpoint, BinaryIO] | None:
    """Opens the file that holds what was read up to `checkpoint`: the same under a new name, or a copy."""
    stem = os.path.splitext(checkpoint.path)[0]
    newest_first = reversed(list(files.items()))
    likeliest = sorted(newest_first, key=lambda one: (one[0] != checkpoint.inode, one[1].path != checkpoint.path))
    for inode, (path, status) in likeliest:
        if not checkpoint.offset and not (inode == checkpoint.inode and path.startswith(stem)):
            continue  # with nothing read, only the inode and the name can tell
        with suppress(OSError), ExitStack() as closing:
            file = closing.enter_context(open(path, "rb"))
            # Lines written between the copying and the truncation are in no copy, but may have been read.
            is_short_copy = (
                inode != checkpoint.inode and status.st_size < checkpoint.offset and has_same_start(checkpoint, file)
            )
            if is_short_copy or is_in(checkpoint, file):
                moved = moved_to(
                    replace(checkpoint, path=path, inode=inode), file, min(status.st_size, checkpoint.offset)
                )
                closing.pop_all()
                return moved, file
    return None


def _plain_files(paths: Iterable[bytes]) -> dict[str, Found]:
    found = []
    for path in paths:
        with suppress(OSError):
            if not path.endswith(_COMPRESSED) and S_ISREG((status := os.stat(path)).st_mode):
                found.append(Found(path, status))
    return {inode_of(one.status): one for one in sorted(found, key=lambda one: (one.status.st_mtime, one.path))}

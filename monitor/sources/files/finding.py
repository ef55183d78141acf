"""Finds the files that match, and where a file has gone."""

import glob
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from stat import S_ISREG
from typing import BinaryIO, NamedTuple

from monitor.sources.files.place import Place, inode_of

_COMPRESSED = (b".gz", b".bz2", b".xz", b".zst", b".zip")


class Found(NamedTuple):
    path: bytes
    status: os.stat_result


def matching(patterns: Iterable[str]) -> dict[str, Found]:
    """By inode, oldest first."""
    return _plain_files(path for pattern in patterns for path in glob.iglob(os.fsencode(pattern), recursive=True))


def beside(path: bytes) -> dict[str, Found]:
    return _plain_files(glob.iglob(os.path.join(glob.escape(os.path.dirname(path)), b"*")))


def continuation(place: Place, files: Mapping[str, Found]) -> tuple[Place, BinaryIO] | None:
    """Opens the one of these files that holds what was read up to `place`: the same under a new name, or a copy."""
    stem = os.path.splitext(place.path)[0]
    newest_first = reversed(list(files.items()))
    likeliest = sorted(newest_first, key=lambda one: (one[0] != place.inode, one[1].path != place.path))
    for inode, (path, status) in likeliest:
        if not place.offset and not (inode == place.inode and path.startswith(stem)):
            continue  # with nothing read, only the inode and the name can tell
        with suppress(OSError), ExitStack() as closing:
            file = closing.enter_context(open(path, "rb"))
            # Lines written between the copying and the truncation are in no copy, but may have been read.
            is_short_copy = inode != place.inode and status.st_size < place.offset and place.begins(file)
            if is_short_copy or place.is_in(file):
                moved = place._replace(path=path, inode=inode).at(file, min(status.st_size, place.offset))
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

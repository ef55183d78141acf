"""Finds the files that match, and where a file has gone."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from monitor.decode.files.folders import is_data, table_format
from monitor.sources.files.checkpoint import has_same_start, inode_of, is_in, moved_to
from monitor.store.checkpoints import FileCheckpoint

COMPRESSED = (b".gz", b".bz2", b".xz", b".zst", b".zip")

_TABLE = re.compile(r"\.((csv|tsv)(\.gz)?|parquet|parq|pq)\Z", re.IGNORECASE)
# As `aws s3 cp` names a download: `a.csv.6eF5b5da`.
_UNFINISHED_TABLE = re.compile(r"\.(csv|tsv|parquet)\.(?!ndjson|json|log)[^/]+\Z", re.IGNORECASE)
_ESCAPED = re.compile(r"\[[*?[]\]")


class Found(NamedTuple):
    path: bytes
    status: os.stat_result


class Matching(NamedTuple):
    """Each by inode, oldest first."""

    logs: dict[str, Found]
    drops: dict[str, Found]
    errors: list[str]


def matching(patterns: Iterable[str]) -> Matching:
    logs = []
    drops = []
    errors: list[str] = []
    for pattern in patterns:
        for path in _paths(pattern, errors):
            if _TABLE.search(path) or pattern.endswith(".gz"):
                drops.append(os.fsencode(path))
            elif not _UNFINISHED_TABLE.search(path) and not os.fsencode(path).endswith(COMPRESSED):
                logs.append(os.fsencode(path))
    return Matching(_plain_files(logs), _plain_files(drops), errors)


def _paths(pattern: str, errors: list[str]) -> Iterator[str]:
    """A folder stands for all below it if it is named outright, or like a table, as Spark names its output.

    A wildcard matches no hidden or temporary name, unless that part of the pattern looks like one too.
    """
    hidden = [part for part in pattern.split(os.sep) if not is_data(part)]
    is_outright = not glob.has_magic(_ESCAPED.sub("", pattern))
    for path in glob.iglob(pattern, recursive=True):
        if not all(is_data(part) or any(fnmatch(part, one) for one in hidden) for part in path.split(os.sep)):
            continue
        if not (is_outright or _TABLE.search(path)) or not os.path.isdir(path):
            yield path
        elif table := table_format(Path(path)):
            errors.append(f"Cannot read {path}: this {table} table also holds rows that were replaced.")
        else:
            yield from _paths(os.path.join(glob.escape(path), "**", "*"), errors)


def beside(path: bytes, compressed: bool = False) -> dict[str, Found]:
    paths = glob.iglob(os.path.join(glob.escape(os.path.dirname(path)), b"*"))
    return _plain_files(one for one in paths if compressed or not one.endswith(COMPRESSED))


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
            status = os.stat(path)
            if S_ISREG(status.st_mode):
                found.append(Found(path, status))
    return {inode_of(one.status): one for one in sorted(found, key=lambda one: (one.status.st_mtime, one.path))}

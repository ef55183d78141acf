"""The process's scratch file, to which rows at rest are spilled. It has no name, so it goes when the process ends."""

import logging
import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from monitor.columns import Column
from monitor.errors import StoreError

log = logging.getLogger(__name__)


class ScratchExtent:
    """Some bytes of a scratch file. They are free again once nothing refers to them."""

    __slots__ = ("_file", "_room", "_start")

    def __init__(self, file: "ScratchFile", start: int, room: int) -> None:
        self._file = file
        self._start = start
        self._room = room

    def read(self, offset: int, dtype: np.dtype[np.generic], count: int) -> Column:
        buffer = np.empty(count * dtype.itemsize, np.uint8).data
        try:
            if os.preadv(self._file.descriptor, [buffer], self._start + offset) < buffer.nbytes:
                raise OSError("it has been cut short")
        except OSError as error:
            _abandon(self._file)
            raise StoreError(f"cannot read the scratch file: {error}") from error
        return np.frombuffer(buffer, dtype)

    def __del__(self) -> None:
        self._file.free[self._room].append(self._start)  # without the lock, which this thread may hold


class ScratchFile:
    """For any thread. An extent has room for a power of two bytes; what it leaves unused is a hole in the file."""

    def __init__(self, folder: Path | None, reserve: int = 0) -> None:
        """Without a `folder`, it is in the system's temporary one. It does not grow into the last `reserve` bytes."""
        self._reserve = reserve
        with TemporaryFile(dir=folder) as file:
            self.descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        self.free: dict[int, list[int]] = defaultdict(list)  # by their room: where the free extents start
        self._end = 0
        self._lock = threading.Lock()

    def write(self, data: memoryview) -> ScratchExtent:
        room = 1 << data.nbytes.bit_length()
        with self._lock:
            start = self.free[room].pop() if self.free[room] else self._grow(room)
        extent = ScratchExtent(self, start, room)
        if os.pwrite(self.descriptor, data, start) < data.nbytes:
            raise OSError("only a part could be written")
        return extent

    def _grow(self, room: int) -> int:
        disk = os.fstatvfs(self.descriptor)
        if disk.f_bavail * disk.f_frsize < self._reserve + room:
            raise OSError("the disk is nearly full")
        self._end += room
        return self._end - room


_open: Callable[[], ScratchFile] = partial(ScratchFile, None)
_file: ScratchFile | None = None
_has_warned = False
abandoned_files = 0  # when this rises, what was spilled before must be made again


def use_folder(folder: Path, reserve: int = 0) -> None:
    """Puts the scratch file on this folder's disk. The system's temporary folder may be in memory, or read-only."""
    global _open, _file
    _open = partial(ScratchFile, folder, reserve)
    _file = None


def spill(data: memoryview) -> ScratchExtent | None:
    """None if it cannot be written, as on a full disk. The caller then keeps the data in memory."""
    global _file, _has_warned
    try:
        file = _file
        if not file:
            file = _open()
            _file = file
        return file.write(data)
    except OSError as error:
        if not _has_warned:
            log.warning("cannot write to the scratch file (%s), so rows stay in memory while that lasts", error)
        _has_warned = True
        return None


def _abandon(file: ScratchFile) -> None:
    """After a failed read, rows go to a new file. The old one closes with its last extent."""
    global _file, abandoned_files
    if file is _file:
        _file = None
        abandoned_files += 1

"""The data folder: one daemon at a time, and only a format that this version knows."""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

from monitor.errors import StoreError

FORMAT = 1

# Ingest stops while less than this is free, so that what was accepted can still be joined and expired.
RESERVE_BYTES = 128 << 20


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._handle = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise StoreError(f"cannot use the data folder {path}: {error.strerror}") from None
        try:
            # Locking the folder itself writes nothing, and the lock ends with the process.
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._check_format()
        except BaseException as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise StoreError(f"the data folder {path} is in use by another model-monitor") from None
            if isinstance(error, OSError):
                raise StoreError(f"cannot use the data folder {path}: {error.strerror}") from None
            raise

    def of_model(self, name: str) -> Path:
        return self.path / "models" / name

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def last_alive(self) -> float | None:
        """When a daemon last ran here, to within some seconds."""
        marker = self.path / "ALIVE"
        return marker.stat().st_mtime if marker.exists() else None

    def mark_alive(self, now: float) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the next start merely overrates the downtime
            (self.path / "ALIVE").touch()
            os.utime(self.path / "ALIVE", (now, now))

    def close(self) -> None:
        os.close(self._handle)

    def _check_format(self) -> None:
        marker = self.path / "FORMAT"
        if not marker.exists():
            with open(draft := marker.with_suffix(".new"), "w") as file:
                print(FORMAT, file=file, flush=True)
                os.fsync(file.fileno())
            draft.rename(marker)
            os.fsync(self._handle)
        found = marker.read_bytes().strip()
        if not found.isdigit():
            raise StoreError(f"{marker} is damaged: it should hold the store's format version")
        if int(found) > FORMAT:
            raise StoreError(
                f"the data folder {self.path} has format {int(found)}, written by a newer model-monitor; "
                f"this one reads up to format {FORMAT}. Upgrade, or choose another folder"
            )


def make_folder(path: Path) -> None:
    """Creates a folder so that it outlasts a power cut, as the files inside it will."""
    if not path.exists():
        make_folder(path.parent)
        path.mkdir()
        handle = os.open(path.parent, os.O_RDONLY)
        os.fsync(handle)
        os.close(handle)

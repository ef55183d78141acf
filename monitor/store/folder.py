"""The data folder: one daemon at a time, and only a format that this version knows."""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

from monitor.errors import StoreError

FORMAT = 2

# Ingest stops while less than this is free, so that what was accepted can still be joined and expired.
RESERVE_BYTES = 128 << 20

PARTITIONS = "partitions"  # in a model's folder: a folder for each Kafka partition


class Folder:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path = path
        try:
            if not read_only:
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._handle = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise StoreError(f"cannot use the data folder {path}: {error.strerror}") from None
        try:
            # Locking the folder itself writes nothing, and the lock ends with the process.
            fcntl.flock(self._handle, (fcntl.LOCK_SH if read_only else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            # The new number comes before any migration, so that older code never opens a folder that is half done.
            if self._read_format() < FORMAT and not read_only:
                self._write_format()
        except BaseException as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise StoreError(f"the data folder {path} is in use by another model-monitor") from None
            if isinstance(error, OSError):
                raise StoreError(f"cannot use the data folder {path}: {error.strerror}") from None
            raise

    @staticmethod
    def model_path(data_dir: Path, name: str) -> Path:
        return data_dir / "models" / name

    def of_model(self, name: str) -> Path:
        return self.model_path(self.path, name)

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

    def _read_format(self) -> int:
        marker = self.path / "FORMAT"
        found = marker.read_bytes().strip() if marker.exists() else b"0"
        if not found.isdigit():
            raise StoreError(f"{marker} is damaged: it should hold the store's format version, such as {FORMAT}")
        if int(found) > FORMAT:
            raise StoreError(
                f"{marker} says format {int(found)}, written by a newer model-monitor; "
                f"this one reads up to format {FORMAT}. Upgrade, or choose another folder"
            )
        return int(found)

    def _write_format(self) -> None:
        draft = self.path / "FORMAT.new"
        draft.write_text(f"{FORMAT}\n")
        sync(draft)
        draft.rename(self.path / "FORMAT")
        sync(self.path)


def partitions_of(model_folder: Path) -> list[Path]:
    return sorted(model_folder.glob(f"{PARTITIONS}/[0-9]*/"))


def sync(path: Path) -> None:
    """Makes a file's content, or a folder's names, outlast a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
        if hasattr(fcntl, "F_FULLFSYNC"):  # macOS, whose fsync stops at the drive's cache
            with contextlib.suppress(OSError):  # some of its file systems can do no more
                fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
    finally:
        os.close(handle)


def make_folder(path: Path) -> None:
    """Creates a folder so that it outlasts a power cut, as the files inside it will."""
    try:
        if not path.exists():
            make_folder(path.parent)
            path.mkdir()
            sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}") from error

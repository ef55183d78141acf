"""The records in the inbox: how far each source has read."""

import msgspec

from monitor.store.records import Record


class FileCheckpoint(Record, tag="file checkpoint"):
    """One for each followed log file. Names and inodes get reused, so a file is known by its content."""

    path: bytes
    inode: str
    offset: int = 0
    lines: int = 0
    head: int = 0  # a hash of the first bytes read
    tail: int = 0  # and of the last
    skipping: bool = False  # inside a line that was too long
    size: int = 0  # of the file when it was last read
    modified_ns: int = 0  # likewise


class DroppedFile(msgspec.Struct, array_like=True):
    """One version of a CSV or Parquet file."""

    path: bytes
    size: int
    changed_ns: int
    inode: int
    digest: bytes  # of its content
    rows: int = 0  # that have been taken
    is_done: bool = False
    gone_at: float = 0.0
    rows_digest: bytes = b""  # of the values in all its rows, once it is done


class DroppedFiles(Record, tag="dropped files"):
    """Those whose paths hash to its key."""

    files: list[DroppedFile]


class FileGaps(Record, tag="file gaps"):
    """What the `file` sources have lost."""

    count: int = 0
    lines: int = 0  # as far as they could be counted
    found_at: float = 0.0  # of the latest
    cause: str = ""  # of the latest


class KafkaCheckpoint(Record, tag="kafka checkpoint"):
    """One for each topic, under the key `CLUSTER/TOPIC`."""

    offset: int  # of the next message


class SqlCheckpoint(Record, tag="sql checkpoint"):
    """One for each `sql` source, under a random key that it keeps through edits."""

    source: str  # a fingerprint of its database, query and cursor
    cursor: str | None
    position: int  # among the model's `sql` sources
    kind: str = ""  # the Python type of the cursor's value, from which the next run goes on
    value: str | int | float | None = None
    fetched_at: float = 0.0  # the start of the last run that was read to its end
    is_complete: bool = False  # whether that was the latest run


class SqlDigests(Record, tag="sql digests"):
    """Some of the rows that have been taken from the cursor's value on. Its key starts with their checkpoint's."""

    columns: tuple[str, ...]
    digests: bytes  # of those columns, 8 bytes a row
    last_time: float  # the cursor of the last of them, or -inf if that is no time


Checkpoint = FileCheckpoint | DroppedFiles | FileGaps | KafkaCheckpoint | SqlCheckpoint | SqlDigests

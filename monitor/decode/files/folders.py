"""Folders as Spark, Hive, pandas and duckdb write them: `preds/region=eu/part-0.parquet`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

from monitor.errors import UserError

Partition = dict[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNFINISHED = re.compile(r"(\.(tmp|temp|part|partial|crdownload|inprogress|_COPYING_|crc)|~|_\$folder\$)\Z", re.I)
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def is_data(name: str) -> bool:
    """False for what writers put beside their data, such as `_SUCCESS` and `.x.crc`, and for a temporary name."""
    is_hidden = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return not is_hidden and not _UNFINISHED.search(name)


def partition_of(path: PurePath) -> Partition:
    """The fields that a file has by the names of its folders."""
    named = (folder.partition("=") for folder in path.parts[:-1] if "=" in folder)
    return {unquote(name): None if value == _NULL else unquote(value) for name, _, value in named}


def table_format(folder: Path) -> str | None:
    """The format of a table whose folder also holds the files of its earlier versions."""
    if any(folder.glob("metadata/*.metadata.json")):
        return "Iceberg"
    return next((name for log, name in _TABLE_LOGS.items() if (folder / log).is_dir()), None)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by the files of data below it, in the order of their names."""
    files = []
    for path in paths:
        try:
            found = list(_below(path)) if path.is_dir() else [path]
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}") from None
        if not found:
            raise UserError(f"{path}: the folder has no files of data")
        files += found
    return files


def _below(folder: Path) -> Iterator[Path]:
    table = table_format(folder)
    if table:
        raise UserError(f"{folder}: this {table} table also holds rows that were replaced; export it as plain Parquet")
    for name in sorted(filter(is_data, os.listdir(folder))):
        path = folder / name
        if path.is_dir():
            yield from _below(path)
        elif path.stat().st_size:  # Spark writes an empty file for a part without rows
            yield path

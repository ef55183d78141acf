"""duckdb, kept small and offline."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

SETTINGS: dict[str, Any] = {
    "threads": 1,
    "memory_limit": "256MB",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}

_of_thread = threading.local()  # its `database`, which takes longer to start than a small file takes to read


class Duck(NamedTuple):
    """A connection that reads only `file`: duckdb would take a user's own path for a pattern or an address."""

    connection: duckdb.DuckDBPyConnection
    file: Path


@contextmanager
def open_duck() -> Iterator[Duck]:
    if not getattr(_of_thread, "database", None):
        _of_thread.database = duckdb.connect(config=SETTINGS)
    try:
        with TemporaryDirectory(prefix="model-monitor-") as folder, _of_thread.database.cursor() as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            connection.execute("SET disable_parquet_prefetching = true")  # or a whole row group must fit in memory
            yield Duck(connection, Path(folder, "input"))
    except Exception:
        _of_thread.database = None  # a damaged file can leave it unusable
        raise


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def struct(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {sql}" for name, sql in fields.items()) + "}"

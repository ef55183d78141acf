"""duckdb, kept small and offline."""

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
}


class Duck(NamedTuple):
    """A connection that reads only `file`: duckdb would take a user's own path for a pattern or an address."""

    connection: duckdb.DuckDBPyConnection
    file: Path


@contextmanager
def open_duck() -> Iterator[Duck]:
    with (
        TemporaryDirectory(prefix="model-monitor-") as folder,
        duckdb.connect(config=SETTINGS | {"temp_directory": folder}) as connection,
    ):
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield Duck(connection, Path(folder, "input"))


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def struct(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {sql}" for name, sql in fields.items()) + "}"

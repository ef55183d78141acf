"""Writes a table as CSV, NDJSON or Parquet, a part at a time."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from types import NoneType
from typing import IO, Any

import msgspec

from monitor.decode.files.escapes import escaped
from monitor.errors import StoreError
from monitor.rows.table import Columns, EventTable
from monitor.store.folder import RESERVE_BYTES

CONTENT_TYPES = {"csv": "text/csv", "ndjson": "application/x-ndjson", "parquet": "application/vnd.apache.parquet"}

_READ_BYTES = 1 << 20
_encoder = msgspec.json.Encoder()


def write(form: str, table: EventTable, parts: Iterable[Columns], folder: Path) -> Iterator[bytes]:
    """The file's bytes. Parquet needs room in `folder` first."""
    if form == "parquet":
        return _parquet(table, parts, folder)
    return _csv(table, parts) if form == "csv" else map(_ndjson, parts)


def _ndjson(columns: Columns) -> bytes:
    return _encoder.encode_lines([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])


def _csv(table: EventTable, parts: Iterable[Columns]) -> Iterator[bytes]:
    header = [[escaped(name) for name in table.names]]
    for columns in parts:
        cells = (one if name in table.times else _cells(one, name in table.ids) for name, one in columns.items())
        yield _csv_lines([*header, *zip(*cells, strict=True)])
        header = []
    yield _csv_lines(header)


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cells(values: list[Any], is_id: bool) -> list[Any]:
    """Lists and mappings become JSON."""
    kinds = set(map(type, values))
    if not kinds.isdisjoint([list, dict]):
        values = [_encoder.encode(one).decode() if isinstance(one, list | dict) else one for one in values]
    if str not in kinds:
        return values
    spelled = {one: escaped(one, is_id) for one in set(values) if isinstance(one, str)}
    return [spelled.get(one, one) for one in values]


def _parquet(table: EventTable, parts: Iterable[Columns], folder: Path) -> Iterator[bytes]:
    """A column's type is known only after its last row, so the rows wait in a file. It has no name to leave behind."""
    with ExitStack() as stack:
        try:
            spool, finished = (stack.enter_context(TemporaryFile(dir=folder)) for _ in range(2))
            kinds: dict[str, set[type]] = {name: set() for name in table.names}
            for columns in parts:
                if shutil.disk_usage(folder).free < 2 * RESERVE_BYTES + spool.tell() // 2:
                    raise StoreError(f"{folder} lacks the room to make Parquet; ask for CSV or NDJSON, or fewer rows")
                for name, values in columns.items():
                    kinds[name].update(map(type, values))
                # By position, since duckdb takes names that differ in case for the same.
                spool.write(_ndjson({f"c{place}": values for place, values in enumerate(columns.values())}))
            spool.seek(0)
        except OSError as error:
            raise StoreError(f"cannot write Parquet in {folder}: {error.strerror}") from None
        types = {name: "TIMESTAMPTZ" if name in table.times else _sql_type(found) for name, found in kinds.items()}
        _convert(spool, finished, types)
        finished.seek(0)
        while data := finished.read(_READ_BYTES):
            yield data


def _sql_type(kinds: set[type]) -> str:
    kinds = kinds - {NoneType}
    if kinds == {bool}:
        return "BOOLEAN"
    if kinds == {int}:
        return "BIGINT"
    return "DOUBLE" if kinds and kinds <= {int, float} else "VARCHAR"


def _convert(ndjson: IO[bytes], parquet: IO[bytes], types: dict[str, str]) -> None:
    import duckdb

    from monitor.decode.files.duck import SETTINGS, identifier

    columns = ", ".join(f"c{place}: '{kind}'" for place, kind in enumerate(types.values()))
    named = ", ".join(f"c{place} AS {identifier(name)}" for place, name in enumerate(types))
    source = f"read_json('/dev/fd/{ndjson.fileno()}', format = 'newline_delimited', columns = {{{columns}}})"
    options = "FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE 32768"
    try:
        with duckdb.connect(config=SETTINGS) as connection:
            connection.execute(f"COPY (SELECT {named} FROM {source}) TO '/dev/fd/{parquet.fileno()}' ({options})")
    except duckdb.Error as error:
        raise StoreError(f"cannot make Parquet ({str(error).splitlines()[0]}); ask for CSV or NDJSON") from None

"""Reads Parquet with duckdb, a range of rows at a time."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec
import numpy as np

from monitor.client.values import FORMERLY
from monitor.columns import Column
from monitor.decode.cells import MAX_TEXT, Values
from monitor.decode.files.duck import Duck, identifier, literal, open_duck, struct
from monitor.decode.files.opened import OpenedFile
from monitor.decode.files.typed_cells import arrow_fields, with_texts
from monitor.decode.records import Unreadable
from monitor.decode.times import needs_a_look

_NESTED = ("list", "array", "struct", "map")
_NUMPY = ("float", "double", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint")


class _ParquetColumn(NamedTuple):
    name: str
    kind: str  # its type in duckdb
    stored: str  # SQL for its values as they are stored
    meant: str  # and as they are meant: see `typed_cells`
    is_inner: bool = False  # whether it is a field of a struct

    @property
    def is_time(self) -> bool:
        return self.kind.startswith(("timestamp", "date"))

    def sql(self, as_number: bool) -> str:
        if as_number and self.is_time:
            return f"epoch({self.meant})"
        if as_number and self.kind == "decimal":
            return f"{self.stored}::DOUBLE"
        if self.kind in _NESTED:
            return f"to_json({self.meant})::VARCHAR"
        return self.meant if self.kind in (*_NUMPY, "boolean") else f"{self.meant}::VARCHAR"


class Parquet:
    """An open Parquet file. A field of a struct is a column too, under its dotted path."""

    def __init__(self, duck: Duck) -> None:
        self._connection = duck.connection
        self._from = f"read_parquet({literal(duck.file)}, hive_partitioning = false)"
        self.size: int = self._connection.execute(f"SELECT count(*) FROM {self._from}").fetchall()[0][0]
        query = f"SELECT key, value FROM parquet_kv_metadata({literal(duck.file)})"
        metadata = dict(self._connection.execute(query).fetchall())
        relation = self._connection.sql(f"FROM {self._from}")
        fields = zip(relation.columns, relation.types, strict=True)
        self._columns = list(_columns(fields, arrow_fields(metadata.get(b"ARROW:schema"))))
        index = _range_index(metadata.get(b"pandas", b"{}"), self.size)
        if index and index.name not in relation.columns:
            self._columns.append(index)
        self.names = [one.name for one in self._columns]

    def is_nested(self, place: int) -> bool:
        return self._columns[place].kind in _NESTED

    def read(
        self, places: Sequence[int], start: int, stop: int, unix_times: Sequence[int] = (), numbers: Sequence[int] = ()
    ) -> list[Values]:
        """Some columns of a range of rows. Times and decimals come as text, except in `unix_times` and `numbers`."""
        selected = []
        for at, place in enumerate(places):
            one = self._columns[place]
            selected.append(f"{one.sql(place in (unix_times if one.is_time else numbers))} AS v{at}")
        rows = f"file_row_number >= {start} AND file_row_number < {stop}"
        query = f"SELECT {', '.join(selected)} FROM {self._from} WHERE {rows}"
        found: dict[int, Any] = dict(zip(places, self._connection.execute(query).fetchnumpy().values(), strict=True))
        if any(self._columns[place].is_time and needs_a_look(found[place]).any() for place in unix_times):
            return self.read(places, start, stop, numbers=numbers)
        return [_values(found[place], self.is_nested(place)) for place in places]

    def json_lines(self) -> Iterator[bytes]:
        """Each row as an object. NaN stands for an absent value, as it does in `read`."""
        fields = {}
        formerly = {}
        for name, kind, stored, meant, is_inner in self._columns:
            if not is_inner:
                fields[name] = f"nullif({stored}::DOUBLE, 'nan')" if kind in ("float", "double") else meant
            if meant != stored and kind not in _NESTED:
                is_short = f"octet_length({stored}) <= {MAX_TEXT}"
                formerly[name] = f"if({is_short}, {stored}, NULL)" if kind == "blob" else stored
        if formerly:
            fields[FORMERLY] = struct(formerly)
        result = self._connection.execute(f"SELECT to_json({struct(fields)})::VARCHAR FROM {self._from}")
        while rows := result.fetchmany(2048):
            yield from (line.encode() for (line,) in rows)


@contextmanager
def open_parquet(path: Path, opened: OpenedFile) -> Iterator[Parquet]:
    with open_duck() as duck:
        if opened.is_plain_file:
            duck.file.symlink_to(path.resolve())
        else:
            with duck.file.open("wb") as copy:
                shutil.copyfileobj(opened.bytes, copy)
        try:
            yield Parquet(duck)
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(str(duck.file), path.name)
            remedy = "; write it with smaller row groups" if isinstance(error, duckdb.OutOfMemoryException) else ""
            raise Unreadable(f"cannot be read as Parquet: {cause}{remedy}") from None


def _columns(
    fields: Iterable[tuple[str, Any]], in_arrow: dict[str, Any], parent: _ParquetColumn | None = None
) -> Iterator[_ParquetColumn]:
    for name, kind in fields:
        path = f"{parent.name}.{name}" if parent else name
        stored = f"struct_extract({parent.stored}, {literal(name)})" if parent else identifier(name)
        column = _ParquetColumn(path, kind.id, stored, with_texts(stored, kind, in_arrow.get(path)), bool(parent))
        yield column
        if kind.id == "struct":
            yield from _columns(kind.children, in_arrow, column)


def _range_index(pandas_metadata: bytes, size: int) -> _ParquetColumn | None:
    """A named index of evenly spaced numbers, such as ids from 1 up. Of those, pandas stores only the range."""
    with suppress(msgspec.DecodeError, LookupError, TypeError, ValueError):
        (index,) = msgspec.json.decode(pandas_metadata)["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if isinstance(index["name"], str) and len(numbers) == size:
            sql = f"({numbers.start} + {numbers.step} * file_row_number)"
            return _ParquetColumn(index["name"], "bigint", sql, sql)
    return None


def _values(column: Column, is_json: bool) -> Values:
    if column.dtype.kind == "f":
        return np.ma.filled(column, np.nan).astype(float, copy=False)
    if column.dtype.kind in "iu" and not np.ma.is_masked(column):
        return np.asarray(column)
    values: list[Any] = column.tolist()
    return [text and _nested(text) for text in values] if is_json else values


def _nested(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text  # it holds NaN, and the decoder rejects its row

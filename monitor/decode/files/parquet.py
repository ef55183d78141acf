"""Reads Parquet with duckdb, a range of rows at a time."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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


class Parquet:
    """An open Parquet file. A field of a struct is a column too, under its dotted path."""

    def __init__(self, duck: Duck) -> None:
        self._connection = duck.connection
        self._from = f"read_parquet({literal(duck.file)}, hive_partitioning = false)"
        relation = self._connection.sql(f"FROM {self._from}")
        found = list(_columns(list(zip(relation.columns, relation.types, strict=True))))
        self.columns = [name for name, _, _ in found]
        self._typed: list[tuple[str, str]] = [(sql, kind.id) for _, sql, kind in found]
        in_arrow = arrow_fields(self._connection, duck.file)
        self._with_texts = [with_texts(sql, kind, in_arrow.get(name)) for name, sql, kind in found]
        self.size: int = self._connection.execute(f"SELECT count(*) FROM {self._from}").fetchall()[0][0]

    def is_nested(self, place: int) -> bool:
        return self._typed[place][1] in _NESTED

    def read(self, places: Sequence[int], start: int, stop: int, unix_times: Sequence[int] = ()) -> list[Values]:
        """Some columns of a range of rows. Times come as ISO 8601 text, except in the columns `unix_times`."""
        selected = ", ".join(f"{self._sql(place, place in unix_times)} AS v{at}" for at, place in enumerate(places))
        query = f"SELECT {selected} FROM {self._from} WHERE file_row_number >= {start} AND file_row_number < {stop}"
        found: Any = self._connection.execute(query).fetchnumpy().values()
        columns = list(zip(places, found, strict=True))
        if any(self._is_time(place) and needs_a_look(column).any() for place, column in columns if place in unix_times):
            return self.read(places, start, stop)
        return [_values(column, self.is_nested(place)) for place, column in columns]

    def json_lines(self) -> Iterator[bytes]:
        """Each row as an object. NaN stands for an absent value, as it does in `read`."""
        fields = {}
        formerly = {}
        for name, (sql, kind), rewritten in zip(self.columns, self._typed, self._with_texts, strict=True):
            if sql == identifier(name):
                fields[name] = f"nullif({sql}::DOUBLE, 'nan')" if kind in ("float", "double") else rewritten
            if rewritten != sql and kind not in _NESTED:
                formerly[name] = f"if(octet_length({sql}) <= {MAX_TEXT}, {sql}, NULL)" if kind == "blob" else sql
        if formerly:
            fields[FORMERLY] = struct(formerly)
        result = self._connection.execute(f"SELECT to_json({struct(fields)})::VARCHAR FROM {self._from}")
        while rows := result.fetchmany(2048):
            yield from (line.encode() for (line,) in rows)

    def _is_time(self, place: int) -> bool:
        return self._typed[place][1].startswith(("timestamp", "date"))

    def _sql(self, place: int, as_unix_time: bool) -> str:
        sql = self._with_texts[place]
        _, kind = self._typed[place]
        if as_unix_time and self._is_time(place):
            return f"epoch({sql})"
        if kind in _NESTED:
            return f"to_json({sql})::VARCHAR"
        return sql if kind in (*_NUMPY, "boolean") else f"{sql}::VARCHAR"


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
            raise Unreadable(f"cannot be read as Parquet: {cause}") from None


def _columns(fields: list[tuple[str, Any]], path: str = "", sql: str = "") -> Iterator[tuple[str, str, Any]]:
    for name, kind in fields:
        inner = f"struct_extract({sql}, {literal(name)})" if sql else identifier(name)
        yield path + name, inner, kind
        if kind.id == "struct":
            yield from _columns(kind.children, f"{path}{name}.", inner)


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

"""SQL for the Parquet columns whose stored values are not what they mean: durations, periods, bytes and decimals.

Each is written as the client writes such a value. Parquet has no type for a duration or a period, so pandas and polars
store bare integers, and say what they count in an Arrow schema beside the data.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import nanoarrow

from monitor.decode.files.duck import literal
from monitor.decode.records import Unreadable

_PER_SECOND = {"SECOND": 1, "MILLI": 10**3, "MICRO": 10**6, "NANO": 10**9}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_EPOCH = "TIMESTAMP '1970-01-01'"
_MOMENT = "%Y-%m-%d %H:%M:%S.%f"

# By pandas' name for a frequency, new and old: the unit that a period's number counts from 1970, and how it prints.
_PERIODS = {
    **dict.fromkeys(["Y", "A"], ("years", "%Y")),
    **dict.fromkeys(["M", "ME"], ("months", "%Y-%m")),
    "D": ("days", "%Y-%m-%d"),
    **dict.fromkeys(["h", "H"], ("hours", _MOMENT)),
    **dict.fromkeys(["min", "T"], ("minutes", _MOMENT)),
    **dict.fromkeys(["s", "S"], ("seconds", _MOMENT)),
    **dict.fromkeys(["ms", "L"], ("milliseconds", _MOMENT)),
    **dict.fromkeys(["us", "U"], ("microseconds", _MOMENT)),
}


def arrow_fields(connection: duckdb.DuckDBPyConnection, file: Path) -> dict[str, Any]:
    """The fields of a file's Arrow schema by their dotted paths; none if the file has no such schema."""
    query = f"SELECT value FROM parquet_kv_metadata({literal(file)}) WHERE key = 'ARROW:schema'"
    found = connection.execute(query).fetchall()
    if not found:
        return {}
    try:
        schema = nanoarrow.ArrayStream.from_readable(base64.b64decode(found[0][0])).schema
    except (RuntimeError, ValueError) as error:
        raise Unreadable(f"has an Arrow schema that cannot be read, so its units are unknown: {error}") from None
    return dict(_by_path(schema.fields))


def as_text(column: str, kind: str, arrow_field: Any) -> str | None:
    """SQL for a column's values as text, if they need it. `kind` is the id of the type that duckdb gives it."""
    if kind == "blob":
        return f"coalesce(try(decode({column})), to_base64({column}))"
    if kind == "decimal":  # a double would lose digits of a long id
        return f"{column}::VARCHAR"
    if kind == "interval":
        return _duration(f"epoch({column})")
    if kind != "bigint" or arrow_field is None:
        return None
    if arrow_field.type == nanoarrow.Type.DURATION:
        return _duration(f"({column} / {_PER_SECOND[arrow_field.unit.name]})")
    if arrow_field.type == nanoarrow.Type.EXTENSION and arrow_field.extension.name == "pandas.period":
        return _period(column, arrow_field.extension.metadata.decode(errors="replace"))
    return None


def _by_path(fields: Iterable[Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields:
        yield path + field.name, field
        if field.type == nanoarrow.Type.STRUCT:
            yield from _by_path(field.fields, f"{path}{field.name}.")


def _duration(seconds: str) -> str:
    return f"if({seconds} < 0, '-', '') || printf('PT%.9fS', abs({seconds}))"


def _period(number: str, metadata: str) -> str:
    """The text that pandas gives a period. `metadata` is as in `{"freq": "W-SUN"}`."""
    found = re.search(r'"\d*([A-Za-z]+)(?:-([A-Z]+))?"\s*}', metadata)
    frequency, anchor = found.groups() if found else ("", "")
    if frequency == "W" and anchor in _WEEKDAYS:
        end = f"({_EPOCH} + to_days(7 * {number} + {_WEEKDAYS.index(anchor) - 4}))"
        return f"strftime({end} - INTERVAL 6 DAY, '%Y-%m-%d') || strftime({end}, '/%Y-%m-%d')"
    if frequency in ("Q", "QE"):
        return f"(1970 + floor({number} / 4)::BIGINT) || 'Q' || (({number} % 4 + 4) % 4 + 1)"
    if frequency == "B":  # five to a week, and the first is a Thursday
        return f"strftime({_EPOCH} + to_days({number} + 2 * floor(({number} + 3) / 5)::BIGINT), '%Y-%m-%d')"
    if frequency in _PERIODS:
        unit, pattern = _PERIODS[frequency]
        return f"strftime({_EPOCH} + to_{unit}({number}), {literal(pattern)})"
    return f"'period ' || {number}"  # it serves as an id, and is refused as a time

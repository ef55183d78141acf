"""SQL for the Parquet columns whose stored values are not what they mean: durations, periods, bytes and decimals.

Each is written as the client writes such a value. Parquet has no type for a duration or a period, so pandas and polars
store bare integers, and say what they count in an Arrow schema beside the data.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from monitor.decode.files.duck import literal, struct
from monitor.decode.records import Unreadable

_PER_SECOND = {"duration[s]": 1, "duration[ms]": 10**3, "duration[us]": 10**6, "duration[ns]": 10**9}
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


def arrow_fields(stored_schema: bytes | None) -> dict[str, Any]:
    """The fields of a file's Arrow schema by their dotted paths; none if the file has no such schema."""
    if not stored_schema:
        return {}
    import pyarrow as pa  # it takes memory that a file without such a schema does not need

    try:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored_schema)))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable(f"its Arrow schema, which has the units, cannot be read: {error}") from None
    return dict(_by_path(schema))


def with_texts(column: str, kind: Any, arrow_field: Any) -> str:
    """SQL for a column with such values as text, also inside it. `kind` is its type in duckdb."""
    if kind.id == "struct":
        return _struct_with_texts(column, kind, arrow_field)
    if kind.id in ("list", "array", "map"):
        return _items_with_texts(column, kind, arrow_field)
    if kind.id == "blob":
        return f"coalesce(try(decode({column})), to_base64({column}))"
    if kind.id == "decimal":  # a double would lose digits of a long id
        return f"{column}::VARCHAR"
    if kind.id == "interval":
        return _duration(f"epoch({column})")
    if kind.id != "bigint" or arrow_field is None:
        return column
    arrow_type = getattr(arrow_field.type, "value_type", arrow_field.type)  # of a categorical column's values
    if str(arrow_type) in _PER_SECOND:
        return _duration(f"({column} / {_PER_SECOND[str(arrow_type)]})")
    # An extension is a type where pandas has registered it in this process, and otherwise a note on the field.
    if getattr(arrow_type, "extension_name", None) == "pandas.period":
        return _period(column, arrow_type.__arrow_ext_serialize__())
    notes = arrow_field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return _period(column, notes.get(b"ARROW:extension:metadata", b""))
    return column


def _struct_with_texts(column: str, kind: Any, arrow_field: Any) -> str:
    stored = {}
    rewritten = {}
    for place, (name, inner) in enumerate(kind.children):
        stored[name] = f"struct_extract({column}, {literal(name)})"
        rewritten[name] = with_texts(stored[name], inner, _child(arrow_field, place))
    return column if rewritten == stored else f"if({column} IS NULL, NULL, {struct(rewritten)})"


def _items_with_texts(column: str, kind: Any, arrow_field: Any) -> str:
    arrow_item = _child(arrow_field, 0)
    if kind.id == "map":
        item = _struct_with_texts("item", kind, arrow_item)  # each is a key and a value
        rewritten = f"map_from_entries(list_transform(map_entries({column}), lambda item: {item}))"
    else:
        inner = kind.children[0][1]
        item = "item" if inner.id == "decimal" else with_texts("item", inner, arrow_item)  # a vector stays numbers
        rewritten = f"list_transform({column}, lambda item: {item})"
    return column if item == "item" else rewritten


def _child(arrow_field: Any, place: int) -> Any:
    children = [] if arrow_field is None else _children(arrow_field)
    return children[place] if place < len(children) else None


def _children(arrow_field: Any) -> list[Any]:
    stored = getattr(arrow_field.type, "storage_type", arrow_field.type)  # that of an extension
    return [stored.field(place) for place in range(stored.num_fields)]


def _by_path(fields: Iterable[Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields:
        yield path + field.name, field
        yield from _by_path(_children(field), f"{path}{field.name}.")


def _duration(seconds: str) -> str:
    return f"if({seconds} < 0, '-', '') || printf('PT%.9fS', abs({seconds}))"


def _period(number: str, metadata: bytes) -> str:
    """The text that pandas gives a period. `metadata` is as in `{"freq": "W-SUN"}`."""
    found = re.search(r'"\d*([A-Za-z]+)(?:-([A-Z]+))?"\s*}', metadata.decode(errors="replace"))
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

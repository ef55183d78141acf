"""Turns the values that Python models produce into JSON, without importing the libraries that they come from."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from datetime import date
from itertools import chain, repeat
from typing import Any

import msgspec

Event = dict[str, Any]

_MISSING_TYPES = ("NAType", "NaTType")  # pandas' NA and NaT
# Far quicker than numpy's own conversion.
_SCALARS = {"float32": float, "longdouble": float, "int64": int, "int32": int, "str_": str}
_UNSLICED: Any = (Iterator, MappingView, deque)
_SLICE = 10_000


def encode(event: Event) -> bytes:
    """NaN becomes null, which means absent. An infinity is spelled out, so that the daemon rejects it by field."""
    line = _json(event)
    if line.find(b"null") < 0:
        return line
    infinite = {name: str(value) for name, value in event.items() if _is_float(value) and math.isinf(value)}
    return _json(event | infinite) if infinite else line


def is_absent(value: Any) -> bool:
    if isinstance(value, str):
        return not value
    return value is None or (math.isnan(value) if _is_float(value) else type(value).__name__ in _MISSING_TYPES)


def rows(table: Any, columns: Mapping[str, Any]) -> Iterator[Event]:
    """An event for each row of `table` and `columns` side by side. A single value goes to every row."""
    records = list(table) if isinstance(table, (list, tuple, Iterator)) else None
    columns = {**({} if records is not None else _columns_of(table)), **columns}
    columns = {name: list(values) if isinstance(values, _UNSLICED) else values for name, values in columns.items()}
    lengths = {name: len(values) for name, values in columns.items() if _is_column(values)}
    if records is not None:
        lengths["the list of events"] = len(records)
    if len(set(lengths.values())) != 1:
        raise ValueError(f"the columns differ in length: {lengths}" if lengths else "no array or table was given")
    size = max(lengths.values())
    cells = [_cells(values) if name in lengths else repeat(values, size) for name, values in columns.items()]
    names = list(map(str, columns))
    events = (dict(zip(names, row)) for row in zip(*cells)) if cells else repeat({}, size)
    return events if records is None else ({**record, **event} for record, event in zip(records, events))


def _columns_of(table: Any) -> Mapping[str, Any]:
    if table is None or isinstance(table, Mapping):
        return table or {}
    if not hasattr(table, "columns"):
        raise TypeError(f"expected a data frame, a dict of arrays or a list of events, not {type(table).__name__}")
    index = getattr(table, "index", None)  # in pandas, where ids and times often are
    named = {name: index.get_level_values(name) for name in index.names if name} if index is not None else {}
    return named | {name: table[name] for name in getattr(table, "column_names", table.columns)}


def _is_column(values: Any) -> bool:
    return (
        hasattr(values, "__len__") and not isinstance(values, (str, bytes, Mapping)) and getattr(values, "ndim", 1) > 0
    )


def _cells(values: Any) -> Iterable[Any]:
    """A column's values, converted a slice at a time so that a large array is never held as Python objects."""
    if isinstance(values, (list, tuple, range)):
        return values
    by_position = getattr(values, "iloc", values)
    return chain.from_iterable(_plain(by_position[start : start + _SLICE]) for start in range(0, len(values), _SLICE))


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or type(value).__name__ in ("float32", "float16")


def _plain(value: Any) -> Any:
    """Converts what msgspec cannot write. Text is the last resort: it suits ids, and keeps the event's other fields."""
    if isinstance(value, float):
        return float(value)
    convert = _SCALARS.get(type(value).__name__)
    if convert:
        return convert(value)
    if isinstance(value, bool):  # as a key
        return str(value).lower()
    if type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return value.to_dict("records")
    if type(getattr(value, "dtype", None)).__name__ == "DateTime64DType":
        value = value.astype("datetime64[us]")  # finer times would come out as bare integers
    for method in "tolist", "to_list", "to_pylist":
        if hasattr(value, method):
            return getattr(value, method)()
    return list(value) if isinstance(value, (range, deque)) else str(value)


_json = msgspec.json.Encoder(enc_hook=_plain).encode

"""Turns the values that Python models produce into JSON, without importing the libraries that they come from.

It only writes them down. What an id or a segment value means is decided by the daemon, in `decode/spelling.py`.
"""

import math
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain, repeat
from typing import Any

import msgspec

Event = dict[str, Any]

# An event's note of the values that version 0.1.0 wrote differently, by field, so that ids stored then still join.
FORMERLY = "_formerly"
# Its note of the labels of values that are written as a list. Only the daemon can tell whether they are classes.
LABELS = "_labels"

_MISSING_TYPES = ("NAType", "NaTType")  # pandas' NA and NaT
# Far quicker than numpy's own conversion.
_SCALARS = {"float32": float, "longdouble": float, "int64": int, "int32": int, "str_": str}
_BYTES = (bytes, bytearray, memoryview)
_SEQUENCES = (list, tuple, set, frozenset)
_simple_types = {str, int, float, bool, type(None), date, datetime}  # numpy's numbers are added as they are met
_NEED_A_LOOK = frozenset([*_BYTES, *_SEQUENCES, timedelta])
_UNSLICED: Any = (Iterator, MappingView, deque)
_SLICE = 10_000


def encode(event: Event) -> bytes:
    """NaN becomes null, which means absent. An infinity is spelled out, so that the daemon rejects it by field."""
    if not _simple_types.issuperset(map(type, event.values())):
        event = _with_texts(event)
    line = _json(event)
    if line.find(b"null") < 0:
        return line
    infinite = {name: str(value) for name, value in event.items() if _is_float(value) and math.isinf(value)}
    return _json(event | infinite) if infinite else line


def is_absent(value: Any) -> bool:
    if isinstance(value, (str, bytes)):
        return not value
    return value is None or (math.isnan(value) if _is_float(value) else type(value).__name__ in _MISSING_TYPES)


def text_of_bytes(value: bytes) -> str:
    """The text that they hold in UTF-8, or else their base64."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return b64encode(value).decode()


def rows(table: Any, columns: Mapping[str, Any]) -> Iterator[Event]:
    """An event for each row of `table` and `columns` side by side. A single value goes to every row."""
    records = list(table) if isinstance(table, (list, tuple, Iterator)) else None
    columns = {**({} if records is not None else _columns_of(table)), **columns}
    columns = {name: list(one) if isinstance(one, _UNSLICED) else _squeezed(one) for name, one in columns.items()}
    lengths = {name: len(values) for name, values in columns.items() if _is_column(values)}
    if records is not None:
        lengths["the list of events"] = len(records)
    if len(set(lengths.values())) != 1:
        raise ValueError(f"the columns differ in length: {lengths}" if lengths else "no array or table was given")
    _check_order(columns)
    size = max(lengths.values())
    cells = [_cells(values) if name in lengths else repeat(values, size) for name, values in columns.items()]
    names = list(map(str, columns))
    events = (dict(zip(names, row)) for row in zip(*cells)) if cells else repeat({}, size)
    return events if records is None else ({**record, **event} for record, event in zip(records, events))


def _columns_of(table: Any) -> Mapping[str, Any]:
    if table is None or isinstance(table, Mapping):
        return table or {}
    if not _is_frame(table):
        raise TypeError(f"expected a data frame, a dict of arrays or a list of events, not {type(table).__name__}")
    index = getattr(table, "index", None)  # in pandas, where ids and times often are
    named = {name: index.get_level_values(name) for name in index.names if name} if index is not None else {}
    return named | {name: table[name] for name in _column_names(table)}


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")  # a series has an attribute for each of its labels


def _column_names(frame: Any) -> list[Any]:
    return list(getattr(frame, "column_names", frame.columns))


def _squeezed(value: Any) -> Any:
    """A frame of one column is that column, unless it is named for a quantile level."""
    names = _column_names(value) if _is_frame(value) else []
    return value[names[0]] if len(names) == 1 and not isinstance(names[0], float) else value


def _is_column(values: Any) -> bool:
    is_one_value = isinstance(values, (str, *_BYTES, Mapping))
    return hasattr(values, "__len__") and not is_one_value and getattr(values, "ndim", 1) > 0


def _check_order(columns: Mapping[str, Any]) -> None:
    """Columns are lined up by position. That is a mistake if two series have the same labels in different orders."""
    indexes = {name: values.index for name, values in columns.items() if _has_labels(values)}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        if not index.equals(indexes[first]) and set(index) == set(indexes[first]):
            raise ValueError(f"{first!r} and {name!r} have the same labels in different orders; `reindex` one of them")


def _has_labels(values: Any) -> bool:
    """Whether it is from pandas, and its index is other than the default 0, 1, 2."""
    if not hasattr(values, "iloc"):
        return False
    return values.index.dtype.kind == "b" or not values.index.equals(values.reset_index(drop=True).index)


def _cells(values: Any) -> Iterable[Any]:
    """A column's values, converted a slice at a time so that a large array is never held as Python objects."""
    if isinstance(values, (list, tuple, range)):
        return values
    by_position = getattr(values, "iloc", values)
    slices = (by_position[start : start + _SLICE] for start in range(0, len(values), _SLICE))
    return chain.from_iterable(map(_contents, slices))


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or type(value).__name__ in ("float32", "float16")


def _with_texts(event: Event) -> Event:
    """The event with its bytes and durations as text, and with its notes."""
    changed = {}
    formerly = {}
    labels = {}
    for name, value in event.items():
        if _is_float(value) or type(value).__name__ in _SCALARS:
            _simple_types.add(type(value))
        elif type(value) not in _simple_types:
            given = _contents(value) if type(value).__name__ in ("bytes_", "timedelta64") else value
            changed[name] = _as_text(given)
            if name not in ("prediction", "outcome"):
                if changed[name] is not given:
                    formerly[name] = given
            elif type(value) not in (list, dict) and (found := _labels_of(value)):
                labels[name] = found
    if formerly:
        changed[FORMERLY] = formerly
    if labels:
        changed[LABELS] = labels
    return event | changed


def _labels_of(value: Any) -> list[Any]:
    """Those of a named tuple, of a record of numpy, or of a series of one score."""
    if isinstance(value, tuple):
        return list(getattr(value, "_fields", ()))
    if type(value).__name__ in ("void", "record"):
        return list(value.dtype.names or ())
    series = _squeezed(value) if hasattr(value, "iloc") else None
    return list(series.index.tolist()) if series is not None and series.shape == (1,) and _is_by_label(series) else []


def _as_text(value: Any) -> Any:
    """Rewrites what msgspec would write as another text: bytes as base64, and 100 days as the name `P100D`.

    A value that holds neither is returned as it is.
    """
    if isinstance(value, _BYTES):
        return text_of_bytes(bytes(value))
    if type(value) is timedelta:
        return f"{'-' if value.days < 0 else ''}PT{abs(value).total_seconds():.6f}S"
    if type(value) in _SEQUENCES and _needs_a_look(value):
        items = list(map(_as_text, value))
        return items if any(new is not old for new, old in zip(items, value)) else value
    if type(value) is dict and not _NEED_A_LOOK.isdisjoint(map(type, chain(value, value.values()))):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    return value


def _needs_a_look(items: Any) -> bool:
    """Of a list of records, such as a detector's boxes, the first stands for all."""
    first = next(iter(items), None)
    if type(first) is dict:
        return any(isinstance(one, (*_BYTES, timedelta)) for one in first.values())
    return not _NEED_A_LOOK.isdisjoint(map(type, items))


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
        return _as_text(dict(value))
    value = _squeezed(value)
    if _is_by_label(value) and len(value) > 1:
        return _as_text(dict(zip(value.index, value.tolist())))
    return _as_text(_contents(value))


def _is_by_label(series: Any) -> bool:
    """Whether it holds a score for each class, item or level. Otherwise its index only says which rows it came from."""
    if getattr(series, "ndim", 0) != 1 or not _has_labels(series):
        return False
    series = series.infer_objects()  # a part of a frame's row has the dtype of the whole row
    if series.dtype.kind == "O":  # decimals, or the numbers of a row that was read as text
        with suppress(TypeError, ValueError):
            return bool((series.astype(float) % 1 > 0).any())
    if series.index.dtype.kind not in "iu":
        return series.dtype.kind in "fiubm"
    # Beside row numbers, whole numbers are the ids of items.
    return series.dtype.kind == "f" and not ((series % 1 == 0).all() and series.max() > 1)


def _contents(value: Any) -> Any:
    """An array, a series or a frame as a list, and a scalar of numpy as Python's own."""
    if _is_frame(value):
        names = _column_names(value)
        return [dict(zip(names, row)) for row in zip(*(_contents(value[name]) for name in names))]
    if type(value).__module__.startswith("numpy") and hasattr(value, "dtype") and value.dtype.kind in "mM":
        value = value.astype(f"{value.dtype.kind}8[us]")  # finer times and durations would come out as bare integers
    for method in "tolist", "to_list", "to_pylist":
        if hasattr(value, method):
            return getattr(value, method)()
    return list(value) if isinstance(value, (range, deque)) else str(value)


_json = msgspec.json.Encoder(enc_hook=_plain).encode

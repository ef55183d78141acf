"""Columns as bytes. Some are coded as runs or as offsets, which costs less CPU than the disk pages that it saves."""

from typing import Any

import msgspec
import numpy as np

from monitor.columns import Column, Mask, Rows, length, narrowed
from monitor.decode.features import is_feature

# Times, which often equal each other; columns that mostly repeat the row before; and whole numbers that lie close.
_TIMES = frozenset(["arrival", "prediction_time", "outcome_time"])
_REPEATING = _TIMES | {"kind", "due", "id_low"}
_CLOSE = frozenset(["seq", "event", "met", "place"])
_WORTH_IT = 64  # rows

_encoder = msgspec.msgpack.Encoder()
_Packed = tuple[str, tuple[int, ...], memoryview | list[bytes | None], memoryview | None, int | None]
_decoder = msgspec.msgpack.Decoder(dict[str, _Packed | str])  # or the name of an equal column before it


def with_narrow_features(rows: Rows) -> Rows:
    """Features are often flags, counts or single precision, and may be most of a row. `unpack` widens them again."""
    if length(rows) <= _WORTH_IT:
        return rows
    return rows | {name: narrowed(rows[name], np.uint8, np.float32) for name in rows if is_feature(name)}


def pack(rows: Rows) -> bytes:
    packed: dict[str, tuple[Any, ...] | str] = {}
    times: Rows = {}
    for name, values in rows.items():
        twin = None
        if name in _TIMES and len(values) > _WORTH_IT:
            twin = next((other for other in times if _are_equal(times[other], values)), None)
            times[name] = values
        packed[name] = twin or _pack(name, values)
    return _encoder.encode(packed)


def unpack(data: bytes | memoryview) -> Rows:
    """The numeric columns may be read-only views of `data`, and two may be one array."""
    rows: Rows = {}
    for name, packed in _decoder.decode(data).items():
        rows[name] = rows[packed] if isinstance(packed, str) else _unpack(*packed)
        if is_feature(name):
            rows[name] = rows[name].astype(float, copy=False)
    return rows


def _are_equal(one: Column, other: Column) -> bool:
    return bool(one[-1] == other[-1]) and one.tobytes() == other.tobytes()


def _pack(name: str, values: Column) -> tuple[Any, ...]:
    repeats = None
    base = None
    if name in _REPEATING and len(values) > _WORTH_IT:
        is_bound = _bounds_of_runs(values)
        if 4 * np.count_nonzero(is_bound) < len(values):
            bounds = is_bound.nonzero()[0]
            repeats = (bounds[1:] - bounds[:-1]).astype("<i4")
            values = values[bounds[:-1]]
    elif name in _CLOSE and len(values) > _WORTH_IT:
        base = int(values[values.argmin()])
        values = (values - base).astype(np.min_scalar_type(int(values[values.argmax()]) - base))
    data = values.tolist() if values.dtype == object else np.ascontiguousarray(values).data
    return values.dtype.str, values.shape, data, None if repeats is None else repeats.data, base


def _bounds_of_runs(values: Column) -> Mask:
    """Where each run of equal values starts, and where the last one ends."""
    is_bound = np.empty(len(values) + 1, bool)
    is_bound[0] = True
    is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return is_bound


def _unpack(dtype: str, shape: tuple[int, ...], data: Any, repeats: memoryview | None, base: int | None) -> Column:
    if isinstance(data, list):
        return np.fromiter(data, object, len(data))
    values: Column = np.ndarray(shape, dtype, data)
    if repeats is not None:
        return values.repeat(np.frombuffer(repeats, "<i4"))
    return values if base is None else np.add(values, base, dtype=np.int64)

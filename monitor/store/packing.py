"""Columns as bytes. Some are coded as runs or as offsets, which costs less CPU than the disk pages that it saves."""

from typing import Any

import msgspec
import numpy as np

from monitor.columns import Column, Ints, Rows

# Columns that mostly repeat the row before, and columns of whole numbers that lie close together.
_REPEATING = frozenset(["kind", "arrival", "prediction_time", "outcome_time", "due"])
_CLOSE = frozenset(["seq", "event", "met"])
_WORTH_IT = 64  # rows

_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(
    dict[str, tuple[str, tuple[int, ...], memoryview | list[bytes | None], memoryview | None, int | None]]
)


def pack(rows: Rows) -> bytes:
    return _encoder.encode({name: _pack(name, values) for name, values in rows.items()})


def unpack(data: bytes | memoryview) -> Rows:
    """The numeric columns may be read-only views of `data`."""
    return {name: _unpack(*packed) for name, packed in _decoder.decode(data).items()}


def _pack(name: str, values: Column) -> tuple[Any, ...]:
    repeats = None
    base = None
    if name in _REPEATING and len(values) > _WORTH_IT:
        bounds = _bounds_of_runs(values)
        if 4 * len(bounds) < len(values):
            repeats = (bounds[1:] - bounds[:-1]).astype("<i4")
            values = values[bounds[:-1]]
    elif name in _CLOSE and len(values) > _WORTH_IT:
        base = int(values[values.argmin()])
        values = (values - base).astype(np.min_scalar_type(int(values[values.argmax()]) - base))
    data = values.tolist() if values.dtype == object else np.ascontiguousarray(values).data
    return values.dtype.str, values.shape, data, None if repeats is None else repeats.data, base


def _bounds_of_runs(values: Column) -> Ints:
    """Where each run of equal values starts, and where the last one ends."""
    is_bound = np.empty(len(values) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


def _unpack(dtype: str, shape: tuple[int, ...], data: Any, repeats: memoryview | None, base: int | None) -> Column:
    if isinstance(data, list):
        return np.fromiter(data, object, len(data))
    values: Column = np.ndarray(shape, dtype, data)
    if repeats is not None:
        return values.repeat(np.frombuffer(repeats, "<i4"))
    return values if base is None else np.add(values, base, dtype=np.int64)

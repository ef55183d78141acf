"""Rows in less memory, without loss. Most columns hold small whole numbers, short decimals or a few distinct values."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Column, Rows, length

FEWEST_ROWS = 500  # with fewer, the arrays' headers take much of the memory

_SAMPLE = 128  # values by which a code is ruled out before a pass over all
_SCALES = 10.0 ** np.arange(8)
_ALL = slice(None)


class _Coded(NamedTuple):
    codes: Column  # one for each row
    decode: Callable[[Column], Column] = np.asarray


class Packed:
    """Rows whose values never change. They are held as they came until `shrink` is called. Any thread may read them."""

    __slots__ = ("_columns", "is_shrunk", "size")

    def __init__(self, rows: Rows) -> None:
        self.size = length(rows)
        self._columns = {name: _Coded(values) for name, values in rows.items()}
        self.is_shrunk = False

    def shrink(self) -> "Packed":
        if not self.is_shrunk:
            encode = _encode if self.size >= FEWEST_ROWS else _as_is  # a few rows are not worth coding
            self._columns = {name: encode(coded.codes) for name, coded in self._columns.items()}
            self.is_shrunk = True
        return self

    def shrink_repeats(self, key: str) -> None:
        """As `shrink`, where rows with the same `key` are mostly alike. What they have in common is held once."""
        if self.is_shrunk or self.size < FEWEST_ROWS:
            self.shrink()
            return
        _, first, which = np.unique(self.column(key), return_index=True, return_inverse=True)
        if len(first) < 0.75 * self.size:
            which = which.astype(np.min_scalar_type(len(first)))
            self._columns = {name: _encode_once(one.codes, first, which) for name, one in self._columns.items()}
            self.is_shrunk = True
        self.shrink()

    def column(self, name: str) -> Column:
        codes, decode = self._columns[name]
        return decode(codes)

    def count_below(self, name: str, value: int) -> int:
        """For a column that ascends. It decodes only the rows that a binary search visits."""
        codes, decode = self._columns[name]
        if decode is np.asarray:
            return int(codes.searchsorted(value))
        return bisect_left(range(self.size), value, key=lambda row: decode(codes[row : row + 1])[0])

    def rows(self, which: Column | slice = _ALL) -> Rows:
        """Only the rows that are asked for are decoded."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = _ALL if which.all() else np.flatnonzero(which)
        return {name: decode(codes[which]) for name, (codes, decode) in self._columns.items()}


class Bundle(Mapping[str, Packed]):
    """Small tables of numbers in one buffer, since the headers of their arrays would take more memory than they do."""

    __slots__ = ("_bounds", "_buffer", "_layout")

    def __init__(self, tables: Mapping[str, Rows]) -> None:
        columns = [values for table in tables.values() for values in table.values()]
        contents = [values.tobytes() for values in columns]
        distinct = dict.fromkeys(contents)  # most tables have the same groups and weights
        starts = dict(zip(distinct, accumulate(map(len, distinct), initial=0), strict=False))
        self._buffer = b"".join(distinct)
        self._bounds = array("I", [at for one in contents for at in (starts[one], starts[one] + len(one))])
        shapes = (tuple((key, one.dtype, one.shape[1:]) for key, one in table.items()) for table in tables.values())
        self._layout = _layout(tuple(tables), tuple(shapes))

    @staticmethod
    def suits(tables: Mapping[str, Rows]) -> bool:
        columns = [values for table in tables.values() for values in table.values()]
        return all(len(values) < FEWEST_ROWS and values.size and not values.dtype.hasobject for values in columns)

    def __getitem__(self, name: str) -> Packed:
        buffer = memoryview(self._buffer)
        bounds = self._bounds
        return Packed(
            {key: np.frombuffer(buffer[bounds[at] : bounds[at + 1]], kind) for key, at, kind in self._layout[name]}
        )

    def __contains__(self, name: object) -> bool:
        return name in self._layout

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout)

    def __len__(self) -> int:
        return len(self._layout)


@lru_cache(256)  # so that bundles share it
def _layout(names: tuple[str, ...], shapes: tuple[Any, ...]) -> dict[str, list[tuple[str, int, np.dtype[Any]]]]:
    """By table: each column's name, where its bounds are, and the type of one row of it."""
    positions = count(step=2)
    return {
        name: [(key, next(positions), np.dtype((dtype, shape))) for key, dtype, shape in columns]
        for name, columns in zip(names, shapes, strict=True)
    }


def _encode(values: Column) -> _Coded:
    if values.ndim == 1 and values.dtype.kind in "if" and values.itemsize > 1:
        sample = values[:: max(1, len(values) // _SAMPLE)]
        for encode in _as_offsets, _as_choices, _as_singles:
            with np.errstate(all="ignore"):
                coded = encode(values, sample)
            if coded and coded.codes.itemsize < values.itemsize:
                return coded
    return _as_is(values)


def _encode_once(values: Column, first: Column, which: Column) -> _Coded:
    distinct = values[first]
    if not np.array_equal(distinct[which], values, equal_nan=values.dtype.kind == "f"):
        return _encode(values)
    codes, decode = _encode(distinct)
    return _Coded(which, lambda some: decode(codes[some]))


def _as_is(values: Column) -> _Coded:
    return _Coded(values if values.base is None else values.copy())  # a view would keep all of its base alive


def _as_offsets(values: Column, sample: Column) -> _Coded | None:
    """Whole numbers, or decimals with a few places, by their distance from the lowest."""
    scale = 1.0
    whole = values
    if values.dtype.kind == "f":
        fits = (np.rint(sample[:, None] * _SCALES) / _SCALES == sample[:, None]).all(axis=0)
        scale = _SCALES[fits.argmax()]
        whole = np.rint(values * scale) if fits.any() else np.array([np.nan])
        if not (np.abs(whole).max() < 2**53 and np.array_equal(whole / scale, values)):
            return None
    lowest = whole.min()
    span = int(whole.max()) - int(lowest)
    if span >= 1 << 32:
        return None
    codes = (whole - lowest).astype(np.min_scalar_type(span)) if span else np.broadcast_to(np.uint8(0), len(values))
    return _Coded(codes, partial(_from_offsets, lowest, scale))


def _from_offsets(lowest: np.generic, scale: float, codes: Column) -> Column:
    values = codes.astype(lowest.dtype)
    values += lowest
    if scale != 1:
        values /= scale
    return values


def _as_choices(values: Column, sample: Column) -> _Coded | None:
    """A few distinct values, such as the hashes of segments or the times at which batches came."""
    if values.dtype.kind == "f" and len(np.unique(sample)) > 0.8 * len(sample):
        return None
    choices, codes = np.unique(values, return_inverse=True)
    if len(choices) > len(values) // 3:
        return None
    return _Coded(codes.astype(np.min_scalar_type(len(choices))), choices.take)


def _as_singles(values: Column, sample: Column) -> _Coded | None:
    """What a model has worked out in single precision."""
    if values.dtype.kind == "f" and all(np.array_equal(one.astype(np.float32), one) for one in (sample, values)):
        return _Coded(values.astype(np.float32), partial(np.asarray, dtype=values.dtype))
    return None

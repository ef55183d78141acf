"""Rows in less memory, without loss. Most columns hold small whole numbers, short decimals or a few distinct values."""

from array import array
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Column, Rows, length, size_in_bytes, take

FEWEST_ROWS = 500  # with fewer, the arrays' headers take much of the memory

_FEWEST_BYTES = 256  # in a column of a bundle, for narrowing it to be worth the time
_SAMPLE = 128  # values by which a code is ruled out before a pass over all
_SCALES = 10.0 ** np.arange(8)
_ALL = slice(None)


class _Coded(NamedTuple):
    codes: Column  # one for each row
    decode: Callable[[Column], Column] = np.asarray


class Packed:
    """Rows whose values never change. They are held as they came until `shrink` is called. Any thread may read them."""

    __slots__ = ("_columns", "_plain", "size")

    def __init__(self, rows: Rows) -> None:
        self.size = length(rows)
        self._plain: Rows | None = dict(rows)  # until they shrink
        self._columns: dict[str, _Coded] = {}

    @property
    def is_shrunk(self) -> bool:
        return self._plain is None

    def shrink(self) -> "Packed":
        if self._plain is not None:
            encode = _encode if self.size >= FEWEST_ROWS else _as_is  # a few rows are not worth coding
            self._columns = {name: encode(values) for name, values in self._plain.items()}
            self._plain = None
        return self

    def shrink_repeats(self, key: str) -> None:
        """As `shrink`, where rows with the same `key` are mostly alike. What they have in common is held once."""
        if self._plain is not None and self.size >= FEWEST_ROWS:
            _, first, which = np.unique(self._plain[key], return_index=True, return_inverse=True)
            if len(first) < 0.75 * self.size:
                which = which.astype(np.min_scalar_type(len(first)))
                self._columns = {name: _encode_once(values, first, which) for name, values in self._plain.items()}
                self._plain = None
        self.shrink()

    def size_in_bytes(self) -> int:
        """Without its tables of distinct values."""
        return size_in_bytes(self._plain or {name: coded.codes for name, coded in self._columns.items()})

    def column(self, name: str) -> Column:
        codes, decode = self._coded(name)
        return decode(codes)

    def count_zeros(self, name: str) -> int:
        """For a column that ascends from 0 or more. Its codes ascend too, so only the first is decoded."""
        codes, decode = self._coded(name)
        return int(codes.searchsorted(codes[0], "right")) if self.size and decode(codes[:1])[0] == 0 else 0

    def rows(self, which: Column | slice = _ALL) -> Rows:
        """Only the rows that are asked for are decoded."""
        plain = self._plain
        if plain is not None:
            return dict(plain) if which is _ALL else take(plain, which)
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = _ALL if which.all() else np.flatnonzero(which)
        return {name: decode(codes[which]) for name, (codes, decode) in self._columns.items()}

    def _coded(self, name: str) -> _Coded:
        plain = self._plain
        return self._columns[name] if plain is None else _Coded(plain[name])


class Bundle(Mapping[str, Packed]):
    """Tables at rest. The small ones share a buffer, since the headers of their arrays would outweigh them."""

    __slots__ = ("_bounds", "_buffer", "_large", "_layout")

    def __init__(self, tables: Mapping[str, Rows]) -> None:
        small = {name: table for name, table in tables.items() if _is_small(table)}
        self._large = {name: Packed(table).shrink() for name, table in tables.items() if name not in small}
        contents = []
        columns = []
        for name, table in small.items():
            for key, values in table.items():
                codes = _narrowed(values)
                contents.append(codes.tobytes())
                columns.append((name, key, codes.dtype, values.dtype, values.shape[1:]))
        distinct = dict.fromkeys(contents)  # most tables have the same groups and weights
        starts = dict(zip(distinct, accumulate(map(len, distinct), initial=0), strict=False))
        self._buffer = b"".join(distinct)
        self._bounds = array("I", [at for one in contents for at in (starts[one], starts[one] + len(one))])
        self._layout = _layout(tuple(columns))

    def __getitem__(self, name: str) -> Packed:
        if name in self._large:
            return self._large[name]
        buffer = memoryview(self._buffer)
        table = {}
        for key, at, stored, dtype in self._layout[name]:
            codes = np.frombuffer(buffer[self._bounds[at] : self._bounds[at + 1]], stored)
            table[key] = codes.astype(dtype, copy=False)
        return Packed(table)

    def __contains__(self, name: object) -> bool:
        return name in self._layout or name in self._large

    def __iter__(self) -> Iterator[str]:
        return chain(self._layout, self._large)

    def __len__(self) -> int:
        return len(self._layout) + len(self._large)


@lru_cache(256)  # so that bundles share it
def _layout(columns: tuple[Any, ...]) -> dict[str, list[tuple[str, int, np.dtype[Any], np.dtype[Any]]]]:
    """By table: each column's name, where its bounds are, the type of one row in the buffer, and its own type."""
    layout: dict[str, list[Any]] = {}
    for position, (name, key, stored, dtype, shape) in enumerate(columns):
        layout.setdefault(name, []).append((key, 2 * position, np.dtype((stored, shape)), dtype))
    return layout


def _is_small(table: Rows) -> bool:
    return 0 < length(table) < FEWEST_ROWS and all(one.size and not one.dtype.hasobject for one in table.values())


def _narrowed(values: Column) -> Column:
    """Counts and group numbers in two bytes each. Other values, and a few of any kind, stay as they are."""
    if values.nbytes < _FEWEST_BYTES or values.itemsize <= 2:
        return values
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint16)
    return codes if (codes == values).all() else values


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

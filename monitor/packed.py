"""Rows in less memory, without loss. Most columns hold small whole numbers, short decimals or a few distinct values."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.columns import Column, Rows, length

FEWEST_ROWS = 500  # with fewer, the arrays' headers take much of the memory

_SAMPLE = 128  # values by which a code is ruled out before a pass over all
_SCALES = 10.0 ** np.arange(8)
_ALL = slice(None)


class _Coded(NamedTuple):
    codes: Column  # one for each row
    decode: Callable[[Column], Column] = np.asarray


Known = dict[object, _Coded]


class Packed:
    """Rows whose values never change. They are held as they came until `shrink` is called. Any thread may read them."""

    __slots__ = ("_columns", "is_shrunk", "size")

    def __init__(self, rows: Rows) -> None:
        self.size = length(rows)
        self._columns = {name: _Coded(values) for name, values in rows.items()}
        self.is_shrunk = False

    def shrink(self, known: Known | None = None) -> "Packed":
        """A few rows are not worth coding. They share the columns that are equal to one in `known`, and add theirs."""
        if self.is_shrunk:
            return self
        if self.size >= FEWEST_ROWS:
            self._columns = {name: _encode(coded.codes) for name, coded in self._columns.items()}
        else:
            known = {} if known is None else known
            columns = {name: coded.codes for name, coded in self._columns.items()}
            self._columns = {name: known.setdefault(_key(one), _as_is(one)) for name, one in columns.items()}
        self.is_shrunk = True
        return self

    def column(self, name: str) -> Column:
        codes, decode = self._columns[name]
        return decode(codes)

    def rows(self, which: Column | slice = _ALL) -> Rows:
        """Only the rows that are asked for are decoded."""
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = _ALL if which.all() else np.flatnonzero(which)
        return {name: decode(codes[which]) for name, (codes, decode) in self._columns.items()}


def _key(values: Column) -> object:
    return values.dtype, values.shape, values.tobytes()


def _encode(values: Column) -> _Coded:
    if values.ndim == 1 and values.dtype.kind in "if" and values.itemsize > 1:
        sample = values[:: max(1, len(values) // _SAMPLE)]
        for encode in _as_offsets, _as_choices, _as_singles:
            with np.errstate(all="ignore"):
                coded = encode(values, sample)
            if coded and coded.codes.itemsize < values.itemsize:
                return coded
    return _as_is(values)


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

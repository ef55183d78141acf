"""Rows and tables that never change, and so can be spilled to the scratch file while they are not in use."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any, cast

import numpy as np

from monitor import scratch
from monitor.columns import Column, Ints, Mask, Rows, length, narrowed, size_in_bytes, stack

FEWEST_ROWS = 500  # with fewer, a read costs more than the rows do, and the arrays' headers take much of the memory
SLICE_BYTES = 4 << 20

_ALL = slice(None)


class _SpilledColumn:
    """The extent holds `stored`: the same values, perhaps in a narrower type than `dtype`."""

    __slots__ = ("_dtype", "_extent", "_row", "_size")

    def __init__(self, extent: scratch.ScratchExtent, stored: Column, dtype: np.dtype[Any]) -> None:
        self._extent = extent
        self._row = np.dtype((stored.dtype, stored.shape[1:]))
        self._size = len(stored)
        self._dtype = dtype

    def __getitem__(self, which: Ints | slice) -> Column:
        """Only the span from the first to the last of these rows is read."""
        if isinstance(which, slice):
            start, stop, _ = which.indices(self._size)
            return self._read(start, stop).astype(self._dtype, copy=False)
        start, stop = (which.min(), which.max() + 1) if len(which) else (0, 0)
        return self._read(start, stop).take(which - start, axis=0).astype(self._dtype, copy=False)

    def _read(self, start: int, stop: int) -> Column:
        return self._extent.read(start * self._row.itemsize, self._row, max(stop - start, 0))


class Frozen:
    """Rows that are held as they came until `spill` is called. Any thread may read them."""

    __slots__ = ("_columns", "is_spilled", "size")

    def __init__(self, rows: Rows) -> None:
        self.size = length(rows)
        self.is_spilled = False
        self._columns: Mapping[str, Column | _SpilledColumn] = dict(rows)

    def spill(self) -> "Frozen":
        if not self.is_spilled:
            self.is_spilled = True  # first, so that no thread takes a spilled column for an array
            self._columns = {name: _spilled(values[_ALL]) for name, values in self._columns.items()}
        return self

    def column(self, name: str) -> Column:
        return self._columns[name][_ALL]

    def rows(self, which: Column | slice = _ALL) -> Rows:
        columns = self._columns
        if which is _ALL and not self.is_spilled:
            return cast(Rows, dict(columns))
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)
            if len(which) and which[-1] - which[0] < len(which):
                which = slice(which[0], which[-1] + 1)
        return {name: values[which] for name, values in columns.items()}

    def with_column(self, name: str, values: Column) -> "Frozen":
        """A copy with other values in one column. It shares the rest."""
        other = copy(self)
        other._columns = {**self._columns, name: _spilled(values) if self.is_spilled else values}
        return other

    def in_slices(self) -> Iterator[Rows]:
        """All its rows, about `SLICE_BYTES` at a time."""
        step = max(1, SLICE_BYTES // max(1, size_in_bytes(self.rows(slice(1)))))
        return (self.rows(slice(start, start + step)) for start in range(0, self.size, step))

    @staticmethod
    def joined(parts: Iterable[tuple["Frozen", Mask]]) -> "Frozen":
        """The chosen rows of each part, spilled. Only one column is in memory at a time."""
        picked = [(part._columns, np.flatnonzero(chosen)) for part, chosen in parts if part._columns]
        sizes = [len(at) for _, at in picked]
        columns = {}
        for name in {name: None for own, _ in picked for name in own}:
            pieces = [own[name][at] if name in own else None for own, at in picked]
            columns[name] = _spilled(stack(pieces, sizes))
        whole = Frozen({})
        whole.size = sum(sizes)
        whole.is_spilled = True
        whole._columns = columns
        return whole


class Bundle(Mapping[str, Frozen]):
    """Spilled tables. The small ones share an extent, as arrays of records."""

    __slots__ = ("_bounds", "_extent", "_large", "_layout")

    def __init__(self, tables: Mapping[str, Rows]) -> None:
        small = {name: table for name, table in tables.items() if _is_small(table)}
        self._layout = _layout(tuple((name, _fields(table)) for name, table in small.items()))
        contents = [_as_records(small[name], record) for name, (_, record) in self._layout.items()]
        self._bounds = array("I", accumulate(map(len, contents), initial=0))
        self._extent = scratch.spill(memoryview(b"".join(contents)))
        if not self._extent:
            self._layout = {}
        self._large = {name: Frozen(table).spill() for name, table in tables.items() if name not in self._layout}

    def __getitem__(self, name: str) -> Frozen:
        if name in self._large or not self._extent:
            return self._large[name]
        position, record = self._layout[name]
        start = self._bounds[position]
        records = self._extent.read(start, record, (self._bounds[position + 1] - start) // record.itemsize)
        return Frozen({key: records[key] for key in record.names or ()})

    def __contains__(self, name: object) -> bool:
        return name in self._layout or name in self._large

    def __iter__(self) -> Iterator[str]:
        return chain(self._layout, self._large)

    def __len__(self) -> int:
        return len(self._layout) + len(self._large)


class FrozenTables(Mapping[str, Rows]):
    """Tables that are read each time that they are asked for."""

    def __init__(self, tables: Mapping[str, Frozen]) -> None:
        self._tables = tables

    def __getitem__(self, name: str) -> Rows:
        return self._tables[name].rows()

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _spilled(values: Column) -> Column | _SpilledColumn:
    """Columns of objects stay in memory, where all who hold a row share its objects."""
    if len(values) >= FEWEST_ROWS and _is_numeric(values):
        stored = np.ascontiguousarray(narrowed(values, np.uint8))
        extent = scratch.spill(stored.data)
        if extent:
            return _SpilledColumn(extent, stored, values.dtype)
    return values.copy()  # a view would keep all of its base alive


def _is_numeric(values: Column) -> bool:
    return bool(values.size) and not values.dtype.hasobject


def _is_small(table: Rows) -> bool:
    return 0 < length(table) < FEWEST_ROWS and all(map(_is_numeric, table.values()))


def _fields(table: Rows) -> tuple[Any, ...]:
    return tuple((name, values.dtype, values.shape[1:]) for name, values in table.items())


@lru_cache(256)  # so that bundles share it
def _layout(tables: tuple[Any, ...]) -> dict[str, tuple[int, np.dtype[Any]]]:
    """By table: its position in the extent, and the type of its records."""
    return {name: (position, np.dtype(list(fields), align=True)) for position, (name, fields) in enumerate(tables)}


def _as_records(table: Rows, record: np.dtype[Any]) -> bytes:
    records = np.empty(length(table), record)
    for name, values in table.items():
        records[name] = values
    return records.tobytes()

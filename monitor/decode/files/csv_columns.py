"""CSV cells as Arrow arrays, so that numbers are read without a Python string for each.

Values cross into and out of Arrow as buffers: `pyarrow.array` and `to_numpy` would import pandas if it is installed.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from monitor.columns import Column, Floats, Ints, Mask
from monitor.decode.files.opened import line_ends

_TRIED_FIRST = 64  # cells. Arrow reads on after a cell that is no number, and words an error for each

pa.set_memory_pool(pa.system_memory_pool())  # its own allocator would keep freed memory from numpy
pa.enable_signal_handlers(False)  # or it would take over SIGTERM during each read


class CsvColumn:
    """Some cells of one column, without the spaces round them."""

    def __init__(self, array: Any) -> None:
        has_spaces = np.frombuffer(_content(array), np.int8).min(initial=127) <= ord(" ")  # beyond ASCII is negative
        self._array = pc.utf8_trim_whitespace(array) if has_spaces else array
        self._content = bytes(_content(self._array))
        self.lengths = np.diff(_offsets(self._array))

    @classmethod
    def of(cls, cells: Iterable[str]) -> "CsvColumn":
        return cls(_array_of(cells))

    @cached_property
    def cells(self) -> list[str]:
        cells: list[str] = self._array.to_pylist()
        return cells

    def starts_with_digits(self, count: int) -> bool:
        """Whether the first cell does, and none is shorter."""
        return self._content[:count].isdigit() and bool(self.lengths.min() >= count)

    def has(self, *characters: str) -> bool:
        """Whether some cell holds one of them."""
        return any(one.encode() in self._content for one in characters)

    def texts(self, absent: Collection[str], repeat: bool) -> list[str | None]:
        """None where `absent`. If they `repeat`, equal cells become one object, which is quicker to look up."""
        if repeat:
            coded = self._array.dictionary_encode()
            distinct = np.array(CsvColumn(coded.dictionary).texts(absent, repeat=False), object)
            shared: list[str | None] = distinct[_as_numpy(coded.indices)].tolist()
            return shared
        texts: list[str | None] = self._array.to_pylist()
        if (self.lengths <= max(map(len, absent), default=0)).any():
            for row in np.flatnonzero(_as_mask(self._is_in(absent))).tolist():
                texts[row] = None
        return texts

    def of_one_length(self, shortest: int) -> Column | None:
        """The cells as an array of text, if all are plain ASCII and equally long."""
        width = int(self.lengths.max(initial=0))
        if width < shortest or self.lengths.min() < width or not self._content.isascii() or self.has("\0", "'"):
            return None
        return np.frombuffer(self._content, np.uint8).astype(np.uint32).view(f"U{width}")

    def floats(self, mark: str | None, absent: Collection[str]) -> Floats | None:
        """The cells at once, if each is `absent` or a finite number without thousands separators."""
        array = self._array
        if mark == ",":
            if self.has("."):
                return None
            array = pc.replace_substring(array, ",", ".")
        numbers = _finite(array)
        if numbers is not None:
            return numbers
        is_given = pc.invert(self._is_in(absent))
        given = _finite(array.filter(is_given))
        if given is None:
            return None
        numbers = np.full(len(array), np.nan)
        numbers[_as_mask(is_given)] = given
        return numbers

    def _is_in(self, texts: Collection[str]) -> Any:
        return pc.is_in(self._array, _array_of(texts))


class Block(NamedTuple):
    columns: list[CsvColumn]
    lines: Ints  # of each row, counted from 1


def regular_block(text: str, separator: str, width: int, places: list[int]) -> Block | None:
    """The columns at these places, if each line is empty or one full row. That is far quicker than `rows_of`."""
    data = text.encode()
    if not places or data.startswith(BOM_UTF8) or _has_spaced_quote(data, separator):
        return None
    names = list(map(str, range(width)))
    wanted = [names[place] for place in places]
    # A copy, since a thread of Arrow's that lets go of a Python object during exit aborts the process.
    copy = pa.BufferOutputStream()
    copy.write(data)
    try:
        table = csv.read_csv(
            copy.getvalue(),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
            ),
        )
    except pa.ArrowInvalid:
        return None
    line_lengths = np.diff(line_ends(data), prepend=-1, append=len(data)) - 1
    lines = 1 + np.flatnonzero(line_lengths)
    if not len(lines) or len(lines) != table.num_rows:
        return None
    columns = [CsvColumn(one.chunk(0) if one.num_chunks == 1 else one.combine_chunks()) for one in table.columns]
    may_have_blank_row = not np.any([one.lengths for one in columns], axis=0).all()
    return None if may_have_blank_row else Block(columns, lines)


def _has_spaced_quote(data: bytes, separator: str) -> bool:
    """Whether some cell has a space before its opening quote, which Arrow would then take for text."""
    if b'"' not in data:
        return False
    codes = np.frombuffer(data, np.uint8)
    follows_space = ((codes[1:] == ord('"')) & (codes[:-1] == ord(" "))).any()  # far quicker than the search
    return bool(follows_space and re.search(rf'(?m)(^|[{separator}]) +"'.encode(), data))


def _array_of(texts: Iterable[str]) -> Any:
    encoded = list(map(str.encode, texts))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def _offsets(array: Any) -> Ints:
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1)


def _content(array: Any) -> memoryview:
    """The cells' bytes, end to end."""
    return memoryview(array.buffers()[2] or b"")[: _offsets(array)[-1]]


def _as_numpy(array: Any) -> Column:
    return np.from_dlpack(array)


def _as_mask(booleans: Any) -> Mask:
    return _as_numpy(booleans.cast(pa.uint8())).view(bool)


def _finite(array: Any) -> Floats | None:
    try:
        array[:_TRIED_FIRST].cast(pa.float64())
        numbers = _as_numpy(array.cast(pa.float64())).copy()
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None

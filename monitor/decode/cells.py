"""Reads one field of many records as numbers, texts or classes."""

import math
import reprlib
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from operator import itemgetter
from types import NoneType
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from monitor.columns import Column, Floats, Ints
from monitor.decode.batch import Problems
from monitor.decode.spelling import seconds_of, spelling

# Each named field with a value per record; one that no record has may be left out. None, or NaN in an array, is absent.
Values = list[Any] | Column
Records = dict[str, Values]

MAX_TEXT = 256
MAX_NUMBER = 1e38  # keeps sums of fourth powers finite
_BLANKS = frozenset(["", "n/a", "na", "#n/a", "null", "none"])
_LIST_FOR_NUMBER = "is not a number; `fields` can name an item of a list by its place, as in `score.0`"

T = TypeVar("T")

# Most fields need no closer look than these checks, which run in C.
_plain_numbers = partial(msgspec.convert, type=list[float | None])
_plain_texts: Callable[[list[Any]], list[str | None]] = partial(
    msgspec.convert, type=list[Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TEXT)] | None]
)


class Invalid(Exception):
    """Raised by a reader of one value, to reject its row."""

    def __init__(self, cause: str, reason: str = "invalid_value") -> None:
        self.cause = cause
        self.reason = reason


@dataclass
class Cells:
    """One field's values, and where to report those that are wrong."""

    field: str
    values: Values
    problems: Problems

    def as_list(self) -> list[Any]:
        return as_list(self.values)

    def reject(self, row: int, cause: str, reason: str = "invalid_value") -> None:
        value = self.values[row]
        shown = reprlib.repr(value.item() if isinstance(value, np.generic) else value)
        self.problems.add(row, self.field, reason, cause, shown)

    def reject_where(self, wrong: Column, cause: str, reason: str = "invalid_value") -> None:
        for row in wrong.nonzero()[0].tolist():
            self.reject(row, cause, reason)

    def each(self, read: Callable[[Any], T | None], rows: Sequence[int] | None = None) -> list[T | None]:
        """Reads value by value, in all rows or in some; the absent and the rejected give None."""
        values = self.as_list()
        results: list[T | None] = []
        for row in range(len(values)) if rows is None else rows:
            try:
                results.append(None if values[row] is None else read(values[row]))
            except Invalid as invalid:
                self.reject(row, invalid.cause, invalid.reason)
                results.append(None)
        return results

    def each_distinct(self, read: Callable[[Any], T | None], rows: Sequence[int]) -> tuple[list[T | None], Ints]:
        """As `each`, but reads equal values once where it can. It also gives each row's position among the results."""
        values = list(map(self.as_list().__getitem__, rows))
        if len(set(map(type, values)) - {NoneType}) == 1:  # since 1, 1.0 and True are equal
            with suppress(TypeError, Invalid):
                distinct, which = factorize(values)
                return [None if value is None else read(value) for value in distinct], which
        return self.each(read, rows), np.arange(len(rows))

    def numbers(self, read_other: Callable[[Any], float | None] | None = None) -> Floats:
        """The values as numbers, NaN where absent. `read_other` reads a field that holds more than plain numbers."""
        numbers = self.plain_numbers()
        if numbers is None:
            numbers = np.array(self.each(read_other or number), float)
        self.reject_where(np.abs(numbers) > MAX_NUMBER, f"is beyond the limit of ±{MAX_NUMBER:g}")
        return numbers

    def plain_numbers(self) -> Floats | None:
        """The values at once, if none needs a closer look."""
        if isinstance(self.values, np.ndarray):
            return self.values.astype(float) if self.values.dtype.kind in "fiu" else None
        try:
            return as_floats(_plain_numbers(self.values))
        except msgspec.ValidationError:
            return None

    def texts(self) -> list[str | None]:
        values = self.as_list()
        try:
            return _plain_texts(values)
        except msgspec.ValidationError:
            whole_numbers = set(map(type, values)) == {int} and max(values) < 10**30 and min(values) > -(10**30)
            return list(map(str, values)) if whole_numbers else self.each(text)


def as_list(values: Values) -> list[Any]:
    """The values as Python's own, with None for the absent."""
    if isinstance(values, list):
        return values
    plain: list[Any] = values.tolist()
    return [None if value != value else value for value in plain] if values.dtype.kind == "f" else plain


def as_floats(numbers: Sequence[float | None]) -> Floats:
    """None becomes NaN. Without one, `struct` converts them twice as fast as numpy."""
    try:
        return np.frombuffer(bytearray(struct.pack(f"{len(numbers)}d", *numbers)))
    except struct.error:
        return np.fromiter(numbers, float, len(numbers))


def factorize(values: Sequence[T]) -> tuple[list[T], Ints]:
    """The distinct values, and each row's position among them. One that cannot be hashed raises a `TypeError`."""
    positions = defaultdict[T, int](count().__next__)
    found = itemgetter(*values)(positions) if len(values) > 1 else [positions[value] for value in values]
    return list(positions), np.frombuffer(bytes(found), np.uint8) if len(positions) <= 256 else np.fromiter(found, int)


def is_blank(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in _BLANKS


def number(value: Any) -> float | None:
    """A number, or a duration in seconds."""
    if is_blank(value):
        return None
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = seconds_of(value.strip()) if isinstance(value, str) else None
        if seconds is None:
            is_list = isinstance(value, list) or (isinstance(value, str) and value.startswith("["))
            raise Invalid(_LIST_FOR_NUMBER if is_list else "is not a number") from None
        result = seconds
    if not math.isfinite(result):
        raise Invalid("is not a finite number")
    return result


def number_or_boolean(value: Any) -> float | None:
    """True is 1 and false is 0, also as text."""
    spelled = str(value).strip().lower() if isinstance(value, bool | str) else ""
    return float(spelled == "true") if spelled in ("true", "false") else number(value)


def text(value: Any) -> str | None:
    """An id or a label as text: 7, 7.0 and "7" are the same. `spelling` unites the ways to write such a text."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if not isinstance(value, str | int | float):
        raise Invalid("is not a string or a number")
    spelled = str(value)
    if len(spelled) > MAX_TEXT:
        raise Invalid(f"is longer than the limit of {MAX_TEXT} characters", "too_long")
    return spelled or None


class Classes:
    """Finds a class's position. Its own spelling comes first; another counts only if it fits a single class."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: position for position, name in enumerate(names)}
        self._loose: dict[object, int | None] = {}
        for position, name in enumerate(names):
            key = self._loosely(name)
            self._loose[key] = None if key in self._loose else position

    @staticmethod
    def _loosely(name: str) -> object:
        folded = spelling(name.strip()).casefold()
        try:
            return float({"true": "1", "false": "0"}.get(folded, folded))
        except ValueError:
            return folded

    def has(self, name: str) -> bool:
        """Whether a class has just this spelling."""
        return name in self._exact

    def find(self, value: Any) -> int | None:
        name = text(value) or ""
        return self._exact[name] if name in self._exact else self._loose.get(self._loosely(name))

    def position(self, value: Any) -> int | None:
        found = self.find(value)
        if found is None and not is_blank(value):
            raise Invalid(f"is not one of the classes {reprlib.repr(list(self.names))}", "unknown_class")
        return found

    def positions(self, cells: Cells) -> Floats:
        """Each value's class, NaN where absent. Each distinct value is looked up once."""
        try:
            distinct, which = factorize(cells.as_list())
            return np.array([None if value is None else self.position(value) for value in distinct], float).take(which)
        except (TypeError, Invalid):
            return np.array(cells.each(self.position), float)

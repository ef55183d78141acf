"""Reads a field whose values are lists or mappings, by reading all their items as one flat field."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import chain, compress
from types import NoneType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Column, Floats, Ints, Rows, take
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Classes, Invalid, is_blank, text
from monitor.decode.vectors import as_vector
from monitor.ragged import Record, pack_lists

MAX_ITEMS = 100_000

_NUMBERS_IN_CSV = re.compile(r"[\d.][-\d.eE]*(, *[\d.][-\d.eE]*)+")


class _OfRows(Problems):
    """Passes an item's problem on to the row that holds it."""

    def __init__(self, problems: Problems, row: Ints) -> None:
        super().__init__()
        self._problems = problems
        self._row = row

    def add(self, row: int, field: str | None, reason: str, cause: str, value: str = "") -> None:
        self._problems.add(int(self._row[row]), field, reason, cause, value)


class Holders:
    """The rows of a field that hold one kind of container. `row` gives the row of each of their items."""

    def __init__(self, cells: Cells, rows: Ints, containers: list[Any]) -> None:
        self.cells = cells
        self.rows = rows
        self.containers = containers
        self.sizes = np.fromiter(map(len, containers), np.int64, len(containers))
        self.row = np.repeat(rows, self.sizes)
        self.reject(rows[self.sizes > MAX_ITEMS], f"has more than the limit of {MAX_ITEMS:,} items", "too_long")

    def items(self) -> Cells:
        """The items of the lists, or the keys of the mappings."""
        return self.flat(chain.from_iterable(self.containers))

    def values(self) -> Cells:
        return self.flat(chain.from_iterable(map(dict.values, self.containers)))

    def flat(self, values: Iterable[Any]) -> Cells:
        """A field with one of these values for each item, whose problems go to the item's row."""
        return Cells(self.cells.field, list(values), _OfRows(self.cells.problems, self.row))

    def reject(self, rows: Ints, cause: str, reason: str = "invalid_value") -> None:
        for row in np.unique(rows).tolist():
            self.cells.reject(row, cause, reason)


class Nested(NamedTuple):
    lists: Holders
    mappings: Holders
    plain: Cells | None  # the values that are neither, in their own rows; None if there are none

    def refuse(self, *kinds: Holders, expected: str) -> None:
        """Rejects these kinds of container, and plain values."""
        for holders in kinds:
            holders.reject(holders.rows, f"is not {expected}")
        if self.plain:
            given = [value is not None and not is_blank(value) for value in self.plain.values]
            self.plain.reject_where(np.array(given), f"is not {expected}")

    def pack(self, items: Rows, record: Record) -> Column:
        """A list for each row that holds a container, and None for the others."""
        packed = np.full(len(self.lists.cells.values), None, object)
        held = np.zeros(len(packed), bool)
        held[self.lists.rows] = True
        held[self.mappings.rows] = True
        place = np.cumsum(held) - 1
        packed[held] = pack_lists(items | {"row": place[items["row"]]}, record, int(held.sum()))
        return packed


def split(cells: Cells, classes: Classes | None = None) -> Nested:
    """Sorts the values into lists, mappings and others. With `classes`, they are read by `class_probabilities`."""
    values = cells.as_list()
    kinds = set(map(type, values)) - {NoneType}
    has_vectors = classes and dict in kinds and any(type(value) is dict and "values" in value for value in values)
    if has_vectors or not kinds <= {list, dict, int, float, bool}:
        values = cells.each(partial(class_probabilities, classes=classes) if classes else _parsed)
        kinds = set(map(type, values)) - {NoneType}
    holders = []
    for kind in list, dict:
        chosen = [type(value) is kind for value in values] if kind in kinds else []
        holders.append(Holders(cells, np.flatnonzero(chosen), list(compress(values, chosen))))
    if kinds <= {list, dict}:
        return Nested(holders[0], holders[1], None)
    plain = [None if isinstance(value, list | dict) else value for value in values]
    return Nested(holders[0], holders[1], Cells(cells.field, plain, cells.problems))


def class_probabilities(value: Any, classes: Classes) -> Any:
    """A classifier's prediction as a list or a mapping, also from JSON or CSV text, or a Spark vector."""
    if isinstance(value, str):
        if classes.has(value):
            return value
        if _NUMBERS_IN_CSV.fullmatch(value.strip()) and value.count(",") == len(classes.names) - 1 and "." in value:
            value = f"[{value}]"
    value = _parsed(value)
    vector = as_vector(value)
    if not vector:
        return value
    if vector.length != len(classes.names):
        raise Invalid(f"does not have a probability for each of the {len(classes.names)} classes")
    return {classes.names[index]: probability for index, probability in vector.entries().items()}


def _parsed(value: Any) -> Any:
    if isinstance(value, tuple | np.ndarray):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        raise Invalid('is not valid JSON; write double quotes and commas, as in ["a", "b"]') from None


def positions(names: Cells, classes: Classes) -> Ints:
    """Each item's class. None may be absent."""
    found = classes.positions(names)
    names.reject_where(np.isnan(found), "is not a class", "unknown_class")
    return np.nan_to_num(found).astype(np.int64)


def read_probabilities(values: Cells) -> Floats:
    """Each item as a probability, 0 where absent."""
    found = values.numbers()
    wrong = (found < 0) | (found > 1)
    values.reject_where(wrong, "is not a probability from 0 to 1")
    return np.where(wrong | np.isnan(found), 0, found)


def hashes(names: Cells) -> Ints:
    """A 63-bit hash of each item's text. None may be absent."""
    values = names.as_list()
    try:
        return _hashed(values)
    except TypeError:
        if set(map(type, values)) <= {str, int}:
            return _hashed(map(str, values))
    names.reject_where(np.array([value is None for value in values]), "is not a string or a number")
    return _hashed(one or "" for one in names.each(text))


def write_hashes(hashed: Ints) -> list[str]:
    """Stand-ins for texts that are not stored. Equal ones stay equal, so they give the same metrics."""
    return [f"h{one:x}" for one in hashed.tolist()]


def _hashed(texts: Iterable[str]) -> Ints:
    return (np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64) >> 1).view(np.int64)


def in_order(items: Rows, key: str) -> Rows:
    """The items by row and then by key, so that the order in which a mapping was written changes nothing."""
    row = items["row"]
    keys = items[key]
    if ((row[1:] > row[:-1]) | ((row[1:] == row[:-1]) & (keys[1:] >= keys[:-1]))).all():
        return items
    return take(items, np.lexsort((keys, row)))


def repeats(items: Rows, key: str) -> Ints:
    """The positions of the items, which are `in_order`, that repeat the row and key of the one before."""
    return 1 + np.flatnonzero((np.diff(items["row"]) == 0) & (np.diff(items[key]) == 0))

"""A list of records per row, held as one `bytes` object a row so that the store and the join need not look inside."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from monitor.columns import Column, Ints, Rows

Record = np.dtype[Any]
T = TypeVar("T")


def pack_lists(items: Rows, record: Record, size: int) -> Column:
    """A list of records for each of `size` rows. `items` has the record's fields, and `row`, which ascends."""
    records = np.empty(len(items["row"]), record)
    for name in record.names or ():
        records[name] = items[name]
    sizes = np.bincount(items["row"], minlength=size)
    if len(records) and sizes.min() == sizes.max():
        return records.view(f"V{sizes[0] * record.itemsize}").astype(object)
    data = records.tobytes()
    ends = (np.cumsum(sizes) * record.itemsize).tolist()
    return np.fromiter([data[start:end] for start, end in pairwise([0, *ends])], object, size)


def unpack_lists(packed: Column, record: Record) -> Rows:
    """Every row's items, with the column `row`. An absent list has none."""
    lists = [data or b"" for data in packed.tolist()]
    records = np.frombuffer(b"".join(lists), record)
    sizes = np.fromiter(map(len, lists), np.int64, len(lists)) // record.itemsize
    return {"row": np.repeat(np.arange(len(lists)), sizes)} | {name: records[name] for name in record.names or ()}


def as_lists(packed: Column, items: Sequence[T], row: Ints) -> list[list[T] | None]:
    """Deals a value for each of the unpacked items out to their rows. An absent list stays None."""
    bounds = pairwise(row.searchsorted(np.arange(len(packed) + 1)).tolist())
    return [None if data is None else list(items[a:b]) for data, (a, b) in zip(packed.tolist(), bounds, strict=True)]


def row_starts(row: Ints) -> Ints:
    """Where each row's items begin."""
    sizes = np.bincount(row)
    return np.cumsum(sizes) - sizes


def places(row: Ints) -> Ints:
    """Each item's place in its row's list, from 0."""
    return np.arange(len(row)) - row_starts(row)[row]

"""A list of records per row, held as one `bytes` object a row so that the store and the join need not look inside."""

from itertools import pairwise
from typing import Any

import numpy as np

from monitor.columns import Column, Ints, Rows

Record = np.dtype[Any]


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


def row_starts(row: Ints) -> Ints:
    """Where each row's items begin."""
    sizes = np.bincount(row)
    return np.cumsum(sizes) - sizes


def places(row: Ints) -> Ints:
    """Each item's place in its row's list, from 0."""
    return np.arange(len(row)) - row_starts(row)[row]

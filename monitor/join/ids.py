"""Tells which events share an id, and which have the same content."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Column, Ints, Rows, mix, select, stable_order
from monitor.roles import Role


def number_ids(high: Column, low: Column) -> Ints:
    """A small number for each row, equal where the 128-bit hashes are."""
    order = np.argsort(high)
    new_high = np.diff(high[order]) != 0
    new_low = np.diff(low[order]) != 0
    if (new_low & ~new_high).any():
        order = np.lexsort((low, high))
        new_low = np.diff(low[order]) != 0
    numbers = np.zeros(len(high), np.int64)
    numbers[order[1:]] = np.cumsum(new_high | new_low)
    return numbers


def renumber_overdue(ids: Ints, arrival: Column, deadline: Column) -> tuple[Ints, Ints]:
    """New numbers for the ids, under which no event meets one that has expired; and the rows that are overdue.

    An event that comes after the deadline of its id's previous one starts a new run. Within a run, those whose deadline
    passed before its last event are overdue, and stand alone. So do markers, which have no deadline and need no id.
    The caller must not bring two new events of a run in one step if a deadline of that run lies between them.
    """
    events = np.flatnonzero(~np.isnan(deadline))
    events = events[stable_order(ids[events])]
    ends_run = np.append((np.diff(ids[events]) != 0) | (arrival[events[1:]] > deadline[events[:-1]]), True)
    last_of_run = events[ends_run][np.cumsum(ends_run) - ends_run]
    is_overdue = deadline[events] < arrival[last_of_run]
    numbers = np.arange(len(ids))
    numbers[events] = np.where(is_overdue, events, last_of_run)
    return numbers, events[is_overdue]


def first_alike(keys: Ints, hashes: Column) -> Ints:
    """For each row, the first one with its key and its hash."""
    _, first, which = np.unique(mix(keys + 1, hashes), return_index=True, return_inverse=True)
    return first[which]


def same_prediction(rows: Rows, these: Ints, those: Ints) -> Column:
    """Whether these rows say the same as those, with the same segments and features. Their times may differ."""
    content = select(rows, Role.PREDICTION | Role.SEGMENT).values()
    same: Column = digest(content, these) == digest(content, those)
    return same


def digest(columns: Iterable[Column], which: Ints) -> Column:
    """A hash of the content of some rows."""
    hashes = np.zeros(len(which), np.int64)
    for values in (whole[which] for whole in columns):
        if values.dtype == object:
            hashes = mix(hashes, np.array([xxh3_64_intdigest(value or b"") >> 1 for value in values], np.int64))
            continue
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.nan, values).astype(float).view(np.int64)
        for part in values.T if values.ndim > 1 else [values]:
            hashes = mix(hashes, part)
    return hashes

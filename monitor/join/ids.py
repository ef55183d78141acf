"""Tells which events share an id, and which have the same content."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from monitor.columns import Column, Ints, mix, stable_order


def number_ids(high: Column, low: Column) -> Ints:
    """A small number for each row, equal where the 128-bit hashes are."""
    # Sorting is three times as quick as finding the order, so each row's position rides in its hash's last bits.
    position = (1 << len(high).bit_length()) - 1
    keys = np.sort(high & ~position | np.arange(len(high)))
    order = keys & position
    is_same = (keys[1:] ^ keys[:-1]) & ~position == 0
    alike = np.flatnonzero(is_same)
    these = order[alike]
    those = order[alike + 1]
    if (low[these] != low[those]).any() or (high[these] != high[those]).any():
        order = np.lexsort((low, high))
        is_same = (np.diff(high[order]) == 0) & (np.diff(low[order]) == 0)
    numbers = np.zeros(len(high), np.int64)
    numbers[order[1:]] = (~is_same).astype(np.int64).cumsum()  # `cumsum` of booleans is many times slower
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


def digest(columns: Iterable[Column], size: int) -> Column:
    """A hash of each of their `size` rows."""
    hashes = np.zeros(size, np.int64)
    for values in columns:
        if values.dtype == object:
            hashes = mix(hashes, np.array([xxh3_64_intdigest(value or b"") >> 1 for value in values], np.int64))
            continue
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.nan, values).astype(float).view(np.int64)
        for part in values.T if values.ndim > 1 else [values]:
            hashes = mix(hashes, part)
    return hashes

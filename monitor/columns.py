"""Rows held as named columns: the one shape in which data passes between the stages."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.roles import Role, role_of

Column = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# A column is numeric (one or two dimensions) or holds a `bytes` object per row. One that no row uses may be left out.
Rows = dict[str, Column]

_ABSENT = {"f": np.nan, "O": None}
_GLANCE = 32  # values that mostly rule a narrower type out
_PLACE_BITS = 36  # enough for 68 billion rows, and leaves a value's rank room in the same integer
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_ODD_MULTIPLIER = np.int64(-0x61C8864680B583EB)


def length(rows: Rows) -> int:
    return len(next(iter(rows.values()), ()))


def size_in_bytes(rows: Rows) -> int:
    held = (sum(map(len, filter(None, values.tolist()))) for values in rows.values() if values.dtype == object)
    return sum(values.nbytes for values in rows.values()) + sum(held)


def list_bytes(rows: Rows) -> int:
    """The part of `size_in_bytes` that is in lists, such as probabilities and rankings."""
    return size_in_bytes({name: values for name, values in rows.items() if values.dtype == object})


def take(rows: Rows, which: Column | slice) -> Rows:
    if isinstance(which, np.ndarray) and which.dtype == bool:
        which = slice(None) if which.all() else np.flatnonzero(which)
    return {name: values[which] for name, values in rows.items()}


def select(rows: Rows, roles: Role, *names: str) -> Rows:
    """The columns that have one of these roles or names."""
    return {name: values for name, values in rows.items() if role_of(name) in roles or name in names}


def column(rows: Rows, name: str, absent: float = np.nan) -> Column:
    """A declared column, or `absent` for each row if it has been left out."""
    role_of(name)
    return rows[name] if name in rows else np.full(length(rows), absent)


def filled(rows: Rows, name: str, fallback: Column | float) -> Floats:
    """A column of numbers, with `fallback` wherever it is absent."""
    role_of(name)
    if name not in rows:
        return np.broadcast_to(fallback, length(rows))
    return np.where(np.isnan(rows[name]), fallback, rows[name])


def concat(parts: Iterable[Rows]) -> Rows:
    """One part after another. What a part lacks is absent (NaN, None or 0); narrow matrices gain zeros."""
    present = [part for part in parts if part]
    if len(present) == 1:
        return dict(present[0])
    if len(set(map(len, present))) == 1:
        with suppress(KeyError, ValueError):  # unless their columns or widths differ
            return {name: np.concatenate([part[name] for part in present]) for name in present[0]}
    lengths = [length(part) for part in present]
    names = {name: None for part in present for name in part}
    return {name: stack([part.get(name) for part in present], lengths) for name in names}


def stack(pieces: list[Column | None], lengths: list[int]) -> Column:
    """One column of `concat`. A piece is None where its part lacks the column."""
    given = [piece for piece in pieces if piece is not None]
    widest = given[0] if given[0].ndim == 1 else max(given, key=lambda piece: piece.shape[1])
    if len(given) == len(pieces) and widest.ndim == 1:
        return np.concatenate(given)
    whole = np.full((sum(lengths), *widest.shape[1:]), _ABSENT.get(widest.dtype.kind, 0), widest.dtype)
    start = 0
    for piece, size in zip(pieces, lengths, strict=True):
        if piece is not None:
            narrow = piece.shape[1:] != widest.shape[1:]
            whole[start : start + size] = (
                np.pad(piece, [(0, 0), (0, widest.shape[1] - piece.shape[1])]) if narrow else piece
            )
        start += size
    return whole


def blanked(rows: Rows, which: Mask) -> Rows:
    """A copy in which these rows are absent in every column."""
    copy = {name: values.copy() for name, values in rows.items()}
    for values in copy.values():
        values[which] = _ABSENT.get(values.dtype.kind, 0)
    return copy


def padded(values: Column, shape: tuple[int, ...], fill: float = 0.0) -> Column:
    """An array grown to a shape. An empty one takes any shape."""
    if values.shape == shape:
        return values
    grown = np.full(shape, fill)
    if values.size:
        grown[tuple(map(slice, values.shape))] = values
    return grown


def narrowed(values: Column, *types: type[np.number[Any]]) -> Column:
    """In the first of these types that holds every value to the bit, or else as they are."""

    def fits(some: Column, narrow: type[np.number[Any]]) -> bool:
        return some.astype(narrow).astype(some.dtype).tobytes() == some.tobytes()

    with np.errstate(invalid="ignore", over="ignore"):
        return next((values.astype(one) for one in types if fits(values[:_GLANCE], one) and fits(values, one)), values)


def run_starts(*ordered: Column) -> Ints:
    """Where each run of rows that are equal in all these columns begins."""
    starts = np.zeros(len(ordered[0]), bool)
    starts[:1] = True
    for values in ordered:
        starts[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(starts)


def distinct(values: Column) -> Column:
    """In ascending order. For many whole numbers this is twenty times as quick as `np.unique`, which hashes them."""
    ordered = np.sort(values)
    found: Column = ordered[run_starts(ordered)]
    return found


def stable_order(keys: Ints) -> Ints:
    """The stable sorting order of keys that are not negative. numpy radix-sorts those that fit 16 bits."""
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 1 << 16 else keys, kind="stable")


def order_by(values: Column, places: Ints) -> Ints:
    """The sorting order, with ties by their distinct places. Two quick sorts take less time than one that is stable."""
    order = np.argsort(values)
    is_higher = np.diff(values[order]) > 0
    if is_higher.all():
        return order
    rank = np.append(0, np.cumsum(is_higher))
    return order[np.argsort((rank << _PLACE_BITS) | places[order])]


def ranks(keys: Ints) -> Ints:
    """For each row, how many earlier rows have its key."""
    order = stable_order(keys)
    starts = run_starts(keys[order])
    result = np.empty(len(keys), np.int64)
    result[order] = np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))
    return result


def split_by(keys: Ints) -> Iterator[tuple[int, Ints | slice]]:
    """Each key in ascending order, with the rows that have it."""
    if not len(keys):
        return
    low = keys.min()
    if low == keys.max():
        yield int(low), slice(None)
        return
    order = stable_order(keys - low)
    for rows in np.split(order, run_starts(keys[order])[1:]):
        yield int(keys[rows[0]]), rows


def mix(hashes: Column, more: Column) -> Column:
    """A 64-bit hash of two; the order matters, and two zeros give zero."""
    mixed: Column = hashes * _ODD_MULTIPLIER
    mixed ^= mixed >> 29 & (1 << 35) - 1
    mixed *= _ODD_MULTIPLIER
    mixed += more
    return mixed


def uniform(hashes: Column) -> Floats:
    """A number from 0 to 1 for each 64-bit hash. They look random, even where the hashes lie close together."""
    numbers: Floats = (mix(hashes, np.zeros_like(hashes)).view(np.uint64) >> 11) / 2.0**53
    return numbers


def evenly_spread(counts: Column) -> Floats:
    """A number from 0 to 1 for each whole number. Those of any run are evenly spread, and in step with no period."""
    multiples: Floats = counts * _GOLDEN_RATIO
    return multiples - np.floor(multiples)

"""Decides which segment values get a series of their own, and gives each a group number."""

import re
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from monitor.columns import Column, Ints, Rows, column, mix
from monitor.decode.batch import segment_column
from monitor.store.records import Slots

OTHER = "__other__"
MISSING = "__missing__"

# The names of a stored prediction's segment values, by their hash.
NameFinder = Callable[[int], dict[int, str]]

# Slots that every slicing has. Rows in `GONE` belonged to a segment that has been dropped.
GONE = 0
_OTHER = 1
_MISSING = 2
RESERVED_SLOTS = 3

_TABLE_SIZE = 4096

# A whole value, or a part of a crossing, may have a sign and a fraction. In v1.10 and in dates those are separators.
_NUMBER = re.compile(r"((?<![^,])-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?(?![^,])|[0-9]+)")


class Segment(NamedTuple):
    field: str
    value: str


ALL = Segment("", "")


def natural_order(*texts: str) -> tuple[tuple[str | float, ...], ...]:
    """A sorting key under which numbers go by size, also inside a text: -1, 2, 10; and v2, v10."""

    def parts(text: str) -> tuple[str | float, ...]:
        return tuple(float(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(text)))

    return (*map(parts, texts), texts)


def segment_of(fields: tuple[str, ...], values: list[str | None]) -> Segment:
    """Different values always get different labels: a backslash marks a comma in a crossing, or a reserved name."""
    if not any(values):
        return Segment(",".join(fields), MISSING)
    special = r"^(?=\\*__(?:other|missing)__$)" if len(fields) == 1 else r"(?=[\\,])|^(?=__missing__$)"
    return Segment(",".join(fields), ",".join(re.sub(special, r"\\", value) if value else MISSING for value in values))


class Slicing:
    """The segments of one field, or of one crossing of fields. A segment's group is `base` plus its slot."""

    def __init__(self, fields: tuple[str, ...], cap: int, base: int) -> None:
        self.fields = fields
        self.base = base
        size = RESERVED_SLOTS + cap
        self.size = size
        self._hash = np.zeros(size, np.int64)
        self._parts = np.zeros((size, len(fields)), np.int64)
        self._since = np.zeros(size, np.int64)  # earlier rows with this value were pooled, and stay so
        self._seen = np.full(size, np.nan)  # NaN in a free slot
        self._event = np.zeros(size, np.int64)
        self._labels: dict[int, Segment] = {}
        self.names: dict[int, str] = {}  # by hash; kept here, since a segment may outlast the stored texts

    def slots(self, rows: Rows) -> Ints:
        return self._look_up(reduce(mix, self._hashes(rows)), rows["seq"])

    def admit(self, rows: Rows) -> Ints:
        """The slots of new rows. Values without one take the free slots, first come, first served."""
        parts = self._hashes(rows)
        hashes = reduce(mix, parts)
        slots = self._look_up(hashes, rows["seq"])
        free = RESERVED_SLOTS + np.flatnonzero(np.isnan(self._seen[RESERVED_SLOTS:]))
        pooled = np.flatnonzero(slots == _OTHER) if len(free) else free
        if len(pooled):
            first = pooled[np.sort(np.unique(hashes[pooled], return_index=True)[1])][: len(free)]
            free = free[: len(first)]
            self._hash[free] = hashes[first]
            self._since[free] = rows["seq"][first]
            self._seen[free] = 0
            self._parts[free] = np.stack([part[first] for part in parts], axis=1)
            slots = self._look_up(hashes, rows["seq"])
        last = np.full(self.size, -1)
        last[slots.astype(np.intp)] = np.arange(len(slots))
        met = last >= 0
        self._seen[met] = rows["arrival"][last[met]]
        self._event[met] = rows["event"][last[met]]
        return slots

    def idle(self, since: float) -> Ints:
        return np.flatnonzero(self._seen < since)

    def drop_idle(self, since: float) -> Ints:
        idle = self.idle(since)
        self._hash[idle] = 0
        self._seen[idle] = np.nan
        for slot in idle.tolist():
            self._labels.pop(slot, None)
        return idle

    def segments(self, find_names: NameFinder) -> dict[int, Segment]:
        """The segments in use, by group. Names are fetched only here, so that rows need carry only hashes."""
        field = ",".join(self.fields)
        unnamed = set(np.flatnonzero(~np.isnan(self._seen)).tolist()) - self._labels.keys()
        found: dict[int, str] = {}  # one look-up gives the names of a whole batch of events
        for slot in sorted(unnamed, key=lambda slot: self._event[slot]):
            if slot < RESERVED_SLOTS:
                self._labels[slot] = Segment(field, OTHER if slot == _OTHER else MISSING)
                continue
            parts = set(self._parts[slot].tolist()) - {0}
            if not parts <= found.keys():
                found = self.names if parts <= self.names.keys() else find_names(int(self._event[slot]))
            if parts <= found.keys():
                self.names.update((part, found[part]) for part in parts)
                self._labels[slot] = segment_of(self.fields, [found.get(part) for part in self._parts[slot].tolist()])
        return {self.base + slot: label for slot, label in sorted(self._labels.items())}

    def names_in_use(self) -> dict[int, str]:
        """Forgets all other names."""
        used = set(self._parts[self._hash != 0].ravel().tolist())
        self.names = {part: name for part, name in self.names.items() if part in used}
        return self.names

    def state(self) -> Slots:
        return Slots(self._hash, self._parts, self._since, self._seen, self._event)

    def restore(self, slots: Slots) -> None:
        self._hash = slots.hashes
        self._parts = slots.field_hashes
        self._since = slots.since
        self._seen = slots.seen
        self._event = slots.event

    def _hashes(self, rows: Rows) -> list[Column]:
        return [column(rows, segment_column(name), 0) for name in self.fields]

    def _look_up(self, hashes: Column, seq: Column) -> Ints:
        used = np.append(_MISSING, np.flatnonzero(self._hash))  # `_MISSING` is the slot of the hash 0
        # A table by the hashes' low bits finds nearly all, at a fifth of the cost of the search that finds the rest.
        table = np.full(_TABLE_SIZE, _OTHER)
        table[self._hash[used] & (_TABLE_SIZE - 1)] = used
        slots: Ints = table.take(hashes & (_TABLE_SIZE - 1))
        missed = np.flatnonzero(self._hash.take(slots) != hashes)
        used = used[np.argsort(self._hash[used])]
        nearest = used[np.searchsorted(self._hash[used], hashes[missed]).clip(max=len(used) - 1)]
        slots[missed] = np.where(self._hash[nearest] == hashes[missed], nearest, _OTHER)
        if self._since.max() > seq.min(initial=self._since.max()):
            slots[self._since[slots] > seq] = _OTHER
        return slots.astype(np.uint16)

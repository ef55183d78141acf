"""Reads the stored events for several steps of a backlog in one pass over the store."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Ints, Rows, concat, distinct, length, list_bytes, size_in_bytes, take
from monitor.frozen import Frozen
from monitor.store.blocks import chunks
from monitor.store.events import Events

AHEAD_BYTES = 96 << 20  # in the scratch file, except for lists
AHEAD_LIST_BYTES = 24 << 20  # of those, in lists, which stay in memory
AHEAD_EVENTS = 500_000
MANY_BLOCKS = 300  # far more than a step's events fill, so they lie scattered, as for a night's outcomes in any order


class ReadAhead:
    """Stored events never change, so those that it holds stay right."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._held: list[tuple[Ints, Frozen]] = []  # chunks in the order of `seq`, each with its `seq`

    def read(self, seqs: Ints, look_ahead: Callable[[int], Ints]) -> Rows:
        """The events with these ascending `seqs`. `look_ahead` gives about so many that the next steps will ask for."""
        found = self._held_among(seqs)
        missing = np.delete(seqs, seqs.searchsorted(found["seq"])) if found else seqs
        if self._events.count_blocks(missing) >= MANY_BLOCKS:
            self._held = []
            wanted = distinct(np.concatenate([seqs, look_ahead(self._room_for(missing))]))
            self._held = [(rows["seq"], Frozen(rows).spill()) for rows in chunks(self._events.by_block(wanted))]
            return self._held_among(seqs)
        rest = self._events.read(missing)
        if not (found and rest):
            return found or rest
        both = concat([found, rest])
        return take(both, np.argsort(both["seq"], kind="stable"))

    def release(self) -> None:
        self._held = []

    def _room_for(self, seqs: Ints) -> int:
        """How many events like these it can hold, going by the block of the middle one."""
        _, block, _ = next(self._events.blocks.holding(seqs[len(seqs) // 2 :]))
        blocks = min(AHEAD_BYTES / size_in_bytes(block), AHEAD_LIST_BYTES / max(list_bytes(block), 1))
        return min(int(blocks * length(block)), AHEAD_EVENTS)

    def _held_among(self, seqs: Ints) -> Rows:
        parts = []
        for held, chunk in self._held:
            inside = seqs[seqs.searchsorted(held[0]) : seqs.searchsorted(held[-1], "right")]
            at = held.searchsorted(inside)
            parts.append(chunk.rows(at[held[at] == inside]))
        return concat(filter(length, parts))

"""Reads the stored events for several steps of a backlog in one pass over the store."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Ints, Rows, concat, distinct, length, take
from monitor.store.blocks import chunks
from monitor.store.events import Events

AHEAD_BYTES = 32 << 20
MANY_BLOCKS = 300  # far more than a step's events fill, so they lie scattered, as for a night's outcomes in any order


class ReadAhead:
    """Stored events never change, so those that it holds stay right."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._held: list[Rows] = []  # in the order of `seq`

    def read(self, seqs: Ints, look_ahead: Callable[[], Ints]) -> Rows:
        """The events with these ascending `seqs`. `look_ahead` gives those that the next steps will ask for."""
        found = self._held_among(seqs)
        missing = np.delete(seqs, seqs.searchsorted(found["seq"])) if found else seqs
        if self._events.count_blocks(missing) >= MANY_BLOCKS:
            self._held = []
            wanted = distinct(np.concatenate([seqs, look_ahead()]))
            self._held = list(chunks(self._events.by_block(wanted)))
            return self._held_among(seqs)
        rest = self._events.read(missing)
        if not (found and rest):
            return found or rest
        both = concat([found, rest])
        return take(both, np.argsort(both["seq"]))

    def release(self) -> None:
        self._held = []

    def _held_among(self, seqs: Ints) -> Rows:
        parts = []
        for chunk in self._held:
            inside = seqs[seqs.searchsorted(chunk["seq"][0]) : seqs.searchsorted(chunk["seq"][-1], "right")]
            at = chunk["seq"].searchsorted(inside)
            parts.append(take(chunk, at[chunk["seq"][at] == inside]))
        return concat(filter(length, parts))

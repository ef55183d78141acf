"""Numbers the groups of rows that are judged apart: all rows together, and the segments of each slicing."""

import numpy as np

from monitor.columns import Ints, Rows, length
from monitor.config import ModelConfig
from monitor.config.values import DAY
from monitor.decode.batch import segment_column
from monitor.store.detection import GroupState
from monitor.store.records import Slots
from monitor.windows.segments import ALL, RESERVED_SLOTS, NameFinder, Segment, Slicing

OVERALL = ALL.field  # in place of a slicing's name

SILENCE = 2 * DAY  # a segment's breach ends once the others have gone on without it for this long

# A segment keeps its place and its history through this long a silence: enough for one that comes once a month.
LONGEST_SILENCE = 35 * DAY


class Groups:
    def __init__(self, model: ModelConfig, states: dict[str, GroupState]) -> None:
        self._states = states
        self._columns = {"event", *(segment_column(name) for fields in model.slicings for name in fields)}
        self._slicings: dict[str, Slicing] = {}
        self._segments: dict[str, dict[int, Segment]] = {OVERALL: {0: ALL}}
        for fields in model.slicings:
            name = ",".join(fields)
            # A lower `max_segments` takes no segment's history away.
            stored = len(states[name].slots.seen) - RESERVED_SLOTS if name in states else 0
            slicing = Slicing(fields, max(model.max_segments, stored), base=0)
            self._slicings[name] = slicing
            if name in states:
                slicing.restore(_resized(states[name].slots, slicing.size))
                slicing.names = states[name].names
            self._segments[name] = slicing.segments(lambda _: {})

    @property
    def slicings(self) -> list[str]:
        return [OVERALL, *self._slicings]

    def size(self, slicing: str) -> int:
        """How many groups it can have."""
        return self._slicings[slicing].size if slicing != OVERALL else 1

    def assign(self, rows: Rows, position: int, find_names: NameFinder) -> dict[str, Ints]:
        """By slicing, each row's group. `position` is that of the first row."""
        groups: dict[str, Ints] = {OVERALL: np.zeros(length(rows), np.intp)}
        if self._slicings:
            keys = {name: rows[name] for name in rows.keys() & self._columns}
            keys |= {"seq": np.arange(position, position + length(rows)), "arrival": rows["time"]}
        for name, slicing in self._slicings.items():
            groups[name] = slicing.admit(keys).astype(np.intp)
            self._segments[name] = slicing.segments(find_names)
        return groups

    def segment(self, slicing: str, group: int) -> Segment:
        return self._segments[slicing].get(group, Segment(slicing, "?"))

    def silent(self, now: float, gap: float) -> list[tuple[str, int]]:
        """The slicing and the number of each group that no longer has traffic. The next row comes after a `gap`."""
        if gap > LONGEST_SILENCE:  # as between a backfill of old files and live traffic
            return [(name, group) for name, segments in self._segments.items() for group in segments]
        idle = {name: slicing.idle(now - SILENCE) for name, slicing in self._slicings.items()}
        return [(name, group) for name, groups in idle.items() for group in groups.tolist()]

    def drop_gone(self, now: float) -> list[tuple[str, int]]:
        """Frees the places of the segments that have been silent for long, and returns them."""
        idle = {name: slicing.drop_idle(now - LONGEST_SILENCE) for name, slicing in self._slicings.items()}
        return [(name, group) for name, groups in idle.items() for group in groups.tolist()]

    def save(self) -> None:
        for name, slicing in self._slicings.items():
            self._states[name] = GroupState(slicing.state(), slicing.names_in_use())


def _resized(slots: Slots, size: int) -> Slots:
    """With free slots added, after `max_segments` has been raised."""
    more = size - len(slots.seen)
    return Slots(
        hashes=np.pad(slots.hashes, (0, more)),
        field_hashes=np.pad(slots.field_hashes, [(0, more), (0, 0)]),
        since=np.pad(slots.since, (0, more)),
        seen=np.pad(slots.seen, (0, more), constant_values=np.nan),
        event=np.pad(slots.event, (0, more)),
    )

"""The first rows of a stream, and of each of its segments."""

from typing import Any

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, concat, length, ranks, take
from monitor.config.alerts import First
from monitor.store.pairs import corrected_outcomes
from monitor.windows.segments import ALL, Segment

# Past these numbers of rows, an even sample stands for them all. Wide rows meet the limit in bytes first.
OVERALL_ROWS, SEGMENTS_ROWS, MOST_BYTES = 100_000, 400_000, 48 << 20

_UNUSED = {"seq", "arrival", "prediction_time", "outcome_time", "variant"}
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NEVER = np.iinfo(np.int64).max


class Sample:
    """What it holds depends on the rows alone, not on their batching. Rows that it has seen before change nothing.

    A kept row has `group` (its place in `segments`), `position` among that group's rows, and `time`. `progress` has,
    by group: `seen` rows, those `taken` before it was `done`, the times of their `start` and `end`, and the last `seq`.
    """

    def __init__(self, first: First, clock: str, most_segments: int) -> None:
        self._first, self._clock, self.most_segments = first, clock, most_segments
        self.segments: list[Segment] = [ALL]
        self.progress = _no_progress(1)
        self._groups = {ALL: 0}
        self._parts: list[Rows] = []
        self._added = 0
        self._limits = [max(first.rows, OVERALL_ROWS)] * 2  # overall, and for a segment
        self._affordable = 0
        self.changed: set[int] = set()  # groups that are done, and whose rows have changed since this was cleared
        self.is_saved = False

    def add(self, rows: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        own = self._admit(named, rows)
        for grouping in groupings:
            progress, group = self.progress, own[grouping]
            new = np.flatnonzero((rows["seq"] > progress["seq"][group]) & (group >= 0))
            if len(new) < len(group):
                group = group[new]
            progress["seq"][group] = rows["seq"][new]
            counts = np.bincount(group, minlength=len(self.segments))
            progress["seen"] += counts
            if (wanted := (counts > 0) & ~progress["done"]).any():
                which = slice(None) if wanted[counts > 0].all() else wanted[group]
                self._take(rows, new[which], group[which])
        if self._added > OVERALL_ROWS // 2 + length(self._parts[0] if self._parts else {}) // 2:
            self.rows()

    def close(self) -> None:
        self._finish(self.progress["taken"] > 0)

    def correct(self, corrected: Rows) -> None:
        for part in self._parts if length(corrected) else ():
            if corrected["event"].min() <= part["event"].max(initial=0):
                outcomes = corrected_outcomes(part, corrected)
                if len(groups := part["group"][outcomes != part["outcome"]]):
                    part["outcome"], self.is_saved = outcomes, False
                    self.changed.update(np.unique(groups[self.progress["done"][groups]]).tolist())

    def rows(self) -> Rows:
        if self._added:
            self._parts = [concat(take(part, self._drawn(part["group"], part["position"])) for part in self._parts)]
            self._added = 0
        return self._parts[0] if self._parts else {}

    def state(self) -> list[Any]:
        """All but the rows, which change less often."""
        return [self.segments, self.progress, self._limits, self._affordable]

    def restore(self, state: list[Any], rows: Rows) -> None:
        segments, self.progress, self._limits, self._affordable = state
        self._name([Segment(*segment) for segment in segments])
        self._parts, self.is_saved = [rows] if rows else [], True
        self.changed = set(np.flatnonzero(self.progress["done"]).tolist())

    def _take(self, rows: Rows, which: Ints, group: Ints) -> None:
        first, progress, time = self._first, self.progress, rows[self._clock][which]
        position = progress["taken"][group] + (ranks(group) if group.any() else np.arange(len(group)))
        opening = np.flatnonzero(position == 0)
        progress["start"][group[opening]] = time[opening]
        past = position >= first.rows
        if first.seconds:
            past &= time >= progress["start"][group] + first.seconds
        end = np.full(len(self.segments), _NEVER)
        if past.any():
            np.minimum.at(end, group[past], position[past])
            inside = position < end[group]
            which, group, position, time = which[inside], group[inside], position[inside], time[inside]
        progress["taken"] += np.bincount(group, minlength=len(end))
        progress["end"][group] = time
        drawn = np.flatnonzero(self._drawn(group, position))
        kept = take({name: values for name, values in rows.items() if _is_used(name)}, which[drawn])
        self._parts.append(kept | take({"group": group, "position": position, "time": time}, drawn))
        self._added, self.is_saved = self._added + len(drawn) + 500, False
        self._finish((end < _NEVER) | ((progress["taken"] >= first.rows) & (not first.seconds)))

    def _finish(self, groups: Mask) -> None:
        self.changed.update(np.flatnonzero(groups & ~self.progress["done"]).tolist())
        self.progress["done"] |= groups

    def _drawn(self, group: Ints, position: Column) -> Mask:
        """Multiples of the golden ratio are evenly spread, and in step with no period. A smaller share nests."""
        limit = np.where(np.arange(len(self.segments)) == 0, *self._limits)
        share = limit / np.maximum(self.progress["taken"], limit)
        drawn: Mask = (position.astype(np.uint64) * _GOLDEN >> np.uint64(32)).astype(float) < (share * 2**32)[group]
        return drawn

    def _admit(self, named: dict[int, Segment], rows: Rows) -> Ints:
        """For each of the caller's groups, the own one or -1."""
        if not self._affordable:
            self._affordable = MOST_BYTES // _width(take(rows, slice(1)))
            self._limits[0] = min(self._limits[0], max(1000, self._affordable))
        if new := [segment for segment in dict.fromkeys(named.values()) if segment not in self._groups]:
            if len(self.segments) + len(new) > self.most_segments:
                self._forget_absent(set(named.values()))
            self._name(self.segments + new)
            self.progress = concat([self.progress, _no_progress(len(new))])
            share = min(SEGMENTS_ROWS, self._affordable) >> (len(self.segments) - 2).bit_length()
            if (limit := max(100, share)) < self._limits[1]:
                self._limits[1], self._added, self.is_saved = limit, self._added + bool(self._parts), False
                self.changed.update(np.flatnonzero(self.progress["done"]).tolist())
        own = np.full(self.most_segments, -1, np.int32)
        own[list(named)] = [self._groups[segment] for segment in named.values()]
        return own

    def _forget_absent(self, present: set[Segment]) -> None:
        """A segment keeps its baseline through a silence, until newer ones need the room."""
        stays = np.array([segment in present for segment in self.segments])
        if rows := self.rows():
            rows = take(rows, stays[rows["group"]])
            self._parts = [rows | {"group": (np.cumsum(stays, dtype=np.int32) - 1)[rows["group"]]}]
        self.changed, self.is_saved = set(range(len(stays))), False
        self.progress = take(self.progress, stays)
        self._name([segment for segment in self.segments if segment in present])

    def _name(self, segments: list[Segment]) -> None:
        self.segments, self._groups = segments, {segment: group for group, segment in enumerate(segments)}


def _no_progress(size: int) -> Rows:
    kinds = {"seen": np.int64, "taken": np.int64, "seq": np.int64, "start": float, "end": float, "done": bool}
    return {name: np.zeros(size, kind) for name, kind in kinds.items()}


def _is_used(name: str) -> bool:
    return name not in _UNUSED and not name.startswith(("segment:", "slot:"))


def _width(row: Rows) -> int:
    kept = [values for name, values in row.items() if _is_used(name)]
    return 20 + sum(len(values[0] or b"") + 40 if values.dtype == object else values.nbytes for values in kept)

"""The first rows of a stream, and of each of its segments."""

from typing import Any

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, concat, length, ranks, select, take
from monitor.config.alerts import First
from monitor.roles import Role
from monitor.store.pairs import corrected_outcomes
from monitor.windows.segments import ALL, Segment

# Past these numbers of rows, an even sample stands for them all. Wide rows meet the limit in bytes first.
OVERALL_ROWS, SEGMENTS_ROWS, MOST_BYTES = 100_000, 400_000, 48 << 20

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NEVER = np.iinfo(np.int64).max


class Sample:
    """What it holds depends on the rows alone, not on their batching. Rows that it has seen before change nothing.

    A kept row has `group` (its place in `segments`) and `time`. `progress` has,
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
        own, draw = self._admit(named, rows), _draw(rows["event"])
        for grouping in groupings:
            progress, group, new = self.progress, own[grouping], np.arange(len(grouping))
            if rows["seq"][0] <= progress["seq"].max() or group.min() < 0:
                new = np.flatnonzero((rows["seq"] > progress["seq"][group]) & (group >= 0))
                group = group[new]
            counts = np.bincount(group, minlength=len(self.segments))
            progress["seen"] += counts
            if (wanted := (counts > 0) & ~progress["done"]).any():
                which = slice(None) if wanted[counts > 0].all() else wanted[group]
                self._take(rows, new[which], group[which], np.where(wanted, counts, 0), draw)
        present = own[own >= 0]
        self.progress["seq"][present] = np.maximum(self.progress["seq"][present], rows["seq"][-1])
        if self._added > OVERALL_ROWS + length(self._parts[0] if self._parts else {}) // 2:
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
            cutoffs = self._cutoffs()
            self._parts = [concat(take(one, _draw(one["event"]) < cutoffs[one["group"]]) for one in self._parts)]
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

    def _take(self, rows: Rows, which: Ints, group: Ints, counts: Ints, draw: Column) -> None:
        first, progress = self._first, self.progress
        everything = slice(None) if len(which) == len(draw) else which
        time, draw, ends = rows[self._clock][everything], draw[everything], np.full(len(counts), _NEVER)
        taken, start = progress["taken"][counts > 0], progress["start"][counts > 0]
        # Only a batch in which a group begins or ends needs each row's position.
        if not taken.all() or time.max() >= start.min() + first.seconds or not first.seconds:
            position = progress["taken"][group] + ranks(group)
            progress["start"][group[position == 0]] = time[position == 0]
            past = position >= first.rows
            if first.seconds:
                past &= time >= progress["start"][group] + first.seconds
            np.minimum.at(ends, group[past], position[past])
            inside = position < ends[group]
            which, group, time, draw = which[inside], group[inside], time[inside], draw[inside]
            counts = np.bincount(group, minlength=len(counts))
        progress["taken"] += counts
        progress["end"][group] = time
        drawn = np.flatnonzero(draw < self._cutoffs()[group])
        kept = take(_kept_columns(rows), which[drawn])
        self._parts.append(kept | {"group": group[drawn].astype(np.int32), "time": time[drawn]})
        self._added, self.is_saved = self._added + len(drawn) + 500, False
        self._finish((ends < _NEVER) | ((progress["taken"] >= first.rows) & (not first.seconds)))

    def _finish(self, groups: Mask) -> None:
        self.changed.update(np.flatnonzero(groups & ~self.progress["done"]).tolist())
        self.progress["done"] |= groups

    def _cutoffs(self) -> Ints:
        """By group, the draw below which a row is kept. It only falls, so no dropped row is ever wanted back."""
        limit = np.where(np.arange(len(self.segments)) == 0, *self._limits)
        return (limit / np.maximum(self.progress["taken"], limit) * 2**32).astype(np.int64)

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
            # Unlike a number of pairs, a span of time does not promise how many are kept.
            share = min(share, max(First().rows, share // 4)) if self._first.seconds else share
            if (limit := max(100, share)) < self._limits[1]:
                self._limits[1], self._added, self.is_saved = limit, self._added + bool(self._parts), False
                self.changed.update(np.flatnonzero(self.progress["done"]).tolist())
        own = np.full(self.most_segments, -1)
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


def _draw(events: Ints) -> Ints:
    """From 0 to 2³². Multiples of the golden ratio are evenly spread, and in step with no period."""
    return (events.astype(np.uint64) * _GOLDEN >> np.uint64(32)).view(np.int64)


def _no_progress(size: int) -> Rows:
    kinds = {"seen": np.int64, "taken": np.int64, "seq": np.int64, "start": float, "end": float, "done": bool}
    return {name: np.zeros(size, kind) for name, kind in kinds.items()}


def _kept_columns(rows: Rows) -> Rows:
    return select(rows, Role.PREDICTION | Role.OUTCOME, "event")


def _width(row: Rows) -> int:
    kept = _kept_columns(row).values()
    return 20 + sum(len(values[0] or b"") + 40 if values.dtype == object else values.nbytes for values in kept)

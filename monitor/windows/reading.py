"""The summaries of every window at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from monitor.columns import Rows, concat, length, take
from monitor.windows.parts import Parts
from monitor.windows.segments import ALL, Segment
from monitor.windows.summaries import Summary, Table, Tables


@dataclass(frozen=True)
class Reading:
    segments: list[Segment]  # by group; the first is `ALL`
    windows: dict[str, Tables]  # by label
    parts: dict[str, Parts] = field(default_factory=dict)  # by `LABEL/WAY`: ways to cut up a window
    baseline: "Reading | None" = None
    predictions: "Reading | None" = None  # the same windows over predictions, with or without an outcome
    changes: list[dict[str, Any]] = field(default_factory=list)  # from each stream's change detector
    shared: bool = False  # every stream has the same, so pooling takes one
    memo: dict[object, Any] = field(default_factory=dict, compare=False)  # what has been worked out from it

    def table(self, window: str, summary: Summary) -> Table:
        return Table(self.windows.get(window, {}).get(summary.name, {}), len(self.segments))

    @cached_property
    def groups(self) -> dict[Segment, int]:
        return {segment: group for group, segment in enumerate(self.segments)}

    def to_plain(self) -> list[Any]:
        parts = {way: dict(tables) for way, tables in self.parts.items()}
        inner = [reading and reading.to_plain() for reading in (self.baseline, self.predictions)]
        return [self.segments, self.windows, parts, *inner, self.changes, self.shared]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "Reading":
        segments, windows, parts, *inner, changes, shared = plain
        baseline, predictions = (reading and cls.from_plain(reading) for reading in inner)
        return cls([Segment(*segment) for segment in segments], windows, parts, baseline, predictions, changes, shared)


def regroup(tables: Mapping[str, Rows], numbers: dict[int, int]) -> Tables:
    """The same tables under new group numbers; a group without one is left out."""
    tables = {name: table for name, table in tables.items() if table}
    size = max([*numbers, *(int(table["group"].max(initial=0)) for table in tables.values())]) + 1
    new = np.full(size, -1)
    new[list(numbers)] = list(numbers.values())
    renumbered = {name: table | {"group": new[table["group"]]} for name, table in tables.items()}
    return {name: take(table, table["group"] >= 0) for name, table in renumbered.items()}


def merge_readings(summaries: Sequence[Summary], readings: Sequence[Reading]) -> Reading:
    """Pools the readings of streams that share no pair. Segments meet by name."""
    if readings and (readings[0].shared or len(readings) == 1) and _is_distinct(readings[0]):
        return readings[0]
    segments = list(dict.fromkeys([ALL, *(segment for reading in readings for segment in reading.segments)]))
    group = {segment: number for number, segment in enumerate(segments)}
    windows: dict[str, list[Tables]] = {}
    parts: dict[str, list[Tables]] = {}
    for reading in readings:
        numbers = {number: group[segment] for number, segment in enumerate(reading.segments)}
        for gathered, own in (windows, reading.windows), (parts, reading.parts):
            for label, tables in own.items():
                gathered.setdefault(label, []).append(regroup(tables, numbers))

    def inner(found: list[Reading | None]) -> Reading | None:
        return merge_readings(summaries, present) if (present := list(filter(None, found))) else None

    return Reading(
        segments,
        {label: _pooled(tables, summaries) for label, tables in windows.items()},
        {way: _pooled(tables, ()) for way, tables in parts.items()},
        inner([reading.baseline for reading in readings]),
        inner([reading.predictions for reading in readings]),
        [change for reading in readings for change in reading.changes],
    )


def _is_distinct(reading: Reading) -> bool:
    return len(reading.groups) == len(reading.segments)


def _pooled(parts: list[Tables], summaries: Sequence[Summary]) -> Tables:
    """A table of none of these summaries is only ever summed by group, which needs no merge."""
    names = {name: None for part in parts for name in part}
    tables = {name: whole for name in names if length(whole := concat(part.get(name, {}) for part in parts))}
    for summary in summaries:
        if table := tables.get(summary.name):
            group = table.pop("group")
            tables[summary.name] = summary.merge(table, group)
    return tables

"""The summaries of every window at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.columns import take
from monitor.windows.segments import ALL, Segment
from monitor.windows.summaries import Summary, Table, Tables, merge_tables


@dataclass(frozen=True)
class Reading:
    segments: list[Segment]  # by group; the first is `ALL`
    windows: dict[str, Tables]  # by label

    def table(self, window: str, summary: Summary) -> Table:
        return Table(self.windows[window].get(summary.name, {}), len(self.segments))

    def to_plain(self) -> list[Any]:
        return [self.segments, self.windows]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "Reading":
        return cls([Segment(*segment) for segment in plain[0]], plain[1])


def regroup(tables: Tables, numbers: dict[int, int]) -> Tables:
    """The same tables under new group numbers; a group without one is left out."""
    size = max([*numbers, *(int(table["group"].max(initial=0)) for table in tables.values())]) + 1
    new = np.full(size, -1)
    new[list(numbers)] = list(numbers.values())
    renumbered = {name: table | {"group": new[table["group"]]} for name, table in tables.items()}
    return {name: take(table, table["group"] >= 0) for name, table in renumbered.items()}


def merge_readings(summaries: Sequence[Summary], readings: Sequence[Reading]) -> Reading:
    """Pools the readings of streams that share no pair. Segments meet by name."""
    if len(readings) == 1:
        return readings[0]
    segments = list(dict.fromkeys([ALL, *(segment for reading in readings for segment in reading.segments)]))
    group = {segment: number for number, segment in enumerate(segments)}
    parts: dict[str, list[Tables]] = {}
    for reading in readings:
        numbers = {number: group[segment] for number, segment in enumerate(reading.segments)}
        for label, tables in reading.windows.items():
            parts.setdefault(label, []).append(regroup(tables, numbers))
    return Reading(segments, {label: merge_tables(summaries, tables) for label, tables in parts.items()})

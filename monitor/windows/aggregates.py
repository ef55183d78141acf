"""The accumulators of every window at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Ints, Rows, concat, length, take
from monitor.windows.accumulators import Accumulator, Table, Tables
from monitor.windows.parts import Parts
from monitor.windows.segments import ALL, Segment


class Revisions(NamedTuple):
    """Lets what was worked out from earlier aggregates of the same windows serve again."""

    by_window: dict[str, Ints]  # by group: a number that is the same only while its rows are
    memo: dict[object, Any]  # shared by all those aggregates


@dataclass(frozen=True)
class Aggregates:
    segments: list[Segment]  # by group; the first is `ALL`
    windows: Mapping[str, Mapping[str, Rows]]  # by label: its tables
    parts: dict[str, Parts] = field(default_factory=dict)  # by `LABEL/WAY`: ways to cut up a window
    baseline: "Aggregates | None" = None
    predictions: "Aggregates | None" = None  # the same windows over predictions, with or without an outcome
    changes: list[dict[str, Any]] = field(default_factory=list)  # from each stream's change detector
    shared: bool = False  # every stream has the same, so pooling takes one
    memo: dict[object, Any] = field(default_factory=dict, compare=False)  # what has been worked out from it
    revisions: Revisions | None = field(default=None, compare=False)

    def table(self, window: str, accumulator: Accumulator) -> Table:
        return Table(self.windows.get(window, {}).get(accumulator.name, {}), len(self.segments))

    @cached_property
    def groups(self) -> dict[Segment, int]:
        return {segment: group for group, segment in enumerate(self.segments)}


def regroup(tables: Mapping[str, Rows], numbers: dict[int, int]) -> Tables:
    """The same tables under new group numbers; a group without one is left out."""
    tables = {name: table for name, table in tables.items() if table}
    size = max([*numbers, *(int(table["group"].max(initial=0)) for table in tables.values())]) + 1
    new = np.full(size, -1, np.int32)
    new[list(numbers)] = list(numbers.values())
    renumbered = {name: table | {"group": new[table["group"]]} for name, table in tables.items()}
    return {name: take(table, table["group"] >= 0) for name, table in renumbered.items()}


def merge_aggregates(accumulators: Sequence[Accumulator], by_stream: Sequence[Aggregates]) -> Aggregates:
    """Pools the aggregates of streams that share no pair. Segments meet by name."""
    if by_stream and (by_stream[0].shared or len(by_stream) == 1) and _is_distinct(by_stream[0]):
        return by_stream[0]
    segments = list(dict.fromkeys([ALL, *(segment for aggregates in by_stream for segment in aggregates.segments)]))
    group = {segment: number for number, segment in enumerate(segments)}
    windows: dict[str, list[Tables]] = {}
    parts: dict[str, list[Tables]] = {}
    for aggregates in by_stream:
        numbers = {number: group[segment] for number, segment in enumerate(aggregates.segments)}
        for gathered, own in (windows, aggregates.windows), (parts, aggregates.parts):
            for label, tables in own.items():
                gathered.setdefault(label, []).append(regroup(tables, numbers))

    def inner(found: list[Aggregates | None]) -> Aggregates | None:
        present = list(filter(None, found))
        return merge_aggregates(accumulators, present) if present else None

    return Aggregates(
        segments,
        {label: _pooled(tables, accumulators) for label, tables in windows.items()},
        {way: _pooled(tables, ()) for way, tables in parts.items()},
        inner([aggregates.baseline for aggregates in by_stream]),
        inner([aggregates.predictions for aggregates in by_stream]),
        [change for aggregates in by_stream for change in aggregates.changes],
    )


def _is_distinct(aggregates: Aggregates) -> bool:
    return len(aggregates.groups) == len(aggregates.segments)


def _pooled(parts: list[Tables], accumulators: Sequence[Accumulator]) -> Tables:
    """A table of none of these accumulators is only ever summed by group, which needs no merge."""
    names = {name: None for part in parts for name in part}
    joined = {name: concat(part.get(name, {}) for part in parts) for name in names}
    tables = {name: table for name, table in joined.items() if length(table)}
    for accumulator in accumulators:
        table = tables.get(accumulator.name)
        if table:
            group = table.pop("group")
            tables[accumulator.name] = accumulator.merge(table, group)
    return tables

"""The window `all`: every pair, with its last outcome."""

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from monitor.columns import Rows, length
from monitor.windows.accumulators import Tables, accumulate, merge_tables
from monitor.windows.aggregates import Aggregates, regroup
from monitor.windows.layout import Layout
from monitor.windows.segments import ALL, Slicing

WHOLE = "all"
EXACT_ROWS = 1_000_000  # of a summary's table; past this it is thinned, as a time window's is


def read_whole(layout: Layout, pairs: Iterable[Rows], segment_names: Callable[[Rows], dict[int, str]]) -> Aggregates:
    slicings: list[Slicing] = []
    for fields in layout.slicings:
        slicings.append(Slicing(fields, layout.max_segments, 1 + sum(one.size for one in slicings)))
    named = {0: ALL}
    parts: list[Tables] = []
    exact = True
    for rows in filter(length, pairs):
        groups = [one.admit(rows).astype(np.int64) + one.base for one in slicings]
        names = cache(partial(segment_names, rows))
        for slicing in slicings:
            named |= slicing.segments(lambda _, names=names: names())  # type: ignore[misc]
        part = accumulate(layout.accumulators, rows, [np.zeros(length(rows), np.int64), *groups])
        parts.append(part if exact else _compacted(layout, part))
        if sum(max(map(length, part.values()), default=0) for part in parts) > EXACT_ROWS * 1.25:
            parts = [merge_tables(layout.accumulators, parts)]
            if max(map(length, parts[0].values())) > EXACT_ROWS:
                parts, exact = [_compacted(layout, parts[0])], False
    numbers = {group: number for number, group in enumerate(sorted(named))}
    return Aggregates(
        [named[group] for group in numbers], {WHOLE: regroup(merge_tables(layout.accumulators, parts), numbers)}
    )


def _compacted(layout: Layout, tables: Tables) -> Tables:
    return {one.name: one.compact(tables[one.name]) for one in layout.accumulators if one.name in tables}

"""The window `all`: every pair, with its last outcome."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from monitor.columns import Ints, Rows, length
from monitor.windows.accumulators import Tables, accumulate, merge_tables
from monitor.windows.accumulators.base import compact_tables
from monitor.windows.aggregates import Aggregates, regroup
from monitor.windows.layout import Layout
from monitor.windows.segments import ALL, Segment
from monitor.windows.windows import Windows

WHOLE = "all"
EXACT_ROWS = 1_000_000  # of an accumulator's table; past this it is compacted, as a time window's is
_SLACK = 1.25  # tables are merged only once they are this much over, so that one near the limit is not merged each time


def read_whole(layout: Layout, pairs: Iterable[Rows], segment_names: Callable[[Rows], dict[int, str]]) -> Aggregates:
    whole = _Whole(layout)
    names: Callable[[], dict[int, str]] = dict
    # With no window of its own, this only assigns the rows to their segments, and shows them to its watcher.
    windows = Windows(replace(layout, windows=()), lambda *_: (), lambda _: names(), whole.add)
    for rows in pairs:
        names = cache(partial(segment_names, rows))
        windows.add(rows, now=0.0)
    return whole.read()


class _Whole:
    """Accumulates rows without end. It is exact until a table outgrows `EXACT_ROWS`."""

    def __init__(self, layout: Layout) -> None:
        self._accumulators = layout.accumulators
        self._segments = {0: ALL}  # by group
        self._parts: list[Tables] = []
        self._is_exact = True

    def add(self, rows: Rows, groupings: list[Ints], segments: dict[int, Segment]) -> None:
        self._segments = segments
        part = accumulate(self._accumulators, rows, groupings)
        self._parts.append(part if self._is_exact else compact_tables(self._accumulators, part))
        if sum(map(_longest, self._parts)) > EXACT_ROWS * _SLACK:
            merged = merge_tables(self._accumulators, self._parts)
            if _longest(merged) > EXACT_ROWS:
                merged = compact_tables(self._accumulators, merged)
                self._is_exact = False
            self._parts = [merged]

    def read(self) -> Aggregates:
        numbers = {group: number for number, group in enumerate(self._segments)}
        tables = regroup(merge_tables(self._accumulators, self._parts), numbers)
        return Aggregates(list(self._segments.values()), {WHOLE: tables})


def _longest(tables: Tables) -> int:
    return max(map(length, tables.values()), default=0)

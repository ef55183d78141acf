"""A window's accumulators in parts. How a metric varies between them gives its sampling error, whatever the metric."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from monitor.columns import Ints, Rows, concat, length, ranks, size_in_bytes
from monitor.windows.accumulators import Accumulator, Tables, accumulate
from monitor.windows.panes import Pane

# Batch means need 10 to 30 batches: fewer give a noisy error, and more are too short for correlation.
BLOCKS = 20
MOST_PARTS = 128  # up to this many rows are a part each, since blocks of a few rows would only waste information

# Tables by their accumulator's name, with the further column `part`. They need not be merged.
Parts = Mapping[str, Rows]

# Gives the rows of one grouping in order, a chunk at a time, each with its group. It reads only what is frozen.
Grouped = Callable[[], Iterable[tuple[Rows, Ints]]]

_KEPT_ROWS = 20_000  # a larger table is not held for as long as its report
_KEPT_BYTES = 1 << 20  # fewer rows are picked out once for all accumulators
_KEPT_GROUPINGS = 16  # whose picked rows are held, over all models

_picked: "WeakKeyDictionary[_Blocks, tuple[Rows, Ints]]" = WeakKeyDictionary()


class OnDemand(Parts):
    """Most reports need no error bars, so each table waits until it is asked for. `make` reads only what is frozen."""

    def __init__(self, accumulators: Sequence[Accumulator], make: Callable[[Accumulator], Rows]) -> None:
        self._accumulators = {one.name: one for one in accumulators}
        self._make = make
        self._made: Tables = {}
        self.memo: dict[object, Any] = {}  # what has been worked out from it

    def __getitem__(self, name: str) -> Rows:
        table = self._made.get(name)
        if table is not None:
            return table
        table = self._make(self._accumulators[name])
        if length(table) <= _KEPT_ROWS:
            self._made[name] = table
        return table

    def __iter__(self) -> Iterator[str]:
        return iter(self._accumulators)

    def __len__(self) -> int:
        return len(self._accumulators)

    def drop_tables(self) -> None:
        self._made = {}


def in_parts(accumulator: Accumulator, rows: Rows, group: Ints, part: Ints) -> Rows:
    count = int(part.max(initial=0)) + 1
    table = accumulate([accumulator], rows, [group.astype(np.int64) * count + part]).get(accumulator.name)
    return _by_part(table, count) if table else {}


def _by_part(table: Rows, count: int) -> Rows:
    """Takes apart group numbers in which each group has room for `count` parts."""
    return table | {"group": table["group"] // count, "part": table["group"] % count}


def in_blocks(accumulators: Sequence[Accumulator], groupings: Sequence[Grouped]) -> Parts:
    """Each group's rows in consecutive blocks of equal size, so that errors which are correlated in time show."""
    each = [_Blocks(grouped) for grouped in groupings]
    return OnDemand(accumulators, lambda one: concat(blocks.table(one) for blocks in each))


class _Blocks:
    def __init__(self, grouped: Grouped) -> None:
        self._grouped = grouped

    def table(self, accumulator: Accumulator) -> Rows:
        blocks = self._blocks
        chunks = zip(self._chunks(), blocks, strict=True)
        tables = [in_parts(accumulator, rows, group, block) for (rows, group), block in chunks]
        whole = concat(tables)
        if len(tables) < 2 or not whole:
            return whole
        cells = whole.pop("group").astype(np.int64) * MOST_PARTS + whole.pop("part")
        return _by_part(accumulator.merge(whole, cells), MOST_PARTS)

    def _chunks(self) -> Iterator[tuple[Rows, Ints]]:
        kept = _picked.get(self)
        if kept:
            yield kept
            return
        small = None
        for position, chunk in enumerate(self._grouped()):
            small = chunk if not position and size_in_bytes(chunk[0]) <= _KEPT_BYTES else None
            yield chunk
        if small:
            if len(_picked) >= _KEPT_GROUPINGS:
                _picked.clear()
            _picked[self] = small

    @cached_property
    def _blocks(self) -> list[Ints]:
        """For each chunk, the block of each row."""
        sizes = np.zeros(0, np.int64)
        found = []
        for _, group in self._chunks():
            counts = np.bincount(group, minlength=len(sizes))
            sizes = np.append(sizes, np.zeros(len(counts) - len(sizes), np.int64))
            found.append((group.astype(np.int32), (sizes[group] + ranks(group)).astype(np.int32)))
            sizes += counts
        if sizes.sum() <= MOST_PARTS:
            return [rank for _, rank in found]
        return [(rank * BLOCKS // sizes[group]).astype(np.uint8) for group, rank in found]


class Growing(OnDemand):
    """Parts of which only the last changes from one report to the next. Each piece numbers its own parts from 0."""

    def __init__(self, accumulators: Sequence[Accumulator], settled: OnDemand, last: OnDemand, count: int) -> None:
        def both(accumulator: Accumulator) -> Rows:
            table = last[accumulator.name]
            return concat([settled[accumulator.name], table and table | {"part": table["part"] + count - 1}])

        super().__init__(accumulators, both)
        self.pieces = settled, last


class PaneBlocks:
    """Gathers a time window's panes into consecutive blocks. Without `segments`, it has only the group of all pairs."""

    def __init__(self, accumulators: Sequence[Accumulator], segments: bool) -> None:
        self._accumulators = accumulators
        self._segments = segments
        self._settled_panes: list[tuple[Pane, int]] = []  # each with its block
        self._settled = self._stacked([])

    def read(self, panes: list[Pane]) -> Parts:
        count = min(BLOCKS, len(panes))
        in_block = [(pane, position * count // len(panes)) for position, pane in enumerate(panes)]
        settled = [(pane, block) for pane, block in in_block if block < count - 1]
        if settled != self._settled_panes:
            self._settled_panes = settled
            self._settled = self._stacked(settled)
        last = self._stacked([(pane, 0) for pane in panes[len(settled) :]])
        return Growing(self._accumulators, self._settled, last, count) if settled else last

    def _stacked(self, in_block: list[tuple[Pane, int]]) -> OnDemand:
        return OnDemand(self._accumulators, partial(_stacked, in_block, self._segments))


def _stacked(in_block: list[tuple[Pane, int]], segments: bool, accumulator: Accumulator) -> Rows:
    """One pane's table after another, with its block as `part`."""
    tables = [pane.table(accumulator.name, segments) for pane, _ in in_block]
    whole = concat(tables)
    if not whole:
        return {}
    return whole | {"part": np.repeat([block for _, block in in_block], list(map(length, tables)))}

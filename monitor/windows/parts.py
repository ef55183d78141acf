"""A window's accumulators in parts. How a metric varies between them gives its sampling error, whatever the metric."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from monitor.columns import Ints, Rows, concat, length, ranks, take
from monitor.windows.accumulators import Accumulator, Tables, accumulate

# Batch means need 10 to 30 batches: fewer give a noisy error, and more are too short for correlation.
BLOCKS = 20
FEW_ROWS = 128  # up to here each row is a part of its own, since blocks of a few rows would only waste information

# Tables by their accumulator's name, with the further column `part`. They need not be merged.
Parts = Mapping[str, Rows]

Grouped = list[tuple[Rows, Ints]]  # rows in order, each with its group; no group occurs in two entries


class OnDemand(Parts):
    """Most reports need no error bars, so each table waits until it is asked for. `make` reads only what is frozen."""

    def __init__(self, accumulators: Sequence[Accumulator], make: Callable[[Accumulator], Rows]) -> None:
        self._accumulators = {one.name: one for one in accumulators}
        self._make = make
        self._made: Tables = {}

    def __getitem__(self, name: str) -> Rows:
        if name not in self._made:
            self._made[name] = self._make(self._accumulators[name])
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._accumulators)

    def __len__(self) -> int:
        return len(self._accumulators)


def in_parts(accumulator: Accumulator, rows: Rows, group: Ints, part: Ints) -> Rows:
    count = int(part.max(initial=0)) + 1
    table = accumulate([accumulator], rows, [group.astype(np.int64) * count + part]).get(accumulator.name)
    if not table:
        return {}
    return table | {"group": table["group"] // count, "part": table["group"] % count}


def in_blocks(accumulators: Sequence[Accumulator], grouped: Grouped) -> Parts:
    """Each group's rows in consecutive blocks of equal size, so that errors which are correlated in time show."""

    def blocks(group: Ints) -> Ints:
        if len(group) <= FEW_ROWS:
            return ranks(group)
        found: Ints = ranks(group) * BLOCKS // np.bincount(group)[group]
        return found

    return OnDemand(accumulators, lambda one: concat(in_parts(one, rows, by, blocks(by)) for rows, by in grouped))


def in_spans(accumulators: Sequence[Accumulator], panes: list[Tables], segments: bool) -> Parts:
    """A time window's panes, gathered into consecutive blocks."""

    def make(accumulator: Accumulator) -> Rows:
        tables = [pane.get(accumulator.name, {}) for pane in panes]
        if not segments:
            tables = [take(table, table["group"] == 0) if table else table for table in tables]
        part = np.arange(len(panes)) * min(BLOCKS, len(panes)) // max(len(panes), 1)
        whole = concat(tables)
        return whole | {"part": np.repeat(part, list(map(length, tables)))} if whole else {}

    return OnDemand(accumulators, make)

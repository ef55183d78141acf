"""An accumulator that sees only some of the rows."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, take
from monitor.windows.accumulators.base import Accumulator


class Filtered(Accumulator):
    """`is_seen` picks rows by one column; rows without that column are all seen."""

    def __init__(self, inner: Accumulator, column: str, is_seen: Callable[[Column], Mask]) -> None:
        self.name = inner.name
        self._inner = inner
        self._column = column
        self._is_seen = is_seen

    def add(self, pairs: Rows) -> Rows:
        if self._column not in pairs:
            return self._inner.add(pairs)
        seen = np.flatnonzero(self._is_seen(pairs[self._column]))
        terms = self._inner.add(take(pairs, seen))
        return terms | {"pair": seen[terms["pair"]] if "pair" in terms else seen}

    def merge(self, table: Rows, group: Ints) -> Rows:
        return self._inner.merge(table, group)

    def compact(self, table: Rows) -> Rows:
        return self._inner.compact(table)

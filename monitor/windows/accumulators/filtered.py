"""An accumulator that sees only some of the rows."""

from collections.abc import Callable

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, take
from monitor.windows.accumulators.base import Accumulator


class Filtered(Accumulator):
    """`is_seen` picks rows by one column; rows without that column are all seen. `inner` gives a row for each."""

    def __init__(self, inner: Accumulator, column: str, is_seen: Callable[[Column], Mask]) -> None:
        self.name = inner.name
        self._inner = inner
        self._column = column
        self._is_seen = is_seen

    def add(self, pairs: Rows) -> Rows:
        if self._column not in pairs:
            return self._inner.add(pairs)
        seen = np.flatnonzero(self._is_seen(pairs[self._column]))
        return self._inner.add(take(pairs, seen)) | {"pair": seen}

    def merge(self, table: Rows, group: Ints) -> Rows:
        return self._inner.merge(table, group)

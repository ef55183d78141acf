"""A count window: its tables, worked out from the recent rows for the groups that have changed."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from monitor.columns import Ints, Mask, Rows, length
from monitor.store.blocks import chunks
from monitor.windows.accumulators import Accumulator, Tables, accumulate
from monitor.windows.by_group import batches, merged, of_groups, splice
from monitor.windows.recent import Recent, Share

# From this size on, a window takes the tables that pages keep of their rows, rather than reduce all rows again.
LARGE = 50_000

# By the column of a grouping's slots: the number that turns a slot into a group.
Bases = dict[str, int]


class Counted:
    def __init__(self, size: int, accumulators: Sequence[Accumulator], groups: int) -> None:
        self._size = size
        self._accumulators = accumulators
        self._tables: Tables = {}
        self._worth_keeping: dict[tuple[str, str], bool] = {}
        self.changed = np.ones(groups, bool)  # since the last `read`

    def read(self, recent: Recent, bases: Bases) -> tuple[Tables, Mask]:
        """The tables, and the groups that have changed since the last call."""
        changed = self.changed
        if changed.any():
            new = [tables for column, base in bases.items() for tables in self._renew(recent, column, base)]
            for name in dict.fromkeys(one.name for one in self._accumulators):
                table = splice(self._tables.get(name, {}), changed, [tables.pop(name) for tables in new])
                self._tables = self._tables | {name: table}
        self.changed = np.zeros(len(changed), bool)
        return {name: table for name, table in self._tables.items() if table}, changed

    def _renew(self, recent: Recent, column: str, base: int) -> Iterator[Tables]:
        """The tables of one grouping's changed groups, a batch of them at a time."""
        shares = recent.last(self._size, column)
        if not shares:
            return
        sizes = np.sum([share.inside for share in shares], axis=0)
        is_changed = self.changed.take(base + np.arange(len(sizes)), mode="clip")
        for slots in batches(sizes * is_changed):
            yield {name: _shifted(table, base) for name, table in self._reduce(shares, slots).items()}

    def _reduce(self, shares: list[Share], slots: Mask) -> Tables:
        """Each accumulator's table by slot."""
        kept = [one for one in self._accumulators if self._size >= LARGE and self._is_worth_keeping(one, shares)]
        parts = _accumulate([one for one in self._accumulators if one not in kept], shares, lambda _: slots)
        parts += _accumulate(kept, shares, lambda share: slots & ~share.whole)
        for share in shares if kept else ():
            whole = slots & share.whole
            parts.append({one.name: of_groups(share.page.table(one, share.column), whole) for one in kept})
        return {one.name: merged(one, [part.get(one.name, {}) for part in parts]) for one in self._accumulators}

    def _is_worth_keeping(self, accumulator: Accumulator, shares: list[Share]) -> bool:
        """Whether a full page's table is much smaller than its rows. A table of scores is not."""
        key = accumulator.name, shares[0].column
        if key not in self._worth_keeping and len(shares) > 2:
            page = max((share.page for share in shares), key=lambda one: one.size)
            self._worth_keeping[key] = 32 * length(page.reduce(accumulator, shares[0].column)) < page.size
        return self._worth_keeping.get(key, False)


def rows_by_group(shares: list[Share], base: int) -> Iterator[tuple[Rows, Ints]]:
    """All the rows of one grouping in order, a chunk at a time, with their groups."""
    for rows in chunks(share.rows(share.inside > 0) for share in shares):
        yield rows, rows.pop("group").astype(np.int64) + base


def _accumulate(accumulators: list[Accumulator], shares: list[Share], slots: Callable[[Share], Mask]) -> list[Tables]:
    """The tables of some slots of each share, a chunk of rows at a time."""
    picked = (share.rows(slots(share)) for share in shares) if accumulators else ()
    return [accumulate(accumulators, rows, [rows["group"].astype(np.int64)]) for rows in chunks(filter(length, picked))]


def _shifted(table: Rows, base: int) -> Rows:
    return table | {"group": table["group"] + base} if table else {}

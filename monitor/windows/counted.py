"""A count window: its tables, worked out from the recent rows for the groups that have changed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from monitor.columns import Ints, Mask, Rows, length
from monitor.frozen import Frozen
from monitor.store.blocks import chunks
from monitor.windows.accumulators import Accumulator, Tables, accumulate
from monitor.windows.by_group import in_batches, merged, splice
from monitor.windows.recent import Recent, Share

# By the column of a grouping's slots: the number that turns a slot into a group.
Bases = dict[str, int]

# Tables by slot, and the slots that count.
_SlotTables = tuple[Mapping[str, Frozen], Mask]


class Counted:
    def __init__(self, size: int, accumulators: Sequence[Accumulator], groups: int) -> None:
        self._size = size
        self._accumulators = accumulators
        self._tables: Tables = {}
        self.changed = np.ones(groups, bool)  # since the last `read`

    def read(self, recent: Recent, bases: Bases) -> tuple[Tables, Mask]:
        """The tables, and the groups that have changed since the last call."""
        changed = self.changed
        if changed.any():
            by_base = {base: self._pieces(recent, column, base) for column, base in bases.items()}
            for name, accumulator in {one.name: one for one in self._accumulators}.items():
                new = [table for base, pieces in by_base.items() for table in _merged(accumulator, pieces, base)]
                self._tables = self._tables | {name: splice(self._tables.get(name, {}), changed, new)}
        self.changed = np.zeros(len(changed), bool)
        return {name: table for name, table in self._tables.items() if table}, changed

    def _pieces(self, recent: Recent, column: str, base: int) -> list[_SlotTables]:
        """What the window holds of one grouping's changed groups.

        A page's own tables serve for the slots that lie wholly inside. The newest page is about to be replaced, so its
        tables are not worth keeping.
        """
        shares = recent.last(self._size, column)
        if not shares:
            return []
        changed = self.changed.take(base + np.arange(len(shares[0].inside)), mode="clip")
        pieces: list[_SlotTables] = []
        rest = []
        for share in shares:
            whole = changed & share.whole & (share is not shares[-1])
            if whole.any():
                pieces.append((share.page.tables(self._accumulators, column), whole))
            rest.append((share, changed & ~whole))
        for rows in chunks(filter(length, (share.rows(slots) for share, slots in rest))):
            tables = accumulate(self._accumulators, rows, [rows["group"].astype(np.int64)])
            pieces.append(({name: Frozen(table) for name, table in tables.items()}, changed))
        return pieces


def rows_by_group(shares: list[Share], base: int) -> Iterator[tuple[Rows, Ints]]:
    """All the rows of one grouping in order, a chunk at a time, with their groups."""
    for rows in chunks(share.rows(share.inside > 0) for share in shares):
        yield rows, rows.pop("group").astype(np.int64) + base


def _merged(accumulator: Accumulator, pieces: list[_SlotTables], base: int) -> Iterator[Rows]:
    """One accumulator's table by group, a batch of groups at a time."""
    own = [(tables[accumulator.name], slots) for tables, slots in pieces if accumulator.name in tables]
    for _, some in in_batches(own):
        table = merged(accumulator, some)
        if table:
            yield table | {"group": table["group"] + base}

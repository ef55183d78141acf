"""Works on some groups of a table whose rows are in order of group, so that cost follows the groups that changed."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.columns import Ints, Mask, Rows, concat, length, split_by, take
from monitor.frozen import Frozen
from monitor.windows.accumulators import Accumulator

BATCH_ROWS = 1 << 16  # a pass takes several times the memory of its rows
FEW_ROWS = 1 << 14  # up to here, picking out groups costs more than it saves


def of_groups(table: Rows, chosen: Mask) -> Rows:
    """The rows of the chosen groups. As everywhere, a table without rows has no columns."""
    picked = take(table, chosen[table["group"]]) if table else {}
    return picked if length(picked) else {}


def batches(sizes: Ints) -> Iterator[Mask]:
    """The groups that have rows, in runs of about `BATCH_ROWS`. A larger group is a run of its own."""
    present = np.flatnonzero(sizes)
    for _, which in split_by(np.cumsum(sizes[present]) // BATCH_ROWS):
        chosen = np.zeros(len(sizes), bool)
        chosen[present[which]] = True
        yield chosen


def in_batches(tables: Sequence[Frozen], chosen: Mask) -> Iterator[tuple[Mask, list[Rows]]]:
    """The chosen groups a batch at a time, with their rows in each table."""
    starts = [_starts(table, len(chosen)) for table in tables]
    for batch in batches(np.diff(np.sum(starts, axis=0)) * chosen):
        groups = np.flatnonzero(batch)
        yield batch, [_ranges(table, at[groups], at[groups + 1]) for table, at in zip(tables, starts, strict=True)]


def splice(old: Rows, changed: Mask, new: list[Rows]) -> Rows:
    """`old` with other rows for the changed groups. It empties `new`, a column at a time, to free memory early."""
    new = [table for table in new if table]
    kept = ~changed[old["group"]] if old else np.zeros(0, bool)
    if not new:
        return take(old, kept) if kept.any() else {}
    spliced = {name: concat({name: table.pop(name)} for table in new)[name] for name in list(new[0])}
    if not kept.any():
        return spliced
    is_old = np.ones(np.count_nonzero(kept) + length(spliced), bool)
    is_old[old["group"][kept].searchsorted(spliced["group"]) + np.arange(length(spliced))] = False
    is_new = ~is_old
    for name, values in spliced.items():
        whole = np.empty((len(is_old), *values.shape[1:]), values.dtype)
        whole[is_old] = old[name][kept]
        whole[is_new] = values
        spliced[name] = whole
    return spliced


def merged(accumulator: Accumulator, tables: Sequence[Rows], compact: bool = False) -> Rows:
    """One table from several merged ones."""
    whole = concat(tables)
    if sum(map(bool, tables)) > 1:
        group = whole.pop("group")
        whole = accumulator.merge(whole, group)
    return accumulator.compact(whole) if compact and whole else whole


def merged_again(accumulator: Accumulator, old: Rows, tables: Sequence[Frozen], changed: Mask, compact: bool) -> Rows:
    """What `merged` gives, where `old` is right for the groups that have not changed."""
    if sum(table.size for table in tables) <= FEW_ROWS:
        return merged(accumulator, [table.rows() for table in tables], compact)
    return splice(old, changed, [merged(accumulator, some, compact) for _, some in in_batches(tables, changed)])


def _starts(table: Frozen, groups: int) -> Ints:
    """Where the rows of each group begin, and where the last end."""
    group = table.column("group") if table.size else np.zeros(0, np.int64)
    return group.searchsorted(np.arange(groups + 1, dtype=group.dtype)).astype(np.int32)


def _ranges(table: Frozen, starts: Ints, ends: Ints) -> Rows:
    sizes = ends - starts
    total = int(sizes.sum())
    if not total:
        return {}
    if total == ends[-1] - starts[0]:
        return table.rows(slice(starts[0], ends[-1]))
    return table.rows(np.arange(total) + np.repeat(ends - np.cumsum(sizes), sizes))

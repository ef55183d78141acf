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


def in_batches(tables: Sequence[tuple[Frozen, Mask]]) -> Iterator[tuple[Mask, list[Rows]]]:
    """Each table comes with its chosen groups. Gives a batch of groups at a time, with each table's rows."""
    if sum(table.size for table, _ in tables) <= FEW_ROWS:
        every = np.any([chosen for _, chosen in tables], axis=0)
        yield every, [of_groups(table.rows(), chosen) for table, chosen in tables]
        return
    spans = [_spans(table, chosen) for table, chosen in tables]
    for batch in batches(np.sum([sizes for _, sizes in spans], axis=0)):
        groups = np.flatnonzero(batch)
        pairs = zip(tables, spans, strict=True)
        yield batch, [_rows_in(table, starts[groups], sizes[groups]) for (table, _), (starts, sizes) in pairs]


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
    batched = in_batches([(table, changed) for table in tables])
    return splice(old, changed, [merged(accumulator, some, compact) for _, some in batched])


def _spans(table: Frozen, chosen: Mask) -> tuple[Ints, Ints]:
    """By group: where its rows begin, and how many they are if it is chosen."""
    group = table.column("group") if table.size else np.zeros(0, np.int64)
    bounds = group.searchsorted(np.arange(len(chosen) + 1, dtype=group.dtype)).astype(np.int32)
    return bounds[:-1], (bounds[1:] - bounds[:-1]) * chosen


def _rows_in(table: Frozen, starts: Ints, sizes: Ints) -> Rows:
    total = int(sizes.sum())
    if not total:
        return {}
    if total == starts[-1] + sizes[-1] - starts[0]:
        return table.rows(slice(starts[0], starts[0] + total))
    return table.rows(np.arange(total) + np.repeat(starts + sizes - np.cumsum(sizes), sizes))

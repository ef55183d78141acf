"""Accumulates many small parts of some rows at once, as when a batch spans all the panes of a window."""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Ints, Rows, length, stable_order, take
from monitor.windows.accumulators.base import Accumulator, Tables, accumulate

_SMALL = 10_000  # a pass costs about as much as this many rows


def accumulate_parts(
    accumulators: Sequence[Accumulator], rows: Rows, groupings: list[Ints], parts: Sequence[Ints | slice]
) -> list[Tables]:
    """What `accumulate` gives for each part. In one pass, each part has a range of group numbers to itself."""
    listed = [part for part in parts if not isinstance(part, slice)]
    if len(listed) < 3 or sum(map(len, listed)) > _SMALL * len(listed):
        return [accumulate(accumulators, take(rows, part), [groups[part] for groups in groupings]) for part in parts]
    which = _as_slice(np.concatenate(listed))
    span = 1 + max(int(groups.max()) for groups in groupings)
    base = np.repeat(np.arange(len(listed)) * span, list(map(len, listed)))
    together = accumulate(accumulators, take(rows, which), [groups[which] + base for groups in groupings])
    each: list[Tables] = [{} for _ in listed]
    for name, table in together.items():
        part, group = np.divmod(table["group"], span)
        order = stable_order(part)
        table = take(table | {"group": group}, order)
        starts = part[order].searchsorted(np.arange(len(listed))).tolist()
        for tables, start, end in zip(each, starts, [*starts[1:], length(table)], strict=True):
            if start < end:
                tables[name] = {key: values[start:end] for key, values in table.items()}
    # The newest pane stays in memory, where a view would keep the tables of all the parts alive.
    each[-1] = {name: {key: values.copy() for key, values in table.items()} for name, table in each[-1].items()}
    return each


def _as_slice(rows: Ints) -> Ints | slice:
    """Rows that come in the order of time need no copy."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows

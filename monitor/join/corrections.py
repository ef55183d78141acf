"""Which outcome stands, where several correct one another."""

import numpy as np

from monitor.columns import Column, Ints, column, ranks, split_by
from monitor.decode.batch import STALE
from monitor.decode.task import Combine
from monitor.join.sifting import Sifted


def apply_corrections(events: Sifted, group: Ints, combine: Combine | None) -> tuple[Ints, Column]:
    """By `group` (see `Links`), the row of the outcome that stands; and by row, the outcomes' values.

    With `combine`, the row that stands has the value of its whole group.
    """
    values = column(events.rows, "outcome")
    outcomes = np.flatnonzero(group >= 0)
    standing = np.full(events.size, -1)
    standing[group[outcomes[::-1]]] = outcomes[::-1]  # the first of each, since the last assignment wins
    later = outcomes[standing[group[outcomes]] != outcomes]
    if len(later) and combine:
        standing[group[later]] = later
        groups = np.unique(group[later])
        members = outcomes[np.isin(group[outcomes], groups)]
        values = values.copy()
        values[standing[groups]] = combine(values[members], groups.searchsorted(group[members]))
    elif len(later):
        _replace_in_turn(events, standing, group, later)
    return standing, values


def _replace_in_turn(events: Sifted, standing: Ints, group: Ints, later: Ints) -> None:
    """Each later outcome replaces the standing one, unless it is stamped before that. All groups go in step."""
    stated = column(events.rows, "outcome_time")
    for _, in_turn in split_by(ranks(group[later])):
        rows = later[in_turn]
        is_stale = stated[rows] < events.outcome_time[standing[group[rows]]]
        standing[group[rows[~is_stale]]] = rows[~is_stale]

        is_news = (rows >= events.stored) & (events.kind[rows] & STALE == 0)
        events.count("stale", is_news & is_stale)
        events.count("corrections", is_news & ~is_stale)
        events.kind[rows[is_news & is_stale]] |= STALE

"""Matches a challenger's rows with the control's, one to one, and bounds the rows that wait for a match.

Rows are in the order of their arrival. A row is matched with the latest free one before it that has the same key, as
brackets are. So a match is decided by its later row, whatever follows that.
"""

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, mix, ranks, run_starts, uniform

Matches = tuple[Ints, Ints]  # the earlier and the later row of each


def match_any(keys: Column, is_control: Mask) -> Matches:
    """Either side may come first. For keys that are ids."""
    order, runs = _by_depth(keys, is_control)
    later = np.flatnonzero(ranks(runs) % 2)
    return order[later - 1], order[later]


def match_neighbours(keys: Column, is_control: Mask, waits: Mask) -> Matches:
    """A row that `waits` can only be the earlier of a match, and any other only the later. For keys that are times.

    `waits` is the toss of a coin. Without it a rare canary would always take the control's pair before its own, whose
    outcome came sooner. Where slow outcomes have large errors, as long trips do, the canary would then seem worse.
    """
    order, runs = _by_depth(2 * keys + (is_control == waits), waits)
    earlier = np.flatnonzero(waits[order[:-1]] & (runs[:-1] == runs[1:]))
    return order[earlier], order[earlier + 1]


def _by_depth(keys: Column, opens: Mask) -> tuple[Ints, Ints]:
    """Orders brackets by key and depth, and numbers those runs. In a run, opening and closing ones take turns."""
    by_key = np.argsort(keys, kind="stable")
    opens = opens[by_key]
    depth = np.cumsum(np.where(opens, 1, -1)) + ~opens
    keys = keys[by_key]
    by_depth = np.lexsort((depth, keys))
    is_first = np.zeros(len(keys), bool)
    is_first[run_starts(keys[by_depth], depth[by_depth])] = True
    return by_key[by_depth], np.cumsum(is_first)


def draws(positions: Ints) -> Floats:
    """A number from 0 to 1 for each position. They look random, so they are in step with no rota of versions."""
    return uniform(mix(mix(positions + 1, positions), positions))


def survivors(positions: Ints, now: int, is_used: Mask, count: int) -> Mask:
    """Which waiting rows are kept: all the recent ones, and an ever thinner random sample of the older.

    So a challenger that is far behind its control is still compared, on a sample of the ids.
    """
    age = (now - positions) * np.where(is_used, 64, 1)  # a used row can serve only another challenger
    staleness = age * draws(~positions)
    kept: Mask = staleness < np.partition(staleness, count)[count]
    return kept

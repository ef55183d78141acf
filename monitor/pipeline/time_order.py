"""Reads stored rows in the order of their own time, in bounded memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Rows, concat, length, size_in_bytes, take
from monitor.join.joiner import STEP_ROWS
from monitor.store.blocks import Blocks

SORTED_BYTES = 32 << 20  # at once, which takes a few times as much
_SAMPLED = 64  # one time in so many is enough to cut the rows into even spans


class _Range(NamedTuple):
    """Some consecutive blocks, and the times that they hold."""

    blocks: Blocks
    first_seq: int
    last_seq: int
    start: float
    end: float


def in_time_order(
    stores: Sequence[Blocks], choose: Callable[[Rows], Rows], time_of: Callable[[Rows], Floats]
) -> Iterator[Rows]:
    """The rows that `choose` picks, in steps. One pass finds spans of time that fit in memory; each is then sorted."""
    ranges, sampled, size = [], [], 0
    for blocks in stores:
        for stored in filter(length, blocks.after(0)):
            rows = choose(stored)
            if length(rows):
                times = time_of(rows)
                ranges.append(_Range(blocks, stored["seq"][0], stored["seq"][-1], times.min(), times.max()))
                sampled.append(times[::_SAMPLED].copy())
                size += size_in_bytes(rows)
    if not ranges:
        return
    shares = np.linspace(0, 1, math.ceil(size / SORTED_BYTES) + 1)[1:-1]
    cuts = np.unique(np.quantile(np.concatenate(sampled), shares))
    for start, end in pairwise([-np.inf, *cuts, np.inf]):
        parts = []
        for one in (one for one in ranges if one.end >= start and one.start < end):
            for rows in filter(length, map(choose, one.blocks.where({"last": one.first_seq}, {"last": one.last_seq}))):
                times = time_of(rows)
                parts.append(take(rows, (start <= times) & (times < end)))
        rows = concat(parts)
        order = np.argsort(time_of(rows), kind="stable") if length(rows) else np.zeros(0, int)
        yield from (take(rows, order[at : at + STEP_ROWS]) for at in range(0, len(order), STEP_ROWS))

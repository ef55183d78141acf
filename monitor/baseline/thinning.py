"""Keeps an even sample of a baseline that is too large. The limits bound memory, and the time that a report takes."""

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows
from monitor.config.alerts import First
from monitor.store.records import BaselineState

# A mean of this many rows has a standard error of 0.3% of their spread, far below any margin of an alert.
OVERALL_ROWS = 100_000
SEGMENTS_ROWS = 400_000  # shared by all segments
MOST_BYTES = 48 << 20  # wide rows meet this limit first

# However wide the rows or many the segments: the default baseline's size, and a standard error of a tenth.
FEWEST_OVERALL_ROWS = 1000
FEWEST_SEGMENT_ROWS = 100

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def affordable_rows(row: Rows) -> int:
    """How many rows like this one fit, each with its group, its time and the headers of its objects."""
    sizes = (len(values[0] or b"") + 40 if values.dtype == object else values.nbytes for values in row.values())
    return MOST_BYTES // (20 + sum(sizes))


def most_rows(first_rows: int) -> int:
    return max(first_rows, OVERALL_ROWS)


def overall_limit(state: BaselineState) -> int:
    return min(most_rows(state.first_rows), max(FEWEST_OVERALL_ROWS, state.affordable_rows))


def segment_limit(state: BaselineState) -> int:
    """It halves whenever the number of segments has doubled."""
    share = min(SEGMENTS_ROWS, state.affordable_rows) >> (len(state.segments) - 2).bit_length()
    if state.first_seconds:  # unlike a number of pairs, a span of time does not promise how many are kept
        share = min(share, max(First().rows, share // 4))
    return max(FEWEST_SEGMENT_ROWS, share)


def rates(state: BaselineState) -> Floats:
    """By group, the share of rows that is kept. It only falls, so no dropped row is ever wanted back."""
    limits = np.full(len(state.segments), state.segment_limit)
    limits[0] = state.overall_limit
    found: Floats = np.minimum(limits / np.maximum(state.progress["taken"], limits), state.progress["rate"])
    return found


def is_kept(state: BaselineState, events: Ints, groups: Ints) -> Mask:
    # From 0 to 2³². Multiples of the golden ratio are evenly spread, and in step with no period.
    draws = (events.astype(np.uint64) * _GOLDEN >> np.uint64(32)).view(np.int64)
    cutoffs = (rates(state) * 2**32).astype(np.int64)
    return draws < cutoffs[groups]

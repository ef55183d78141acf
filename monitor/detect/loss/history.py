"""Sums over healthy history, kept so that the latest can be taken back when it turns out to be an incident's."""

import numpy as np

from monitor.columns import Column, padded
from monitor.store.detection import HistorySpan

Sums = dict[str, Column]  # the first axis of each goes by group


class HealthySums:
    """Spans grow with their age, so their number follows the log of the history's length."""

    def __init__(self, spans: list[HistorySpan]) -> None:
        self._spans = spans

    def append(self, start: int, end: int, sums: Sums) -> None:
        spans = self._spans
        spans.append(HistorySpan(start, end, sums))
        for at in reversed(range(len(spans) - 1)):
            older, newer = spans[at : at + 2]
            if 2 * (newer.end - older.start) <= end - newer.end:
                spans[at : at + 2] = [HistorySpan(older.start, newer.end, added(older.sums, newer.sums))]

    def total(self) -> Sums:
        total: Sums = {}
        for span in self._spans:
            total = added(total, span.sums)
        return total

    def forget(self, groups: slice, since: float = -np.inf) -> None:
        """Takes back these groups' sums in the spans that lie mostly after a position."""
        for span in self._spans:
            if (span.start + span.end) / 2 > since:
                for values in span.sums.values():
                    values[groups] = 0


def added(one: Sums, other: Sums) -> Sums:
    total = one | other
    for name in one.keys() & other.keys():
        if one[name].shape == other[name].shape:
            total[name] = one[name] + other[name]
        else:
            shape = tuple(map(max, one[name].shape, other[name].shape))
            total[name] = padded(one[name], shape) + padded(other[name], shape)
    return total


def exact(values: Column) -> Column:
    """Rounded to 20 binary places, so that their sums are exact, and so the same in any batching."""
    rounded = values * 2.0**20
    np.rint(rounded, out=rounded)
    rounded *= 2.0**-20
    return rounded

"""A model's accumulators come in parts that share no pair: one for each stream, here or in another replica."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL, MISSING, OTHER, Segment


class Part(NamedTuple):
    name: str  # the same in every replica that holds these events
    aggregates: Aggregates | None  # None in a part that has gone, and whose counts remain
    counts: dict[str, int]
    times: dict[str, float]
    rebuilding: bool
    watermark: float


def pooled_counts(parts: Sequence[Part]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.counts)
    return dict(totals)


def pooled_times(parts: Sequence[Part]) -> dict[str, float]:
    names = {name for part in parts for name in part.times}
    moments = {name: [part.times[name] for part in parts if name in part.times] for name in names}
    return {name: min(found) if name.startswith("first_") else max(found) for name, found in moments.items()}


def aligned_aggregates(parts: Sequence[Part], max_segments: int) -> list[Aggregates]:
    return aligned([part.aggregates for part in parts if part.aggregates], max_segments)


def aligned(by_stream: list[Aggregates], max_segments: float) -> list[Aggregates]:
    """Each part names its own segments. One keeps its name only within the cap, and if no part may have pooled it."""
    if len(by_stream) == 1:
        return by_stream
    segments = dict.fromkeys(segment for aggregates in by_stream for segment in aggregates.segments)
    named = [set(aggregates.segments) for aggregates in by_stream]
    taken: Counter[str] = Counter()
    pooled: dict[Segment, Segment] = {}
    for segment in segments:
        if segment == ALL or segment.value in (OTHER, MISSING):
            continue
        other = Segment(segment.field, OTHER)
        if taken[segment.field] < max_segments and all(segment in own or other not in own for own in named):
            taken[segment.field] += 1
        else:
            pooled[segment] = other
    return [
        replace(aggregates, segments=[pooled.get(one, one) for one in aggregates.segments]) for aggregates in by_stream
    ]

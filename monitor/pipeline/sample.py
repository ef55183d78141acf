"""A bounded copy of a model's newest pairs, for work that should not hold up the pipeline's thread."""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Rows, concat, length, size_in_bytes, take
from monitor.decode.batch import segment_column
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.windows.segments import MISSING

MOST_BYTES = 32 << 20
MOST_VARIANTS = 8


@dataclass(frozen=True)
class Sample:
    plan: Plan
    pairs: Rows  # oldest first; `stream` is the position of each one's stream
    variants: dict[int, str]  # the most frequent ones' names, by their hash


def newest_pairs(model: Model, now: float, limit: int) -> Sample:
    """Call it on the pipeline's thread."""
    parts: list[Rows] = []
    for position, stream in enumerate(model.streams):
        with stream.opened(now) as opened:
            blocks, rows, size = [], 0, 0
            for block in opened.ledger.pairs.newest_first():
                blocks.append(block | {"stream": np.full(length(block), position, np.int16)})
                rows, size = rows + length(block), size + size_in_bytes(block)
                if rows >= limit or size >= MOST_BYTES / len(model.streams):
                    break
        parts += reversed(blocks)
    pairs = concat(parts)
    if pairs:
        pairs = take(pairs, np.argsort(pairs["arrival"], kind="stable")[-limit:])
    return Sample(model.plan, pairs, _variants(model, pairs, now))


def texts_of(model: Model, pairs: Rows, row: int, now: float) -> tuple[str | None, dict[int, str]]:
    """The id of a sampled pair, and the names of its segment values by their hash."""
    with model.streams[int(pairs["stream"][row])].opened(now) as opened:
        return opened.ledger.texts_of(int(pairs["event"][row]))


def _variants(model: Model, pairs: Rows, now: float) -> dict[int, str]:
    field = model.plan.config.variant
    if not field or segment_column(field) not in pairs:
        return {}
    hashes, from_end, counts = np.unique(pairs[segment_column(field)][::-1], return_index=True, return_counts=True)
    return {
        int(hashes[at]): texts_of(model, pairs, -1 - from_end[at], now)[1].get(int(hashes[at]), MISSING)
        for at in np.argsort(-counts, kind="stable")[:MOST_VARIANTS]
    }

"""Tells a config that reads the wrong columns from a model that got worse: the first never had good pairs."""

import numpy as np

from monitor.columns import Rows, concat, length, take
from monitor.pipeline.model import Model
from monitor.pipeline.sample import newest_pairs

JUDGED_PAIRS = 1000  # at each end, at most
_TELLING_OUTCOMES = 50


def wrong_columns(model: Model, now: float) -> str | None:
    """A warning, if both the oldest and the newest stored pairs are a misfit. Call it in a job of the model."""
    task = model.plan.task
    newest = newest_pairs(model, now, JUDGED_PAIRS).pairs
    finding = task.misfit(newest) if length(newest) else None
    if not finding or not task.misfit(_earliest(_oldest_pairs(model, now))):
        return None
    return f"The columns may be the wrong ones: from the first pairs on, {finding}. Check `fields` in the config."


def _earliest(pairs: Rows) -> Rows:
    """No more than it takes to judge, so that a model which began well is not judged by what followed."""
    outcomes, counts = np.unique(pairs["outcome"], return_counts=True)
    is_telling = pairs["outcome"] != outcomes[counts.argmax()]
    return take(pairs, is_telling.cumsum() <= _TELLING_OUTCOMES)


def _oldest_pairs(model: Model, now: float) -> Rows:
    blocks: list[Rows] = []
    for stream in model.streams:
        with stream.opened(now) as opened:
            for block in opened.ledger.pairs.after(0):
                blocks.append(block)
                if sum(map(length, blocks)) >= JUDGED_PAIRS:
                    return take(concat(blocks), slice(JUDGED_PAIRS))
    return concat(blocks)

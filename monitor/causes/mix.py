"""Finds the slice that has always been hard, and that has grown enough to explain a rise in the loss."""

from collections.abc import Sequence

import numpy as np

from monitor.causes.evidence import FEWEST_ROWS, Sides
from monitor.causes.fields import Binned
from monitor.causes.losses import SURE, FoundSlice, Losses
from monitor.causes.search import BEFORE, NOW, SUM_BEFORE, SUM_NOW, Search, Slice, Totals
from monitor.columns import Floats, Mask

SEARCHES = 3
LEAST_SHARE = 0.5  # of the rise among the pairs that nothing else explains


def harder_mix(losses: Losses, fields: Sequence[Binned], kept: Mask) -> FoundSlice | None:
    if not losses.has_risen(kept):
        return None
    sides = losses.sides
    for _ in range(SEARCHES):
        found = Search(fields, sides.is_now, kept, losses.capped, _growth).best()
        if not found.conditions:
            return None
        inside = found.holds(sides.rows) & kept
        certainty = found.score / _unsteadiness(found, sides) - found.cost
        if certainty >= SURE:
            before, now = losses.portions(inside)
            excess = (now - before) * (losses.means(inside)[0] - losses.means(~inside)[0])
            return FoundSlice(found, inside, excess, certainty) if losses.share(excess) >= LEAST_SHARE / 2 else None
        # The shares of a field such as the weekday always swing. Without it, a real change may show.
        swinging = max(found.conditions, key=lambda condition: _unsteadiness(Slice((condition,)), sides))
        fields = [one for one in fields if one.field is not swinging.field]
    return None


def _growth(inside: Totals, whole: Totals) -> Floats:
    """Scores the growth of a slice's share by a G-test, if that explains much of the rise."""
    outside = whole - inside
    grown = inside[NOW] / whole[NOW] - inside[BEFORE] / whole[BEFORE]
    harder = inside[SUM_BEFORE] / inside[BEFORE] - outside[SUM_BEFORE] / outside[BEFORE]
    rise = whole[SUM_NOW] / whole[NOW] - whole[SUM_BEFORE] / whole[BEFORE]
    explains = grown * harder >= LEAST_SHARE * rise
    share = (inside[BEFORE] + inside[NOW]) / (whole[BEFORE] + whole[NOW])
    score = 0.0
    for side in BEFORE, NOW:
        for count, expected in (inside[side], share), (outside[side], 1 - share):
            score += count * np.log(np.maximum(count, 1) / whole[side] / expected)
    return np.where((grown > 0) & explains & (inside[BEFORE] >= FEWEST_ROWS), 2 * score, 0.0)


def _unsteadiness(found: Slice, sides: Sides) -> float:
    """How much more the slice's share varied between healthy stretches than chance would have it."""
    inside = found.holds(sides.before.rows)
    sizes = np.bincount(sides.stretches)
    usual = inside.mean()
    squares = (np.bincount(sides.stretches, inside) - sizes * usual) ** 2 / (sizes * usual * (1 - usual) + 1e-9)
    return max(float(squares.sum() / max(len(sizes) - 1, 1)), 1.0)

"""The loss of the pairs on both sides, in any slice of them."""

from dataclasses import dataclass

import numpy as np

from monitor.causes.evidence import FEWEST_ROWS, Sides
from monitor.causes.search import Slice
from monitor.columns import Floats, Mask, column, filled
from monitor.detect.loss.benchmark import Rivalry
from monitor.detect.loss.ranks import order_statistics, surprise

SURE = 8.0  # by how much the score of a slice that is named exceeds what chance would give
LEAST_RISE = 1.05

_CAP = 0.999  # a quantile


@dataclass(frozen=True)
class FoundSlice:
    slice: Slice
    inside: Mask
    excess: float  # how much of the rise in the mean loss of all pairs it accounts for
    certainty: float  # its score, discounted by the slice's usual ups and downs


class Losses:
    """Tests use the `capped` loss, so that no single pair decides. The figures for people use the real one."""

    def __init__(self, sides: Sides, is_signed: bool = False) -> None:
        self.sides = sides
        self._loss = sides.rows["loss"]
        self._weight = filled(sides.rows, "weight", 1.0)
        self._now = sides.is_now
        self.capped = _ranked(self._loss, self._now) if is_signed else _capped(self._loss)
        baseline, value = self.means(np.ones(len(self._loss), bool))
        self.rise = value - baseline

    def means(self, inside: Mask) -> tuple[float, float]:
        """The mean loss before and now. A slice that is new is compared with all healthy pairs."""
        return self._means(self._loss, inside)

    def capped_means(self, inside: Mask) -> tuple[float, float]:
        return self._means(self.capped, inside)

    def excess(self, inside: Mask) -> float:
        before, now = self.means(inside)
        return self.portions(inside)[1] * (now - before)

    def share(self, excess: float) -> float:
        """Of the whole rise: at most 1, though other pairs may have done better, and 0 if there is no rise."""
        return min(max(excess / self.rise, 0.0), 1.0) if self.rise > 0 else 0.0

    def portions(self, inside: Mask) -> tuple[float, float]:
        """The slice's share of the pairs, before and now."""
        before, now = (float(np.average(inside[side], weights=self._weight[side])) for side in (~self._now, self._now))
        return before, now

    def has_risen(self, inside: Mask) -> bool:
        """Whether the loss of these pairs has grown by more than a little, and by more than chance."""
        counts = np.array([np.count_nonzero(inside & side) for side in (~self._now, self._now)])
        if counts.min() < FEWEST_ROWS:
            return False
        before, now = self.capped_means(inside)
        error = self.capped[inside].std() * np.sqrt((1 / counts).sum())
        return bool(now > LEAST_RISE * before and now - before > 2 * error)

    def benchmark_means(self, inside: Mask) -> tuple[float, float]:
        """The benchmark's mean loss before and now. NaN where it has none."""
        loss = column(self.sides.rows, "benchmark_loss")
        is_given = ~np.isnan(loss)
        before, now = (loss[inside & is_given & side] for side in (~self._now, self._now))
        if min(len(before), len(now)) < FEWEST_ROWS:
            return np.nan, np.nan
        return float(before.mean()), float(now.mean())

    def is_excused(self, inside: Mask) -> bool:
        """Whether these pairs have become hard for the benchmark too, by the detection's rule."""
        before, now = self.means(inside)
        benchmark_before, benchmark_now = self.benchmark_means(inside)
        return bool(Rivalry(*np.array([now, before, benchmark_now, benchmark_before])).is_mostly_shared())

    def _means(self, loss: Floats, inside: Mask) -> tuple[float, float]:
        before = inside & ~self._now
        if np.count_nonzero(before) < FEWEST_ROWS:
            before = ~self._now
        return self._mean(loss, before), self._mean(loss, inside & self._now)

    def _mean(self, loss: Floats, rows: Mask) -> float:
        return float(np.average(loss[rows], weights=self._weight[rows])) if rows.any() else np.nan


def _capped(loss: Floats) -> Floats:
    positive = loss[loss > 0]
    return np.minimum(loss, np.quantile(positive, _CAP, method="lower") if len(positive) else 0)


def _ranked(loss: Floats, is_now: Mask) -> Floats:
    """A signed loss as one that is 0 at best, since the tests compare losses by their ratios."""
    surprises = surprise(loss, order_statistics(loss[~is_now]))
    ranked: Floats = surprises - surprises.min()
    return ranked

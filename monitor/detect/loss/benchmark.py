"""Tells hard times from a fault, by whether a benchmark forecast suffers too."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask
from monitor.detect.loss.stretches import POSITION, Stretches
from monitor.store.detection import StretchState

LEAST_HARDNESS = 1.1  # times that are less hard than this excuse nothing
EXCUSED_SHARE = 0.5  # of a rise: if hard times account for so much, the rest is no fault, however certain
FEWEST_PAIRS = 16  # in fewer, the benchmark may have been lucky

_SUMS = 3  # those of `beside_benchmark`


class Rivalry(NamedTuple):
    """The mean loss of a model and of its benchmark, each beside its usual one."""

    loss: Floats
    usual: Floats
    benchmark: Floats
    benchmark_usual: Floats

    @np.errstate(all="ignore")
    def hardness(self) -> Floats:
        """How many times its usual loss a healthy model would have, given the benchmark's. 1 in ordinary times.

        Either all errors have grown by one factor, or a shock that nobody foresaw has added its square to theirs.
        """
        scaled = self.benchmark / np.where(self.benchmark_usual > 0, self.benchmark_usual, np.nan)
        shocked = np.sqrt(1 + (self.benchmark**2 - self.benchmark_usual**2) / self.usual**2)
        hardness = np.fmax(scaled, shocked)
        return np.where(hardness >= LEAST_HARDNESS, hardness, 1)

    @np.errstate(all="ignore")
    def is_mostly_shared(self) -> Mask:
        hardness = self.hardness()
        return (hardness > 1) & (hardness - 1 >= EXCUSED_SHARE * (self.loss / self.usual - 1))

    @np.errstate(all="ignore")
    def excuses(self, strength: Floats, size: Floats) -> Mask:
        """`strength` is each stretch's rise, in limits. The part of it that is the model's own must pass the limit."""
        hardness = self.hardness()
        shared = np.where(hardness > 1, np.log(hardness) / np.log(self.loss / self.usual), 0)
        is_too_short = (size < FEWEST_PAIRS) & ~np.isnan(self.benchmark)
        excused: Mask = is_too_short | self.is_mostly_shared() | (strength * (1 - shared) <= 1)
        return excused


class BenchmarkStretches:
    """The losses of the model and of its benchmark, over the very stretches that a watch judges."""

    def __init__(self, state: StretchState, judged: StretchState) -> None:
        if not np.array_equal(state.totals[..., :1], judged.totals[..., :1]):
            # The benchmark has been named since the watch began, so its sums start from here.
            state.totals = _positions_alone(judged.totals)
            state.marks = _positions_alone(judged.marks)
        self.stretches = Stretches(state)

    @np.errstate(all="ignore")
    def add(self, group: Ints, counts: Ints, rivals: list[Floats], lowest: Ints) -> tuple[Floats, Floats]:
        """`rivals` come from `beside_benchmark`. Returns both mean losses of each stretch that has ended, or NaN."""
        ended = self.stretches.add(group, counts, rivals, [], lowest)
        pairs, loss, benchmark = (ended.end - ended.start)[:, POSITION + 1 :].T
        pairs = np.where(pairs > 0, pairs, np.nan)
        return loss / pairs, benchmark / pairs


def beside_benchmark(loss: Floats, benchmark_loss: Floats, most: Floats) -> list[Floats]:
    """For each pair: 1, the model's loss and the benchmark's; or zeros if it has no benchmark.

    Both shrink alike where one is over `most`, so that a wild pair neither decides a stretch nor loses its ratio.
    """
    is_given = ~np.isnan(benchmark_loss)
    benchmark_loss = np.nan_to_num(benchmark_loss)
    factor = is_given * most / np.maximum(most, np.maximum(loss, benchmark_loss))
    return [is_given * 1.0, loss * factor, benchmark_loss * factor]


def _positions_alone(totals: Floats) -> Floats:
    if not totals.size:
        return totals
    return np.concatenate([totals[..., :1], np.zeros((*totals.shape[:-1], _SUMS))], axis=-1)

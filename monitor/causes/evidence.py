"""The rows that an explanation compares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.columns import Ints, Mask, Rows, concat, length, take

FEWEST_ROWS = 10  # in a slice
FEWEST_BEFORE = 50
FEWEST_STRETCHES = 6

# The texts that were stored with one row, by their hash.
TextFinder = Callable[[Rows], dict[int, str]]


@dataclass(frozen=True)
class Side:
    """A sample of the pairs or the predictions of some time, in the order of their `time`."""

    rows: Rows
    scale: float = 1.0  # how many stored rows each stands for

    @property
    def total(self) -> int:
        return round(length(self.rows) * self.scale)

    def only(self, which: Mask) -> "Side":
        return Side(take(self.rows, which), self.scale)


@dataclass(frozen=True)
class Sides:
    """The healthy rows, and those to explain. Masks and columns over both have the healthy ones first."""

    before: Side
    now: Side

    @property
    def are_comparable(self) -> bool:
        return length(self.before.rows) >= FEWEST_BEFORE and length(self.now.rows) >= FEWEST_ROWS

    @cached_property
    def rows(self) -> Rows:
        return concat([self.before.rows, self.now.rows])

    @cached_property
    def is_now(self) -> Mask:
        return np.arange(length(self.rows)) >= length(self.before.rows)

    @cached_property
    def stretches(self) -> Ints:
        """Cuts the healthy rows into stretches about as long as the one to explain. They show what is usual."""
        size = length(self.before.rows)
        count = min(max(self.before.total // max(self.now.total, 1), FEWEST_STRETCHES), max(size // FEWEST_ROWS, 1))
        return np.arange(size) * count // max(size, 1)

    def count(self, inside: Mask) -> int:
        """How many stored rows the present ones among these stand for."""
        return round(np.count_nonzero(inside & self.is_now) * self.now.scale)


@dataclass(frozen=True)
class CauseEvidence:
    since: float
    pairs: Sides
    predictions: Sides  # with or without an outcome
    find_texts: TextFinder

"""Accumulates one challenger's matches in blocks, and estimates each metric's difference with its variance.

Blocks hold consecutive matches, and double in width so that few remain. How the difference varies between them says how
far it can be trusted, also where errors come in runs, and for any metric.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Rows, concat, length, take
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import measure
from monitor.store.comparison import BlockState
from monitor.windows.accumulators import Accumulator, Tables
from monitor.windows.accumulators.base import accumulate, merge_tables
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL

MOST_BLOCKS = 32
COMPACT_EVERY = 4096  # matches. Compaction loses detail, so it must not follow the batches

ROWS_AT_ONCE = 100_000  # of the jackknife's copies of the tables

# The groups of the two sides. Group 0, that of all pairs, would be compacted less.
CHALLENGER = 1
CONTROL = 2
GROUPS = 3


class Figures(NamedTuple):
    """By copy of the tables, then metric."""

    value: Floats
    control: Floats
    support: Floats  # of the side that has less

    @property
    def difference(self) -> Floats:
        return self.value - self.control


class _WholeBlocks(NamedTuple):
    matches: int
    tables: Tables
    difference: Floats
    variance: Floats


def accumulators_of(metrics: Sequence[ConfiguredMetric]) -> list[Accumulator]:
    by_name = {one.name: one for configured in metrics for one in configured.accumulators}
    return [SAMPLES, *by_name.values()]


class MatchBlocks:
    def __init__(self, metrics: Sequence[ConfiguredMetric], state: BlockState) -> None:
        self._metrics = metrics
        self._accumulators = accumulators_of(metrics)
        self._state = state
        self._whole: _WholeBlocks | None = None  # costly, and the same until another block is full

    @property
    def whole_blocks(self) -> int:
        return self._state.matches // self._state.width

    def add(self, own: Rows, control: Rows) -> None:
        """The challenger's and the control's pair of each match."""
        state = self._state
        at = 0
        while at < length(own):
            if state.matches % state.width == 0:
                self._open_block()
            stride = min(state.width, COMPACT_EVERY)
            count = min(length(own) - at, stride - state.matches % stride)
            some = slice(at, at + count)
            pairs = concat([take(own, some), take(control, some)])
            added = accumulate(self._accumulators, pairs, [np.repeat([CHALLENGER, CONTROL], count)])
            state.tables[-1] = self._merged([state.tables[-1], added])
            state.matches += count
            at += count
            if state.matches % stride == 0:
                state.tables[-1] = self._compacted(state.tables[-1])

    def estimate(self) -> tuple[Figures, Floats]:
        """The figures of all matches, and the variance of each difference."""
        state = self._state
        whole = self._jackknife()
        figures = self._measure(self._merged([whole.tables, *state.tables[self.whole_blocks :]]))
        # The open block may hold an outlier that the whole ones know nothing of.
        shift = figures.difference - whole.difference
        variance = whole.variance * whole.matches / max(state.matches, 1) + shift[0] ** 2
        return Figures(*(by_copy[0] for by_copy in figures)), variance

    def _open_block(self) -> None:
        state = self._state
        if len(state.tables) == MOST_BLOCKS:
            neighbours = [state.tables[at : at + 2] for at in range(0, MOST_BLOCKS, 2)]
            state.tables = [self._compacted(self._merged(two)) for two in neighbours]
            state.width *= 2
        state.tables.append({})

    def _jackknife(self) -> _WholeBlocks:
        count = self.whole_blocks
        matches = count * self._state.width
        if self._whole and self._whole.matches == matches:
            return self._whole
        blocks = self._state.tables[:count]
        variance = np.full(len(self._metrics), np.nan)
        if count > 1:
            rows = sum(length(table) for tables in blocks for table in tables.values())
            passes = np.array_split(np.arange(count), min(count, 1 + count * rows // ROWS_AT_ONCE))
            differences = np.vstack([self._without_each(blocks, left_out).difference for left_out in passes])
            variance = (count - 1) * differences.var(axis=0)
        tables = self._merged(blocks)
        self._whole = _WholeBlocks(matches, tables, self._measure(tables).difference, variance)
        return self._whole

    def _without_each(self, blocks: list[Tables], left_out: Ints) -> Figures:
        """A row of figures for each of these blocks: those of all the others."""
        tables = {}
        for accumulator in self._accumulators:
            parts = [block.get(accumulator.name, {}) for block in blocks]
            block_of_row = np.repeat(np.arange(len(parts)), [length(part) for part in parts])
            copies, rows = np.nonzero(left_out[:, None] != block_of_row)
            if len(rows):
                table = take(concat(parts), rows)
                group = table.pop("group") + GROUPS * copies
                tables[accumulator.name] = accumulator.merge(table, group)
        return self._measure(tables, len(left_out))

    def _measure(self, tables: Tables, copies: int = 1) -> Figures:
        aggregates = Aggregates([ALL] * (copies * GROUPS), {"": tables})
        measured = [measure(configured, aggregates, "") for configured in self._metrics]
        values = np.array([one.value for one in measured]).T
        support = np.array([one.support for one in measured]).T
        own = slice(CHALLENGER, None, GROUPS)
        control = slice(CONTROL, None, GROUPS)
        return Figures(values[own], values[control], np.minimum(support[own], support[control]))

    def _merged(self, parts: list[Tables]) -> Tables:
        return merge_tables(self._accumulators, parts)

    def _compacted(self, tables: Tables) -> Tables:
        return {one.name: one.compact(tables[one.name]) for one in self._accumulators if one.name in tables}

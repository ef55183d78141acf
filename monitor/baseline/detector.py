"""Finds the moments at which the mean of a value per pair changes, with a Page-Hinkley test on blocks of pairs."""

import msgspec
import numpy as np

from monitor.baseline.page_hinkley import first_change
from monitor.columns import Floats

BLOCK = 50  # pairs; their mean is near enough to normal

# In blocks.
WARM_UP = 20  # the fewest whose spread is known well enough to standardise by
LONGEST = 400  # bounds the stored state: at this many, the scale is estimated anew
KEPT = 100  # the latest ones, from which the test then starts again

# In standard deviations of a block's mean.
DELTA = 0.5  # half the shift to look for, as is customary for a CUSUM
THRESHOLD = 12.0  # independent normal blocks reach it about once in 500,000, by Siegmund's approximation
CLIP = 3.0  # so that it takes at least five blocks to reach the threshold, however wild they are

SUDDEN_SECONDS = 60.0  # no daily cycle moves far in this time


class ChangeState(msgspec.Struct):
    """A detector's state. The test is a function of it."""

    rest: list[float] = []  # values that do not fill a block yet
    means: list[float] = []  # of the latest blocks since the last change
    errors: list[float] = []  # their standard errors, were the pairs independent
    times: list[float] = []
    centre: float = 0.0
    scale: float | None = None  # None while too few blocks are there
    count: int = 0
    at: float = float("nan")
    direction: int = 0
    before: tuple[float, float] | None = None  # the level before the first sudden change, and its standard error


def block_scale(means: Floats) -> float:
    """The standard deviation of a block's mean.

    It comes from successive differences, so that a step hardly counts. Blocks four times as long are tried too, so
    that correlation does count.
    """
    longer = means[: len(means) // 4 * 4].reshape(-1, 4).mean(axis=1) * 2  # a mean of four has half the spread
    scales = [float(np.mean(np.diff(values) ** 2) / 2) ** 0.5 for values in (means, longer) if len(values) > 2]
    return max(scales, default=0.0)


class ChangeDetector:
    def __init__(self, state: ChangeState) -> None:
        self.state = state

    def add(self, values: Floats, times: Floats) -> None:
        state = self.state
        waiting = len(state.rest)
        values = np.concatenate([state.rest, values])
        blocks = values[: len(values) // BLOCK * BLOCK].reshape(-1, BLOCK)
        state.rest = values[blocks.size :].tolist()
        if not len(blocks):
            return
        means = blocks.mean(axis=1).tolist()
        errors = (blocks.std(axis=1, ddof=1) / BLOCK**0.5).tolist()
        ends = times[BLOCK - 1 - waiting :: BLOCK].tolist()
        start = 0
        while start < len(means):
            some = slice(start, start + self._blocks_until_rescale())
            start += self._take(means[some], errors[some], ends[some])

    def level(self) -> tuple[float, float, int]:
        """The mean since the last change, its standard error, and the pairs that it rests on."""
        size = len(self.state.means)
        if not size:
            return float("nan"), float("nan"), 0
        return *_level(np.array(self.state.means), self.state.errors), size * BLOCK

    def _blocks_until_rescale(self) -> int:
        size = len(self.state.means)
        if self.state.scale is None:
            return max(WARM_UP - size, 1)
        return (2 * WARM_UP if size < 2 * WARM_UP else LONGEST) - size

    def _take(self, means: list[float], errors: list[float], times: list[float]) -> int:
        """Takes these blocks up to the first that shows a change. Returns how many that is."""
        state = self.state
        size = len(state.means)
        is_due = len(means) == self._blocks_until_rescale()
        change = self._first_change(state.means + means, state.errors + errors)
        count = len(means) if change is None else max(change + 1 - size, 1)
        state.means += means[:count]
        state.errors += errors[:count]
        state.times += times[:count]
        if change is not None:
            self._note_change()
        elif is_due:
            self._rescale()
        return count

    def _first_change(self, means: list[float], errors: list[float]) -> int | None:
        """The blocks are standardised and clipped, so that neither a unit nor an outlier matters."""
        state = self.state
        if state.scale is None:
            return None
        standard = (np.array(means) - state.centre) / np.maximum(errors, max(state.scale, 1e-9))
        return first_change(standard.clip(-CLIP, CLIP), WARM_UP // 2, DELTA, THRESHOLD)

    def _rescale(self) -> None:
        state = self.state
        state.scale = block_scale(np.array(state.means))
        self._keep_from(-KEPT)
        state.centre = float(np.median(state.means))
        if self._first_change(state.means, state.errors) is not None:
            self._note_change()

    def _note_change(self) -> None:
        state = self.state
        means = np.array(state.means)
        # The change began where the means before and after differ most clearly.
        counts = np.arange(1, len(means))
        clarity = np.abs(np.cumsum(means - means.mean())[:-1]) / np.sqrt(counts * (len(means) - counts))
        start = int(np.argmax(clarity[:-2])) + 1
        state.count += 1
        state.at = state.times[-1]
        state.direction = 1 if means[start:].mean() > means[:start].mean() else -1
        lead = max(0, start - 2 * WARM_UP)
        if state.before is None and np.ptp(state.times[lead:]) <= SUDDEN_SECONDS:
            state.before = _level(means[lead:start], state.errors[lead:start])
        self._keep_from(start)
        state.scale = None

    def _keep_from(self, start: int) -> None:
        for values in self.state.means, self.state.errors, self.state.times:
            del values[:start]


def _level(means: Floats, errors: list[float]) -> tuple[float, float]:
    scale = max(block_scale(means), float(np.mean(np.square(errors))) ** 0.5)
    return float(means.mean()), scale / len(means) ** 0.5

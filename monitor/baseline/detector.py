"""Finds the moments at which the mean of a value per pair changes, with a Page-Hinkley test on blocks of pairs."""

import msgspec
import numpy as np

from monitor.baseline.page_hinkley import PageHinkley
from monitor.columns import Floats

BLOCK = 50  # pairs; their mean is near enough to normal, and Python is called once for them all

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
    """A detector's state. Its test is not stored: feeding it `means` again restores it."""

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
        self._restart()

    def add(self, values: Floats, times: Floats) -> None:
        state = self.state
        waiting = len(state.rest)
        values = np.concatenate([state.rest, values])
        blocks = values[: len(values) // BLOCK * BLOCK].reshape(-1, BLOCK)
        state.rest = values[blocks.size :].tolist()
        if not len(blocks):
            return
        errors = blocks.std(axis=1, ddof=1) / BLOCK**0.5
        ends = times[BLOCK - 1 - waiting :: BLOCK]
        for mean, error, time in zip(blocks.mean(axis=1).tolist(), errors.tolist(), ends.tolist(), strict=True):
            state.means.append(mean)
            state.errors.append(error)
            state.times.append(time)
            size = len(state.means)
            if state.scale is not None and self._feed(mean, error):
                self._note_change()
            elif size in (2 * WARM_UP, LONGEST) or (state.scale is None and size >= WARM_UP):
                self._rescale()

    def level(self) -> tuple[float, float, int]:
        """The mean since the last change, its standard error, and the pairs that it rests on."""
        size = len(self.state.means)
        if not size:
            return float("nan"), float("nan"), 0
        return *_level(np.array(self.state.means), self.state.errors), size * BLOCK

    def _feed(self, mean: float, error: float) -> bool:
        """Whether this block shows a change. It is standardised and clipped, so neither unit nor outlier matters."""
        standard = (mean - self.state.centre) / max(self.state.scale or 0.0, error, 1e-9)
        return self._test.update(min(max(standard, -CLIP), CLIP))

    def _restart(self) -> bool:
        """Starts a new test on the kept blocks, and says whether they show a change."""
        self._test = PageHinkley(min_instances=WARM_UP // 2, delta=DELTA, threshold=THRESHOLD)
        return self.state.scale is not None and any(map(self._feed, self.state.means, self.state.errors))

    def _rescale(self) -> None:
        state = self.state
        state.scale = block_scale(np.array(state.means))
        self._keep_from(-KEPT)
        state.centre = float(np.median(state.means))
        if self._restart():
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

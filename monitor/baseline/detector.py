"""Finds the moments at which the mean of a value per pair changes, with river's Page-Hinkley test."""

import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.columns import Floats

BLOCK = 50  # pairs; their mean is near enough to normal, and Python is called once for them all
WARM_UP, LONGEST, KEPT = 20, 400, 100  # in blocks
DELTA, THRESHOLD, CLIP = 0.5, 12.0, 3.0  # in standard deviations of a block's mean
SUDDEN_SECONDS = 60.0  # no daily cycle moves far in this time


@cache
def _page_hinkley() -> Callable[..., Any]:
    """Its own module alone: the package `river.drift` would bring in scipy.stats, at 1 s and 70 MB."""
    import river

    spec = importlib.util.spec_from_file_location("page_hinkley", Path(river.__file__).parent / "drift/page_hinkley.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    test: Callable[..., Any] = module.PageHinkley
    return test


class State(msgspec.Struct):
    """The test itself is not stored. It is fed `means` again, which gives the same state."""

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
    """From differences, so that a step hardly counts; also between longer blocks, so that correlation does."""
    longer = means[: len(means) // 4 * 4].reshape(-1, 4).mean(axis=1) * 2
    return max((float(np.mean(np.diff(one) ** 2) / 2) ** 0.5 for one in (means, longer) if len(one) > 2), default=0.0)


class Detector:
    def __init__(self, state: State) -> None:
        self.state = state
        self._test = _page_hinkley()()
        self._restart()

    def add(self, values: Floats, times: Floats) -> None:
        state, waiting = self.state, len(self.state.rest)
        values = np.concatenate([state.rest, values])
        blocks = values[: len(values) // BLOCK * BLOCK].reshape(-1, BLOCK)
        state.rest = values[blocks.size :].tolist()
        if not len(blocks):
            return
        errors, ends = blocks.std(axis=1, ddof=1) / BLOCK**0.5, times[BLOCK - 1 - waiting :: BLOCK]
        for mean, error, time in zip(blocks.mean(axis=1).tolist(), errors.tolist(), ends.tolist(), strict=True):
            state.means.append(mean)
            state.errors.append(error)
            state.times.append(time)
            if state.scale is not None and self._feed(mean, error):
                self._note_change()
            elif (size := len(state.means)) in (2 * WARM_UP, LONGEST) or (state.scale is None and size >= WARM_UP):
                self._rescale()

    def level(self) -> tuple[float, float, int]:
        """The mean since the last change, its standard error, and the pairs that it rests on."""
        if not (size := len(self.state.means)):
            return float("nan"), float("nan"), 0
        return *_level(np.array(self.state.means), self.state.errors), size * BLOCK

    def _feed(self, mean: float, error: float) -> bool:
        """Standardised and bounded, so that neither the unit nor one wild pair matters."""
        standard = (mean - self.state.centre) / max(self.state.scale or 0.0, error, 1e-9)
        self._test.update(CLIP if standard > CLIP else -CLIP if standard < -CLIP else standard)
        return bool(self._test.drift_detected)

    def _restart(self) -> bool:
        self._test = _page_hinkley()(min_instances=WARM_UP // 2, delta=DELTA, threshold=THRESHOLD, alpha=1.0)
        return self.state.scale is not None and any(map(self._feed, self.state.means, self.state.errors))

    def _rescale(self) -> None:
        state = self.state
        state.scale = block_scale(np.array(state.means))
        self._keep_from(-KEPT)
        state.centre = float(np.median(state.means))
        if self._restart():
            self._note_change()

    def _note_change(self) -> None:
        state, means = self.state, np.array(self.state.means)
        # The change began where the means before and after differ most clearly.
        counts = np.arange(1, len(means))
        clarity = np.abs(np.cumsum(means - means.mean())[:-1]) / np.sqrt(counts * (len(means) - counts))
        start = int(np.argmax(clarity[:-2])) + 1
        state.count, state.at = state.count + 1, state.times[-1]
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

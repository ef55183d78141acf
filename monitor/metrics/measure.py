"""Turns a reading's summaries into values."""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats
from monitor.metrics.choice import Choice
from monitor.metrics.registry import Breakdown
from monitor.windows.reading import Reading
from monitor.windows.summaries.sums import SAMPLES


@dataclass(frozen=True)
class Measured:
    """One metric in one window. Arrays go by group; a value is NaN where it is undefined."""

    choice: Choice
    window: str
    value: Floats | Breakdown
    support: Floats
    excluded: Floats


def samples(reading: Reading, window: str) -> Floats:
    return reading.table(window, SAMPLES).total("samples")


def measure(choice: Choice, reading: Reading, window: str) -> Measured:
    metric, pairs = choice.metric, samples(reading, window)
    tables = [reading.table(window, summary) for summary in choice.summaries]
    with np.errstate(all="ignore"):
        value = metric.value(*tables, **choice.parameters)
    if not isinstance(value, Breakdown):
        value = np.where(np.isfinite(value) & (pairs > 0), value, np.nan)
    excluded = tables[0].total("excluded")
    return Measured(choice, window, value, metric.support(*tables) if metric.support else pairs - excluded, excluded)

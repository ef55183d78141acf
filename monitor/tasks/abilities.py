"""The traits that only some tasks have. A task gains them by inheriting a class here, or `CustomInputs`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np

from monitor.columns import Floats, Rows
from monitor.metrics.configured import ConfiguredMetric
from monitor.windows.accumulators import Accumulator

MOST_LOG_LOSS = 5.0  # that of a probability of 0.7%. Unbounded, one confident miss would outweigh hundreds of pairs


class Calibrator(Protocol):
    def __call__(self, scores: Floats) -> Floats:
        """Turns scores into probabilities."""


Calibrators = Sequence[Calibrator]


def capped_log_loss(probability: Floats) -> Floats:
    """The log loss of giving this probability to what happened."""
    losses: Floats = np.log(1 / probability.clip(np.exp(-MOST_LOG_LOSS), 1))
    return losses


class Drifting(ABC):
    """A task that can have the `drift` alert, for which a change detector watches one value per pair."""

    drift_is_bias: ClassVar[bool] = False  # whether that value is a signed error, which rises as predictions fall
    drift_subject: ClassVar[str]  # what the alert's name and condition call that value

    @abstractmethod
    def drift_signal(self, pairs: Rows) -> str:
        """Which value to watch, judging by a model's first pairs: `mpe`, `log_loss`, `error_rate` or `score`."""

    @abstractmethod
    def drift_values(self, signal: str, pairs: Rows) -> Floats:
        """The drift signal for each pair, or NaN. Bound it if possible, so that no wild pair sets the level."""


class Estimable(ABC):
    """A task whose metrics can be estimated without outcomes: a calibrated probability q counts as q of its class."""

    @abstractmethod
    def calibration_sets(self, pairs: Rows) -> list[Rows]:
        """The `score`, `outcome` (0 or 1) and `weight` to fit each calibrator to; no sets if no pair has scores."""

    def can_estimate(self, configured: ConfiguredMetric) -> bool:
        return True

    def with_expected_outcomes(self, predictions: Rows, calibrators: Calibrators) -> Rows:
        """The predictions, with any columns that the `expected` accumulators need."""
        return predictions

    def expected(self, real: Accumulator, calibrators: Calibrators) -> Accumulator:
        """An accumulator with the name and table of the real one, which reads predictions instead of pairs."""
        return real

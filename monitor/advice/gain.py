"""What a piece of advice would gain, and how sure that must be."""

from typing import TypedDict

# A gain helps if it is above 0 with this one-sided confidence. It is strict because a model gets several pieces of
# advice, and because folds share their training rows, which makes the sampling error look smaller than it is.
SURE_SHARE = 0.998
SURE_Z = 2.88  # that quantile of the normal distribution

INTERVAL_Z = 1.96  # of a two-sided 95% interval


class Gain(TypedDict):
    """A gain, which is positive if the advice is better, with its 95% interval."""

    gain: float
    gain_lower: float
    gain_upper: float
    helps: bool

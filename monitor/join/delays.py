"""How long after their predictions outcomes come, as counts that a histogram can be made of."""

import numpy as np

from monitor.columns import Floats
from monitor.config.values import DAY, HOUR, MINUTE

DELAY_BOUNDS = (1.0, 10.0, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 14 * DAY, 30 * DAY)

# The sum is kept in two whole numbers, and no delay adds more than ten years, so that neither can outgrow 64 bits.
_SECONDS = "delay_s"
_MILLISECONDS = "delay_ms"
_LONGEST = 3650 * DAY


def delay_key(bound: float) -> str:
    return f"delay_within_{bound:.0f}"


def count_delays(seconds: Floats) -> dict[str, int]:
    within = {delay_key(bound): int(np.count_nonzero(seconds <= bound)) for bound in (*DELAY_BOUNDS, np.inf)}
    whole, rest = divmod(round(1000 * float(seconds.clip(0, _LONGEST).sum())), 1000)
    return within | {_SECONDS: whole, _MILLISECONDS: rest}


def total_delay(counts: dict[str, int]) -> float:
    return counts.get(_SECONDS, 0) + counts.get(_MILLISECONDS, 0) / 1000

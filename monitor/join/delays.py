"""How long after their predictions outcomes come, as counts that a histogram can be made of."""

import numpy as np

from monitor.columns import Floats
from monitor.config.values import DAY, HOUR, MINUTE

DELAY_BOUNDS = (1.0, 10.0, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 14 * DAY, 30 * DAY)
DELAY_TOTAL = "delay_ms"


def delay_key(bound: float) -> str:
    return f"delay_within_{bound:.0f}"


def count_delays(seconds: Floats) -> dict[str, int]:
    within = {delay_key(bound): int(np.count_nonzero(seconds <= bound)) for bound in (*DELAY_BOUNDS, np.inf)}
    return within | {DELAY_TOTAL: round(1000 * float(np.maximum(seconds, 0).sum()))}

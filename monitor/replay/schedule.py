"""Decides when a replay evaluates the alerts on windows. The detector's alerts are exact without any evaluation."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.config.values import HOUR, MINUTE
from monitor.config.windows import CountWindow
from monitor.pipeline.plan import Plan
from monitor.replay.timeline import Timeline

# An evaluation costs as much as 20,000 rows. So without a window alert that pages, there are only enough of them for
# the `info` alerts, spread evenly over the rows.
SPARSE_EVALUATIONS = 50
FEWEST_ROWS = 20  # between two of those

# A fault stays in a window for the window's length, so this many evaluations in that length cannot miss its breach.
EVALUATIONS_A_WINDOW = 4

SETTLE_SECONDS = 6 * HOUR

_DRIFT_ROWS = 250  # a quarter of the drift detector's warm-up


class Pace(NamedTuple):
    """An evaluation is due once this many rows have come since the last, and this much time has passed."""

    rows: int
    seconds: float


def paces_of(plan: Plan, rows: int, every: float | None) -> list[Pace]:
    """The first of them to be due decides. `rows` counts all the replay's."""
    if every:
        return [Pace(1, every)]
    paces = [Pace(max(FEWEST_ROWS, rows // SPARSE_EVALUATIONS), MINUTE)]
    for alert in plan.alerts:
        if not alert.pages or alert.is_detected:
            continue
        if not alert.windows:
            paces.append(Pace(_DRIFT_ROWS, MINUTE))
        for window in alert.windows:
            if isinstance(window, CountWindow):
                paces.append(Pace(max(1, window.size // EVALUATIONS_A_WINDOW), MINUTE))
            else:
                fewest = max(1, alert.spec.min_samples // EVALUATIONS_A_WINDOW)
                paces.append(Pace(fewest, max(MINUTE, window.length / EVALUATIONS_A_WINDOW)))
    return paces


def settlements(plan: Plan, timeline: Timeline) -> Floats:
    """The moments at which to settle what is due, so that pairs reach the detector in about the order of their time."""
    if not (plan.config.settle and plan.detects and timeline.size):
        return np.empty(0)
    periods = [np.unique(rows["arrival"] // SETTLE_SECONDS) for rows in timeline.unordered()]
    moments: Floats = np.unique(np.concatenate(periods)) * SETTLE_SECONDS
    return moments

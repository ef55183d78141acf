"""The rows that a baseline keeps. Each has a `time`, and a `group`: its segment's position in the baseline's own."""

import numpy as np

from monitor.columns import Column, Floats, Rows, select, take
from monitor.roles import Role


def kept_columns(rows: Rows) -> Rows:
    return select(rows, Role.PREDICTION | Role.SEGMENT | Role.OUTCOME, "event")


def as_kept(rows: Rows, chosen: Rows) -> Rows:
    """`chosen` has the position (`row`), the `group` and the `time` of each row to keep."""
    kept = take(kept_columns(rows), chosen["row"])
    return kept | {"group": chosen["group"].astype(np.int32), "time": chosen["time"]}


def earliest_times(rows: Rows, groups: int) -> Floats:
    times = np.full(groups, np.inf)
    np.minimum.at(times, rows["group"], rows["time"])
    return times


def latest_times(rows: Rows, groups: int) -> Floats:
    times = np.full(groups, -np.inf)
    np.maximum.at(times, rows["group"], rows["time"])
    return times


def count_of_rarest(outcomes: Column) -> int:
    """How many rows have the rarest outcome. Lists count as all different."""
    return int(np.unique(outcomes, return_counts=True)[1].min()) if len(outcomes) and outcomes.dtype != object else 1

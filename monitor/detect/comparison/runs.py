"""Keeps a daemon's latest pairs while they are all of one side, so that a merger can match them with another's."""

import numpy as np
from msgspec import Struct

from monitor.columns import Rows, concat, length, size_in_bytes, take

FEWEST_ROWS = 32  # a shorter run is chance, in a daemon that has both sides
MOST_ROWS = 1024
MOST_BYTES = 256 << 10


class Run(Struct, frozen=True):
    """It is part of the fleet's wire format."""

    pairs: Rows
    names: dict[int, str]
    end: int  # how many pairs the daemon has compared so far


def extended(run: Rows, pairs: Rows) -> Rows:
    """The run after these further pairs. Both have the column `side`."""
    rows = concat([run, take(pairs, slice(-MOST_ROWS, None))])
    others = np.flatnonzero(rows["side"] != rows["side"][-1])
    start = max(others.max(initial=-1) + 1, length(rows) - MOST_ROWS)
    return {name: values[start:].copy() for name, values in rows.items()}


def to_send(run: Rows) -> Rows:
    """Nothing if it is short, and only its end if its rows are large."""
    if length(run) < FEWEST_ROWS:
        return {}
    count = max(length(run) * MOST_BYTES // size_in_bytes(run), 1)
    return {name: values[-count:] for name, values in run.items() if name != "side"}

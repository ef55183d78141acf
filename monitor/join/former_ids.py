"""Keeps ids joining that version 0.1.0 stored under another spelling, such as `1.0` for `1`.

Those events cannot be rewritten, since a waiting outcome has only the hash of its id. So the decoder notes the hash
that 0.1.0 would have given an event, where that differs, and the event takes it for as long as any stored one has it.
"""

import numpy as np

from monitor.columns import Rows, concat, select, take
from monitor.roles import Role
from monitor.store.events import Events
from monitor.store.index import IdIndex


def with_stored_ids(new: Rows, events: Events, index: IdIndex) -> Rows:
    """The new events without `former_id`, each under its former id if an earlier event has that one."""
    if "former_id" not in new:
        return new
    rows = dict(new)
    former = rows.pop("former_id")
    stored = events.read(index.find({"id_high": former, "id_low": former}))  # where it is 0, nothing is sought
    # The new events count too, since some may have waited in the inbox through the upgrade.
    known = concat(select(part, Role.POSITION, "id_high", "id_low") for part in (stored, rows))
    highs, firsts = np.unique(known["id_high"], return_index=True)
    nearest = take(known, firsts[highs.searchsorted(former).clip(max=len(highs) - 1)])
    is_known = (former != 0) & (nearest["id_high"] == former) & (nearest["seq"] < rows["seq"])
    return rows | {name: np.where(is_known, nearest[name], rows[name]) for name in ("id_high", "id_low")}

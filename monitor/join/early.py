"""The outcomes that have come for predictions which `settle` still holds."""

import numpy as np

from monitor.columns import Column, Rows, length, take
from monitor.decode.batch import OUTCOME, PREDICTION
from monitor.join.match import match
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger


def early_pairs(ledger: Ledger, index: IdIndex, events: Rows, default: Column, after: int, through: int) -> Rows:
    """The pairs that these stored events' ids would have formed between two `seq`, had nothing been held.

    An outcome that equals the `default` says no more than silence, so it forms none.
    """
    if not length(events):
        return {}
    seqs = np.union1d(index.find(events), events["seq"])
    rows = ledger.events.read(seqs[seqs <= through])
    if "outcome" not in rows:
        return {}
    rows.pop("due", None)
    rows["kind"] = rows["kind"] & np.where(rows["outcome"] == default, PREDICTION, PREDICTION | OUTCOME).astype(
        np.uint8
    )
    rows = take(rows, rows["kind"] != 0)
    is_new = rows["seq"] > after
    if not is_new.any():
        return {}
    return match(take(rows, ~is_new), take(rows, is_new), ledger.progress.first_seq, None).pairs


def early_pairs_of_step(ledger: Ledger, index: IdIndex, events: Rows, default: Column) -> Rows:
    """Those that a step's events have formed."""
    if not length(events):
        return {}
    # A prediction whose outcome was there first has a further bit.
    may_pair = (events["kind"] & (PREDICTION | OUTCOME) != 0) & (events["kind"] != PREDICTION)
    return early_pairs(ledger, index, take(events, may_pair), default, events["seq"][0] - 1, events["seq"][-1])

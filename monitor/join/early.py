"""The outcomes that have come for predictions which `settle` still holds."""

import numpy as np

from monitor.columns import Rows, distinct, length, take
from monitor.decode.batch import AGAIN, ANSWERED, OUTCOME, PREDICTION, REPEAT
from monitor.decode.events import Decoder
from monitor.join.match import match
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger


def early_pairs(ledger: Ledger, index: IdIndex, decoder: Decoder, events: Rows, after: int, through: int) -> Rows:
    """The pairs that these stored events' ids would have formed between two `seq`, had nothing been held.

    An outcome that equals the default says no more than silence, so it forms none.
    """
    if not length(events):
        return {}
    seqs = distinct(np.concatenate([index.find(events), events["seq"]]))
    rows = ledger.events.read(seqs[seqs <= through])
    if "outcome" not in rows:
        return {}
    rows.pop("due", None)
    # For an id that is predicted again, even such an outcome keeps the next one from the predictions before it.
    is_repeated = np.isin(rows["id_high"], rows["id_high"][rows["kind"] & AGAIN != 0])
    is_silence = (rows["outcome"] == decoder.default_outcome) & ~is_repeated
    rows["kind"] = rows["kind"] & np.where(is_silence, PREDICTION, PREDICTION | OUTCOME | REPEAT).astype(np.uint8)
    rows = take(rows, rows["kind"] != 0)
    is_new = rows["seq"] > after
    if not is_new.any():
        return {}
    pairs = match(take(rows, ~is_new), take(rows, is_new), ledger.progress.first_seq, decoder.task).pairs
    return take(pairs, pairs["outcome"] != decoder.default_outcome)


def early_pairs_of_step(ledger: Ledger, index: IdIndex, decoder: Decoder, events: Rows) -> Rows:
    """Those that a step's events have formed."""
    if not length(events):
        return {}
    may_pair = (events["kind"] & (OUTCOME | ANSWERED) != 0) | (events["met"] != 0)
    return early_pairs(ledger, index, decoder, take(events, may_pair), events["seq"][0] - 1, events["seq"][-1])

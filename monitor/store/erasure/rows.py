"""Erases events, pairs and texts. Call these inside a transaction."""

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from monitor.columns import Ints, Mask, Rows, blanked, concat, length, take
from monitor.decode.batch import Texts, awaits_outcome
from monitor.store.database import dumps
from monitor.store.erasure.traces import Traces, batches_with
from monitor.store.ledger import Ledger
from monitor.store.set_aside import drop_set_aside, read_set_aside

# Among all the stored events of some ids, the outcomes that wait for a prediction. Only the join can tell.
WaitingOutcomes = Callable[[Rows], Mask]


def erase_pairs(ledger: Ledger, traces: Traces) -> Ints:
    """Returns the `event` of each pair that it has erased."""
    blocks = ledger.pairs.blocks
    paired: list[int] = []
    for last in traces.pair_blocks(ledger):
        pairs = blocks.read(last)
        owned = traces.owns(pairs)
        if owned.any():
            paired += pairs["event"][owned].tolist()
            blocks.rewrite(last, take(pairs, ~owned))
    return np.array(paired, np.int64)


def erase_set_aside(ledger: Ledger, traces: Traces) -> None:
    for number, event in read_set_aside(ledger).items():
        if event.row["id_high"][0] in traces.highs:
            drop_set_aside(ledger, number)
            traces.ids.update(filter(None, event.texts.ids))


def erase_events(ledger: Ledger, traces: Traces, paired: Ints, waiting_outcomes: WaitingOutcomes) -> None:
    """An event leaves a blank row of no kind, since the id index may still lead to its `seq`."""
    events = ledger.events
    erased = []
    for last, block, _ in events.blocks.holding(traces.seqs):
        owned = traces.owns(block)
        if owned.any():
            erased.append(take(block | {"block": np.full(length(block), last)}, owned))
            events.blocks.rewrite(last, blanked(block, owned) | {"seq": block["seq"], "arrival": block["arrival"]})
    if not erased:
        return
    rows = concat(erased)
    waiting = {
        "predictions": awaits_outcome(rows, rows["kind"]) & ~np.isin(rows["seq"], paired),
        "outcomes": waiting_outcomes(rows),
    }
    counts = Counter(ledger.progress.counts)
    for kind, waits in waiting.items():
        events.count_waiting(kind, rows["block"][waits], -1)
        counts[f"pending_{kind}"] -= int(waits.sum())
    ledger.progress.counts = dict(counts)
    ledger.put(ledger.progress)


def erase_texts(ledger: Ledger, ids: Collection[str], names: dict[int, str]) -> None:
    sought = [*ids, *names.values()]
    for last in ledger.texts.lasts({}, {}):
        block = ledger.texts.read(last)
        changed = False
        for batch, texts in batches_with(block, sought):
            kept_ids = [None if id in ids else id for id in texts.ids]
            kept = Texts(kept_ids, {key: name for key, name in texts.segments.items() if key not in names})
            if kept != texts:
                block["texts"][batch] = dumps(kept)
                changed = True
        if changed:
            ledger.texts.rewrite(last, block)

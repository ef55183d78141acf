"""Finds what a ledger holds of some ids."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from monitor.columns import Column, Ints, Mask, Rows, length, select, take
from monitor.decode.batch import Texts, id_hashes
from monitor.decode.features import name_keys
from monitor.roles import Role
from monitor.store.ledger import Ledger
from monitor.store.texts import unpack_texts

_FEW = 20  # texts, for which a search of the bytes is quicker than unpacking them


@dataclass
class Traces:
    highs: Column  # the high words of the hashes of all the ids that are sought
    seqs: Ints  # of their events, also of those that have expired while their texts have not
    ids: set[str] = field(default_factory=set)  # those that were found
    names: dict[int, str] = field(default_factory=dict)  # all that their batches have
    keys: set[int] = field(default_factory=set)  # of the names that their own rows use
    numbers: set[float] = field(default_factory=set)  # their predictions and features

    def owns(self, rows: Rows) -> Mask:
        """Which of these events, pairs or rows made from them belong to the ids."""
        owned = np.isin(rows["event"] if "event" in rows else rows["seq"], self.seqs)
        if "event" in rows and "id_high" in rows:  # it outlasts the id's text
            owned |= np.isin(rows["id_high"], self.highs)
        return owned

    def without(self, rows: Rows) -> Rows:
        kept = take(rows, ~self.owns(rows)) if length(rows) else {}
        return kept if length(kept) else {}

    def pair_blocks(self, ledger: Ledger) -> list[int]:
        """The blocks that may hold their pairs."""
        if not len(self.seqs):
            return []
        return ledger.pairs.blocks.lasts({"last": self.seqs[0]}, {"event_from": self.seqs[-1]})


def find_traces(ledger: Ledger, ids: Collection[str]) -> Traces:
    """A prediction is found by its text, and any stored event by its hash: an outcome's id may have no text."""
    highs, lows = id_hashes(ids)
    by_hash = dict(zip(zip(highs.tolist(), lows.tolist(), strict=True), ids, strict=True))
    traces = Traces(highs, np.zeros(0, np.int64))
    seqs: list[int] = []
    for block in ledger.texts.after(0):
        for batch, texts in batches_with(block, ids):
            first = int(block["seq"][batch]) + 1 - len(texts.ids)
            found = {seq: id for seq, id in enumerate(texts.ids, first) if id and id in ids}
            seqs += found
            traces.ids.update(found.values())
            traces.names |= texts.segments if found else {}
    for events in ledger.events.after(0):
        alike = take(events, np.isin(events["id_high"], highs))
        for seq, high, low in zip(*(alike[name].tolist() for name in ("seq", "id_high", "id_low")), strict=True):
            if (high, low) in by_hash:
                seqs.append(seq)
                traces.ids.add(by_hash[high, low])
    traces.seqs = np.unique(np.array(seqs, np.int64))
    event_blocks = (block for _, block, _ in ledger.events.blocks.holding(traces.seqs))
    for rows in chain(event_blocks, ledger.pairs.blocks.read_many(traces.pair_blocks(ledger))):
        own = take(rows, traces.owns(rows))
        traces.keys |= name_keys(own)
        numeric = [values for values in select(own, Role.PREDICTION).values() if values.dtype == float]
        traces.numbers.update(*(values.tolist() for values in numeric))
    return traces


def batches_with(block: Rows, sought: Collection[str]) -> Iterator[tuple[int, Texts]]:
    """At least the batches in a block of texts that hold one of these, each with its position."""
    spellings = [text.encode() for text in sought] if len(sought) <= _FEW else [b""]
    for batch, packed in enumerate(block["texts"].tolist()):
        if any(spelling in packed for spelling in spellings):
            yield batch, unpack_texts(packed)


def names_used_by_others(ledger: Ledger, saved: Iterable[Rows], traces: Traces, keys: set[int]) -> set[int]:
    """Those of the `keys` that a row of another id uses: an event, a pair, or one of the `saved` rows."""
    used: set[int] = set()
    for rows in chain(saved, ledger.events.after(0), ledger.pairs.after(0)):
        if used == keys:
            break
        used |= keys & name_keys(traces.without(rows))
    return used

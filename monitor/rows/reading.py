"""Reads the selected rows with their texts, a slice at a time."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.columns import Rows, concat, length, size_in_bytes, take
from monitor.decode.batch import REPEAT
from monitor.decode.features import name_keys
from monitor.join.predictions import predictions_in
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import OpenStores
from monitor.pipeline.plan import Plan
from monitor.rows.selection import Selection
from monitor.store.ledger import Ledger

_BATCH_BYTES = 2 << 20  # of texts that are read between two pauses
_GATHERED_BYTES = 24 << 20
_WIDE_SPAN = 500_000  # events: several times what a slice covers if outcomes come in order


@dataclass(frozen=True)
class RowsWithTexts:
    """Without rows it only marks a pause."""

    rows: Rows = field(default_factory=dict)
    ids: list[str | None] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)  # of segment values and categories


def read_rows(model: Model, selection: Selection, now: float) -> Generator[RowsWithTexts, None, None]:
    """Stream by stream, in the order of joining. For the model's jobs. Others may run between slices.

    It gives what was stored when it began, less what expires on the way.
    """
    stores = OpenStores(model, now)
    yield from stores.guarding(_slices([opened.ledger for opened in stores.opened], model.plan, selection))


def _slices(ledgers: list[Ledger], plan: Plan, selection: Selection) -> Iterator[RowsWithTexts]:
    left = selection.limit
    for ledger in ledgers:
        for rows in _gathered(_selected(ledger, plan, selection, left)):
            yield from _with_texts(ledger, rows) if rows else [RowsWithTexts()]
            left -= length(rows)
        if not left:
            return


def _selected(ledger: Ledger, plan: Plan, selection: Selection, limit: float) -> Iterator[Rows]:
    clock = (plan.prediction_layout if selection.pending else plan.layout).clock
    bounds = {f"{clock}_to": selection.since}, {f"{clock}_from": selection.until}
    for rows in _waiting(ledger, plan) if selection.pending else ledger.pairs.blocks.slices(*bounds):
        chosen = np.flatnonzero(selection.matches(rows, clock, plan.config)) if length(rows) else np.zeros(0, int)
        chosen = chosen[: int(min(limit, len(chosen)))]
        yield take(rows, chosen) if len(chosen) else {}
        limit -= len(chosen)
        if not limit:
            return


def _gathered(slices: Iterator[Rows]) -> Iterator[Rows]:
    """Joins slices whose events lie scattered, since each of them would read the texts of the whole store."""
    held: list[Rows] = []
    for rows in slices:
        held += [rows] if rows else []
        is_scattered = bool(rows) and np.ptp(rows["event"]) > _WIDE_SPAN
        if is_scattered and sum(map(size_in_bytes, held)) < _GATHERED_BYTES:
            yield {}
        else:
            yield concat(held)
            held = []
    yield concat(held)


def _waiting(ledger: Ledger, plan: Plan) -> Iterator[Rows]:
    """The predictions that no pair has. A bit for each stored event says whether one does."""
    first = ledger.progress.first_seq
    last = ledger.progress.last_seq
    paired = np.zeros((last - first) // 8 + 1, np.uint8)
    for pairs in ledger.pairs.blocks.slices({"last": first}, {}):
        places = pairs["event"][(first <= pairs["event"]) & (pairs["event"] <= last)] - first
        np.bitwise_or.at(paired, places >> 3, (1 << (places & 7)).astype(np.uint8))
        yield {}
    fewest_waiting = 0 if plan.config.fields.censored else 1  # a block's note does not count censored predictions
    for events in ledger.events.blocks.slices({"waiting_predictions": fewest_waiting}, {"last": last}):
        predictions = predictions_in(take(events, events["kind"] & REPEAT == 0))
        if predictions:
            places = predictions["seq"] - first
            yield take(predictions, paired[places >> 3] >> (places & 7) & 1 == 0)


def _with_texts(ledger: Ledger, rows: Rows) -> Iterator[RowsWithTexts]:
    """Outcomes may come in any order, so the texts of a few pairs may lie all over the store."""
    order = np.argsort(rows["event"])
    seqs = rows["event"][order]
    keys = name_keys(rows)
    ids: list[str | None] = []
    names: dict[int, str] = {}
    while len(ids) < len(seqs):
        more, found = ledger.texts.find(seqs[len(ids) :], keys, _BATCH_BYTES)
        ids += more
        names |= found
        yield RowsWithTexts()
    yield RowsWithTexts(rows, [ids[at] for at in np.argsort(order).tolist()], names)

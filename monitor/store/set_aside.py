"""Accepted events that could not be processed. They stay in the ledger until another version of the code takes them."""

import msgspec
import numpy as np

from monitor.columns import Rows
from monitor.decode.batch import Batch, Texts
from monitor.decode.features import name_keys
from monitor.store.cache import code_fingerprint
from monitor.store.database import dumps, loads
from monitor.store.inbox import Inbox
from monitor.store.ledger import Ledger
from monitor.store.packing import pack, unpack
from monitor.store.texts import unpack_texts

_TABLE = "set_aside"  # by the event's number in the inbox


class AsideEvent(msgspec.Struct):
    packed: bytes
    texts: Texts
    code: str  # the fingerprint of the version that failed

    @property
    def row(self) -> Rows:
        return unpack(self.packed)


def set_aside_next(inbox: Inbox, ledger: Ledger) -> AsideEvent:
    """Moves the join past its next event. Call it inside a transaction that goes on to save the progress."""
    waiting = inbox.after(ledger.progress.joined, most_rows=1, most_bytes=1)
    texts = unpack_texts(waiting.texts[0])
    own_names = {key: texts.segments[key] for key in name_keys(waiting.rows) & texts.segments.keys()}
    event = AsideEvent(pack(waiting.rows), Texts(texts.ids, own_names), code_fingerprint())
    ledger.progress.joined += 1
    ledger.table(_TABLE).put(ledger.progress.joined, dumps(event))
    return event


def read_set_aside(ledger: Ledger) -> dict[int, AsideEvent]:
    if not ledger.progress.counts.get("set_aside"):
        return {}  # and it has no such table
    return {number: loads(stored, AsideEvent) for number, stored in ledger.table(_TABLE).scan(0)}


def drop_set_aside(ledger: Ledger, number: int) -> None:
    """Call it inside a transaction."""
    ledger.table(_TABLE).delete(number, number)


def retry_after_upgrade(inbox: Inbox, ledger: Ledger, now: float) -> None:
    """Accepts again what another version has set aside. After a crash in between, the join finds a duplicate."""
    for number, event in read_set_aside(ledger).items():
        if event.code != code_fingerprint():
            inbox.append([Batch(event.row | {"arrival": np.array([now])}, event.texts)])
            with ledger.transaction():
                drop_set_aside(ledger, number)

"""The parts of a stream whose store is open, and those who read its steps."""

import os
from dataclasses import dataclass
from typing import Protocol

from monitor.history.history import StreamHistory
from monitor.join.joiner import Joiner, Step, stored_steps
from monitor.pipeline.plan import Plan
from monitor.pipeline.schema import check_schema, schema_of
from monitor.pipeline.views import Views
from monitor.store.cache import Cache
from monitor.store.inbox import Inbox
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger
from monitor.store.records import Identity, IncidentSpan, IncidentSpans, Schema


class Consumer(Protocol):
    """Reads every step of one stream, and keeps its state elsewhere. Its positions are that stream's `seq`."""

    through: int  # how far it has read. The stream sets it
    saved_through: int  # how far its saved state has. Nothing after that expires

    def take_in(self, step: Step, opened: "Opened") -> None:
        """Steps read again from the store have no `corrected` pairs."""

    def save(self, now: float) -> None:
        """Brings `saved_through` up to `through`. It is called outside any transaction."""


@dataclass(frozen=True)
class Opened:
    identity: str
    ledger: Ledger
    cache: Cache
    index: IdIndex
    joiner: Joiner
    views: Views
    history: StreamHistory


def claim(ledger: Ledger, inbox: Inbox, plan: Plan, first_incidents: list[IncidentSpan]) -> Identity:
    """Checks that the ledger suits the config, and writes what it must know from the start."""
    stored = ledger.get(Schema)
    if stored and inbox.accepted:
        check_schema(stored, plan, ledger.path.parent)
    identity = ledger.get(Identity) or Identity(os.urandom(8).hex())
    with ledger.transaction():
        ledger.put(schema_of(plan))
        ledger.put(identity)
        if first_incidents and not (ledger.get(IncidentSpans) or IncidentSpans()).spans:
            ledger.put(IncidentSpans(first_incidents))
    return identity


def feed_stored(consumer: Consumer, opened: Opened) -> None:
    for step in stored_steps(opened.ledger, consumer.through):
        consumer.take_in(step, opened)
        consumer.through = step.through
    consumer.through = opened.ledger.progress.last_seq


def expire_pairs(opened: Opened, plan: Plan, until: float, now: float) -> None:
    """A pair stays while it can be corrected or a pane rebuilt from it; texts, while they may name a new segment."""
    ledger = opened.ledger
    views = opened.views
    max_delay = plan.config.max_delay
    pairs_stay = max(max_delay, plan.layout.lifetime)
    pairs_from = min(until - pairs_stay, views.undo_needs_from)
    texts_from = min(until - min(pairs_stay, plan.layout.idle_limit), views.undo_needs_from) - max_delay
    unneeded = min(ledger.progress.first_seq - 1, views.saved_through)
    last_pair = min(ledger.pairs.blocks.last_arrived_by(pairs_from), unneeded)
    opened.history.expire_through(last_pair, views.latest_time, now)
    ledger.drop_texts(min(ledger.texts.last_arrived_by(texts_from), unneeded))

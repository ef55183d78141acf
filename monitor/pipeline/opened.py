"""The parts of a stream whose store is open, and those who read its steps."""

from dataclasses import dataclass
from typing import Protocol

from monitor.history.history import StreamHistory
from monitor.join.joiner import Joiner, Step, stored_steps
from monitor.pipeline.views import Views
from monitor.store.cache import Cache
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger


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


def feed_stored(consumer: Consumer, opened: Opened) -> None:
    for step in stored_steps(opened.ledger, consumer.through):
        consumer.take_in(step, opened)
        consumer.through = step.through
    consumer.through = opened.ledger.progress.last_seq

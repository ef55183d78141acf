"""One store with its join and its windows."""

import math
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.errors import StoreError
from monitor.join.joiner import STEP_ROWS, Joiner, Progress, Step
from monitor.pipeline.parts import Part
from monitor.pipeline.plan import Plan
from monitor.pipeline.views import Views
from monitor.store.database import failure
from monitor.store.folder import make_folder
from monitor.store.inbox import Inbox
from monitor.store.ledger import Ledger

# Unless someone asks for a report, events wait this long for the join: fewer, larger blocks are cheaper to keep.
JOIN_SECONDS = 5.0


@dataclass(frozen=True)
class Opened:
    ledger: Ledger
    joiner: Joiner
    views: Views


class Stream:
    """`inbox` and the attributes are for any thread; the methods are for one at a time.

    A source that feeds it keeps `watermark`: every event that was sent before that moment has been accepted.
    Nothing expires or settles on a later clock, so a source that is behind loses no pair.
    """

    def __init__(self, folder: Path, plan: Plan, now: float, durable: bool) -> None:
        self.folder, self._plan, self._durable = folder, plan, durable
        self._opened: Opened | None = None
        self._joined_at = now
        self.progress = Progress()
        self.reported = 0  # how many of the inbox's events the last report holds
        self.watermark = math.inf
        self.rebuilding = False
        try:
            make_folder(folder)
        except OSError as error:
            raise failure(folder, error) from error
        self.inbox = Inbox(folder, durable)
        try:
            with self.opened(now):
                pass
        except BaseException:
            self.inbox.close()
            raise

    @property
    def unprocessed(self) -> int:
        return self.inbox.accepted - self.progress.joined

    @contextmanager
    def opened(self, now: float) -> Iterator[Opened]:
        """After any failure, memory may be ahead of the disk. It is thrown away, and read again on the next use."""
        try:
            self._opened = self._opened or self._open(now)
            yield self._opened
        except BaseException as error:
            self._shut()
            if isinstance(error, sqlite3.Error):
                raise failure(self.folder / "ledger.sqlite", error) from error
            raise

    def start_rebuilding(self) -> None:
        """A source has a backlog to read: until it moves the watermark, nothing expires and no verdict changes."""
        self.watermark = 0.0
        self.rebuilding = True

    def end_rebuilding(self) -> None:
        self.rebuilding = False

    def set_watermark(self, moment: float) -> None:
        """Every event that was sent before this moment has been accepted."""
        self.watermark = moment

    def catch_up(self, now: float, leaving: int = 0) -> None:
        """Joins what has been accepted so far, except for at most `leaving` events."""
        target = self.inbox.accepted - leaving
        with self.opened(now) as opened:
            while self.progress.joined < target:
                self._step(opened, opened.joiner.take_accepted, now)
                self.inbox.discard(self.progress.joined)
                self._joined_at = now

    def settle(self, now: float) -> None:
        until = min(now, self.watermark)
        with self.opened(now) as opened:
            if opened.ledger.events.any_due(until):
                self.catch_up(now)
            while opened.ledger.events.any_due(until):
                self._step(opened, lambda: opened.joiner.settle(until), now)

    def expire_events(self, now: float) -> None:
        """Drops old events, panes and segments. Pairs and their texts stay."""
        until = min(now, self.watermark)
        with self.opened(now) as opened:
            opened.views.expire(until)
            while events := opened.ledger.events.last_arrived_by(until - self._plan.config.max_delay):
                self.catch_up(now)
                with opened.ledger.transaction():
                    opened.joiner.expire_through(events)

    def expire(self, now: float) -> None:
        self.expire_events(now)
        max_delay, layout = self._plan.config.max_delay, self._plan.layout
        until = min(now, self.watermark)
        with self.opened(now) as opened:
            ledger, views = opened.ledger, opened.views
            if self.progress.first_seq > max(views.saved_through, 1) + STEP_ROWS and self._durable:
                self._save(opened, now)  # nothing else can go until a snapshot covers it
            # A pair stays while it can be corrected or a pane rebuilt from it; texts, while it may name a new segment.
            pairs_stay = max(max_delay, layout.lifetime)
            pairs = min(ledger.pairs.last_arrived_by(until - pairs_stay), views.saved_through)
            texts = ledger.last_texts_arrived_by(until - max_delay - min(pairs_stay, layout.idle_limit))
            texts = min(texts, views.saved_through)
            if pairs or texts:
                with ledger.transaction():
                    ledger.pairs.drop_through(pairs)
                    ledger.drop_texts_through(texts)
            ledger.give_back_space()
            self.inbox.give_back_space()

    def sweep_index(self, now: float, budget: int) -> None:
        with self.opened(now) as opened:
            opened.ledger.events.index.sweep(budget, self.progress.first_seq, self.progress.last_seq)

    def tidy(self, now: float, index_budget: int) -> None:
        """The work that only bounds memory and the length of a restart."""
        self.catch_up(now, leaving=0 if abs(now - self._joined_at) >= JOIN_SECONDS else STEP_ROWS - 1)
        self.sweep_index(now, index_budget)
        with self.opened(now) as opened:
            if opened.views.wants_saving(now):
                self._save(opened, now)

    def part(self, now: float, name: str | None = None) -> Part:
        """Its accumulators, with every event accepted so far. Without a `name`, no other store holds these events."""
        state = self.rebuilding, self.watermark  # first: a rebuild ends with its last events in the inbox
        self.catch_up(now)
        with self.opened(now) as opened:
            progress, aggregates = opened.joiner.progress, opened.views.read(now)
            return Part(name or self._identity, aggregates, progress.counts, dict(progress.times), *state)

    def check(self, plan: Plan) -> None:
        """Refuses a config under which the stored events would be misread."""
        if self.inbox.accepted:
            _check_meaning(_meaning(self._plan), plan, self.folder)

    def reconfigure(self, plan: Plan, now: float) -> None:
        self._close_ledger(now)
        self._plan = plan

    def close(self, now: float) -> None:
        try:
            self._close_ledger(now)
        finally:
            self.inbox.close()

    def _open(self, now: float) -> Opened:
        ledger = Ledger(self.folder, self._durable)
        try:
            meaning = _Meaning(*stored) if (stored := ledger.get("meaning")) else None
            if self.inbox.accepted and meaning:
                _check_meaning(meaning, self._plan, self.folder)
            joiner = Joiner(self.inbox, ledger, self._plan.decoder)
            if self.inbox.accepted < joiner.progress.joined or self.inbox.first > joiner.progress.joined + 1:
                raise StoreError(f"the files in {self.folder} are not from one moment. Restore them together")
            if meaning != _meaning(self._plan):
                with ledger.transaction():
                    ledger.put("meaning", _meaning(self._plan))
            if not ledger.get("identity"):
                with ledger.transaction():
                    ledger.put("identity", os.urandom(8).hex())
            self.progress, self._identity = joiner.progress, str(ledger.get("identity"))
            return Opened(ledger, joiner, Views(ledger, self._plan, now))
        except BaseException:
            ledger.close()
            raise

    def _step(self, opened: Opened, join: Callable[[], Step], now: float) -> None:
        layout = self._plan.layout
        with opened.ledger.transaction():
            step = join()
            if layout.timed and not self.rebuilding:
                late = np.count_nonzero(step.pairs[layout.clock] < step.pairs["arrival"] - layout.reach)
                opened.joiner.count({"late_pairs": int(late)})
        opened.views.take_in(step, now)

    def _save(self, opened: Opened, now: float) -> None:
        with opened.ledger.transaction():
            opened.views.save(self.progress.last_seq, now)

    def _close_ledger(self, now: float) -> None:
        try:
            if self._opened and self._durable:
                self._save(self._opened, now)
        except StoreError:
            pass  # the next start reads more pairs instead
        finally:
            self._shut()

    def _shut(self) -> None:
        if self._opened:
            self._opened.ledger.close()
        self._opened = None


class _Meaning(NamedTuple):
    """The settings that give stored values their meaning. A class is stored as its position."""

    task: str
    scores: str
    classes: list[str]


def _meaning(plan: Plan) -> _Meaning:
    return _Meaning(plan.config.task, plan.config.scores, list(plan.config.classes or ()))


def _check_meaning(stored: _Meaning, plan: Plan, folder: Path) -> None:
    new = _meaning(plan)
    new = new._replace(classes=new.classes[: len(stored.classes) or None])
    for key, was, now in zip(_Meaning._fields, stored, new, strict=True):
        if was != now:
            raise StoreError(
                f"model {plan.name!r} has events stored with `{key}: {was}`, which this config would misread. "
                f"Put that back (new classes may go at the end), rename the model, or move {folder} aside"
            )

"""One store with its join and its windows."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from monitor.decode.batch import Batch
from monitor.errors import DamageError, StoreError
from monitor.history.history import StreamHistory
from monitor.join.joiner import STEP_ROWS, Joiner, Step
from monitor.pipeline.opened import Consumer, Opened, claim, expire_pairs, feed_stored
from monitor.pipeline.parts import Part
from monitor.pipeline.plan import Plan
from monitor.pipeline.schema import check_schema, schema_of
from monitor.pipeline.suspects import Suspects
from monitor.pipeline.views import Views
from monitor.store.cache import Cache
from monitor.store.checkpoints import Checkpoint
from monitor.store.folder import make_folder
from monitor.store.inbox import Inbox
from monitor.store.index import IdIndex
from monitor.store.ledger import LEDGER, Ledger
from monitor.store.migration import migrate
from monitor.store.records import IncidentSpan, Progress
from monitor.store.rewriting import remove_draft
from monitor.store.set_aside import retry_after_upgrade

log = logging.getLogger(__name__)

# Unless someone asks for a report, events wait this long for the join: fewer, larger blocks are cheaper to keep.
JOIN_SECONDS = 5.0


class Stream:
    """`accept` and the attributes are for any thread; the other methods are for one at a time.

    A source that feeds it keeps `watermark`: every event that was sent before that moment has been accepted.
    Nothing expires or settles on a later clock, so a source that is behind loses no pair.
    """

    def __init__(
        self, folder: Path, plan: Plan, now: float, durable: bool, incidents: Sequence[IncidentSpan] = ()
    ) -> None:
        """The files are opened when they are first used. A store that knows of no incident is told of `incidents`."""
        self.folder = folder
        self._first_incidents = list(incidents)
        self._plan = plan
        self._durable = durable
        self._inbox: Inbox | None = None
        self._opened: Opened | None = None
        self._consumers: list[Consumer] = []
        self._suspects = Suspects(folder)
        self._joined_at = now
        self._last_failure = f"the store in {folder} is not open"
        self.damage: str | None = None  # once it is found, the files are left alone until a reload
        self.progress = Progress()
        self.reported = 0  # how many of the inbox's events the last report holds
        self.watermark = math.inf
        self.rebuilding = False

    @property
    def inbox(self) -> Inbox:
        if self._inbox is None:
            raise StoreError(self._last_failure)
        return self._inbox

    @property
    def accepted(self) -> int:
        inbox = self._inbox
        return inbox.accepted if inbox else self.progress.joined

    @property
    def unprocessed(self) -> int:
        return self.accepted - self.progress.joined

    def accept(self, batches: Sequence[Batch], checkpoints: Mapping[str, Checkpoint | None] | None) -> None:
        with self._noting_damage():
            self.inbox.append(batches, checkpoints)

    @contextmanager
    def opened(self, now: float) -> Iterator[Opened]:
        """After any failure, memory may be ahead of the disk. It is thrown away, and read again on the next use."""
        try:
            with self._noting_damage():
                yield self._opened or self._open(now)
        except BaseException as error:
            self._last_failure = str(error)
            self._shut()
            raise

    def open(self, now: float) -> None:
        with self.opened(now):
            pass

    def is_open(self, opened: Opened) -> bool:
        """Whether these files have stayed open. Work that pauses must ask, since they may be closed at any pause."""
        return self._opened is opened

    def add_consumer(self, consumer: Consumer, now: float) -> None:
        """It first gets the stored events and pairs after its `through`."""
        with self.opened(now) as opened:
            feed_stored(consumer, opened)
        self._consumers.append(consumer)

    def remove_consumer(self, consumer: Consumer) -> None:
        self._consumers = [one for one in self._consumers if one is not consumer]

    def set_incidents(self, spans: list[IncidentSpan], now: float) -> None:
        """These spans of event time, and no others, are incidents. Baselines learn nothing from them."""
        with self.opened(now) as opened:
            opened.views.set_incidents(spans)

    def reset_baselines(self, now: float) -> None:
        """Baselines and drift detection begin anew with the next prediction."""
        self.catch_up(now)
        with self.opened(now) as opened:
            opened.views.save(now)
            opened.ledger.reset_baselines()
        self._shut()

    def latest_time(self, now: float) -> float:
        """The time of the latest pair that has been joined, on the windows' clock."""
        with self.opened(now) as opened:
            return opened.views.latest_time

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
        self.open(now)
        target = self.accepted - leaving
        while self.progress.joined < target:
            self.join_step(now)

    def join_step(self, now: float) -> None:
        """Call it only while some events are unprocessed."""
        with self.opened(now) as opened:
            joined = self.progress.joined
            if not self._durable:
                self._step(opened, opened.joiner.take_accepted, now)
            elif self._suspects.is_guilty(joined):
                with opened.ledger.transaction():
                    id = opened.joiner.set_aside(now)
                log.error(
                    "%s: event %d (id %.200r) is set aside: %.300r", self.folder, joined + 1, id, self._suspects.cause
                )
            else:
                with self._suspects.attempt(joined, self.unprocessed) as most:
                    self._step(opened, lambda: opened.joiner.take_accepted(most), now)
            self.inbox.discard(self.progress.joined)
        self._joined_at = now

    def settle(self, now: float) -> None:
        until = min(now, self.watermark)
        with self.opened(now) as opened:
            if opened.ledger.events.any_due(until):
                self.catch_up(now)
            while opened.ledger.events.any_due(until):
                self._settle_some(opened, until, now)

    def expire_events(self, now: float) -> None:
        """Drops old events, panes and segments. Pairs and their texts stay."""
        until = min(now, self.watermark)
        with self.opened(now) as opened:
            opened.views.expire(until)
            while last := opened.ledger.events.blocks.last_arrived_by(until - self._plan.config.max_delay):
                self.catch_up(now)
                self._save_through(opened, last, now)
                with opened.ledger.transaction():
                    opened.joiner.expire_through(last)

    def expire(self, now: float) -> None:
        self.expire_events(now)
        with self.opened(now) as opened:
            expire_pairs(opened, self._plan, min(now, self.watermark), now)
            for file in opened.ledger, opened.cache, self.inbox:
                file.give_back_space()

    def sweep_index(self, now: float, budget: int) -> None:
        with self.opened(now) as opened:
            opened.index.sweep(budget)

    def tidy(self, now: float, index_budget: int) -> None:
        """The work that only bounds memory and the length of a restart."""
        self.catch_up(now, leaving=0 if abs(now - self._joined_at) >= JOIN_SECONDS else STEP_ROWS - 1)
        self.sweep_index(now, index_budget)
        with self.opened(now) as opened:
            if opened.views.wants_saving(now):
                opened.views.save(now)
                self._save_through(opened, self.progress.last_seq, now)

    def part(self, now: float, name: str | None, joining: bool) -> Part:
        """Its accumulators; if `joining`, with every event accepted so far.

        Without a `name`, no other store holds these events.
        """
        # Read first, since a rebuild ends with its last events still in the inbox.
        rebuilding = self.rebuilding
        watermark = self.watermark
        if joining:
            self.catch_up(now)
        with self.opened(now) as opened:
            aggregates = opened.views.read(now)
            times = dict(self.progress.times)
            counts = self.progress.counts | {"events": self.progress.joined}
            return Part(name or opened.identity, aggregates, counts, times, rebuilding, watermark)

    def spill(self) -> None:
        """Call it between jobs, since it closes the store if that has to be read again."""
        if self._opened and self._opened.views.may_have_lost_rows:
            self._shut()
        elif self._opened:
            self._opened.views.spill()

    def release_files(self, now: float) -> None:
        """They are opened again when they are next used. The inbox stays open while events keep coming."""
        if self._opened:
            with self.opened(now) as opened:
                opened.ledger.release()
                opened.cache.file.release()
                last_event = max(self.progress.times.values(), default=-math.inf)
                self.inbox.release(keep_log=self.unprocessed > 0 or 0 <= now - last_event < JOIN_SECONDS)

    def check(self, plan: Plan) -> None:
        """Refuses a config under which the stored events would be misread."""
        if self.accepted and not self.damage:
            check_schema(schema_of(self._plan), plan, self.folder)

    def reconfigure(self, plan: Plan, now: float) -> None:
        """As a restart does, it closes the files and opens them again. So a damaged store gets another try."""
        if self.damage:
            self.close(now)
            self.damage = None
        self._close_ledger(now)
        self._plan = plan

    def close(self, now: float) -> None:
        try:
            self._close_ledger(now)
        finally:
            if self._inbox:
                self._inbox.close()
            self._inbox = None

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        if self.damage:
            raise DamageError(self.damage)
        try:
            yield
        except DamageError as error:
            self.damage = str(error)
            raise

    def _open(self, now: float) -> Opened:
        with ExitStack() as undo:
            inbox = self._inbox
            if inbox is None:
                make_folder(self.folder)
                remove_draft(self.folder / LEDGER)
                migrate(self.folder)
                inbox = Inbox(self.folder, self._durable)
                undo.callback(inbox.close)
            ledger = Ledger(self.folder, self._durable)
            undo.callback(ledger.close)
            progress = ledger.progress
            inbox.check_continues(progress.joined)
            identity = claim(ledger, inbox, self._plan, self._first_incidents)
            self._first_incidents = []
            retry_after_upgrade(inbox, ledger, now)
            cache = Cache(self.folder, identity, self._durable)
            undo.callback(cache.close)
            index = IdIndex(cache, ledger)
            joiner = Joiner(inbox, ledger, index, self._plan.decoder)
            views = Views(ledger, cache, self._plan, progress.last_seq + inbox.accepted - progress.joined, now)
            history = StreamHistory(ledger, self._plan.layout, self._plan.zone)
            opened = Opened(identity.id, ledger, cache, index, joiner, views, history)
            for consumer in self._consumers:
                feed_stored(consumer, opened)
            undo.pop_all()
        self.progress = progress
        self._inbox = inbox
        self._opened = opened
        return opened

    def _step(self, opened: Opened, join: Callable[[], Step], now: float) -> None:
        """It commits last, so that the ledger never holds an event on which the windows or the detector fail."""
        layout = self._plan.layout
        with opened.ledger.transaction():
            step = join()
            if layout.timed and not self.rebuilding:
                late = np.count_nonzero(step.pairs[layout.clock] < step.pairs["arrival"] - layout.reach)
                opened.joiner.count({"late_pairs": int(late)})
            opened.views.take_in(step, now)
            opened.history.correct(step.corrected)
            opened.history.correct(step.withdrawn)
            for consumer in self._consumers:
                consumer.take_in(step, opened)
        for consumer in self._consumers:
            consumer.through = step.through

    def _settle_some(self, opened: Opened, until: float, now: float) -> None:
        """After a failure the markers go through the inbox, so that the one at fault can be found and set aside."""
        if self._suspects.settling_has_failed:
            with opened.ledger.transaction():
                opened.joiner.settle_later(until)
            self._suspects.acquit_settling()
            self.catch_up(now)
        else:
            with self._suspects.settling() if self._durable else nullcontext():
                self._step(opened, lambda: opened.joiner.settle(until), now)

    def _save_through(self, opened: Opened, seq: int, now: float) -> None:
        """Saves whatever would otherwise need the events up to `seq` after a restart."""
        readers: list[Views | Consumer] = [opened.views, *self._consumers]
        for reader in readers:
            if self._durable and reader.saved_through < seq:
                reader.save(now)

    def _close_ledger(self, now: float) -> None:
        try:
            if self._opened and self._durable and not self.damage:
                with suppress(StoreError):  # the next start reads more pairs instead
                    self._opened.views.save(now)
                    self._save_through(self._opened, self.progress.last_seq, now)
        finally:
            self._shut()

    def _shut(self) -> None:
        if self._opened:
            self._opened.views.close()
            self._opened.ledger.close()
            self._opened.cache.close()
        self._opened = None

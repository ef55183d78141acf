"""Runs the dispatcher in the daemon: looks at the models, saves what was decided, and only then sends it."""

import asyncio
import logging
import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.config.notify import Receiver
from monitor.config.values import DAY
from monitor.errors import StoreError, UserError
from monitor.history.calendar import By
from monitor.notify.dispatcher import Channel, Dispatcher
from monitor.notify.errors import PartlyDelivered
from monitor.notify.firing import is_timing
from monitor.notify.mailbox import ready_to_send, remove
from monitor.notify.messages import Message, message_of
from monitor.notify.report import report_message
from monitor.notify.sending import root_url, send_message, tracks_alerts
from monitor.pipeline.explaining import unexplained
from monitor.pipeline.model import Model
from monitor.pipeline.stream import JOIN_SECONDS
from monitor.service.observe import observe
from monitor.service.worker import TICK_SECONDS
from monitor.status.describe import describe, lead_window
from monitor.status.page import ReportSection
from monitor.status.period_report import PeriodReport, read_period_report
from monitor.status.view import View
from monitor.store.notifications import QueuedChange, load_notifications, save_notifications

if TYPE_CHECKING:
    from monitor.service.daemon import Daemon

log = logging.getLogger(__name__)

IDLE_SECONDS = 15.0  # between reports while nothing happens, as with Prometheus's usual scrapes
CLOSING_SECONDS = 5.0  # for a delivery that is under way, which would otherwise be repeated after the restart


class Notifier:
    """Its methods are for the event loop. Each receiver has a task of its own, so a dead one holds up no other."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._clock = daemon.pipeline.clock
        self._data_dir = daemon.pipeline.folder.path
        reads_kafka = not daemon.merger and any(model.kafka for model in daemon.config.models.values())
        self._saved = load_notifications(self._data_dir)
        self.dispatcher = Dispatcher(deepcopy(self._saved), self._clock(), reads_kafka)
        self._saving = asyncio.Lock()
        self._save_failure: str | None = None
        self._refreshed_at = -math.inf
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._is_closing = False
        self._watching: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Call it once the daemon knows its port, which links need."""
        self.reconfigure()
        self._watching = asyncio.create_task(self._watch_forever())

    def reconfigure(self) -> None:
        self.dispatcher.configure(self._daemon.config.receivers, self._clock())

    async def forget_causes(self, model: str) -> None:
        self.dispatcher.forget_causes(model)
        await self._save()

    async def close(self) -> None:
        if self._watching:
            self._watching.cancel()
        self._is_closing = True
        if self._sending:
            await asyncio.wait(self._sending.values(), timeout=CLOSING_SECONDS)
        for task in self._sending.values():
            task.cancel()
        await self._save()

    async def _watch_forever(self) -> None:
        while True:
            try:
                if self.dispatcher.channels:
                    await self._review()
                await self._save()
                self._sending = {name: task for name, task in self._sending.items() if not task.done()}
                for name in self.dispatcher.channels.keys() - self._sending.keys():
                    self._sending[name] = asyncio.create_task(self._send_all(name, self.dispatcher.channels[name]))
            except Exception:
                log.exception("cannot decide which messages to send")
                await asyncio.sleep(IDLE_SECONDS)
            await asyncio.sleep(TICK_SECONDS)

    async def _review(self) -> None:
        daemon = self._daemon
        has_events = any(model.unreported for model in daemon.pipeline.models.values())
        is_busy = has_events or any(map(is_timing, self.dispatcher.state.models.values()))
        if abs(self._clock() - self._refreshed_at) >= (JOIN_SECONDS if is_busy else IDLE_SECONDS):
            self._refreshed_at = self._clock()
            await daemon.worker.refresh()
        models = daemon.pipeline.models
        # Asked first: the worker may store a cause meanwhile, and then the report that is read next has it.
        awaiting_cause = [name for name, model in models.items() if _awaits_cause(model)]
        observations = {name: observe(daemon, model) for name, model in models.items()}
        self.dispatcher.review(observations, awaiting_cause, self._clock())

    async def _save(self) -> None:
        """If the disk is full, messages go out all the same: that is one of the things they tell of."""
        await asyncio.shield(self._save_changes())  # a cancelled caller must not free the lock in mid-write

    async def _save_changes(self) -> None:
        async with self._saving:
            if self.dispatcher.state == self._saved:
                return
            state = deepcopy(self.dispatcher.state)
            try:
                await asyncio.to_thread(save_notifications, self._data_dir, state)
            except StoreError as error:
                if str(error) != self._save_failure:
                    log.error("a restart may repeat or lose messages: %s", error)
                self._save_failure = str(error)
            else:
                self._saved = state
                self._save_failure = None

    async def _send_all(self, name: str, channel: Channel) -> None:
        """Sends until nothing is left to try just now."""
        while not self._is_closing and name in self.dispatcher.channels:
            due = ready_to_send(channel.mailbox, tracks_alerts(channel.receiver))
            if self._is_report_due(channel):
                due.append([])
            changes = channel.choose(due, self._clock())
            if changes is None:
                return
            await self._save()
            await self._send(name, channel, changes)
            await self._save()

    async def _send(self, name: str, channel: Channel, changes: list[QueuedChange]) -> None:
        """Without `changes`, it sends the report."""
        root = root_url(self._daemon.config, self._daemon.listen)
        now = self._clock()
        try:
            message = message_of(changes, root, now) if changes else await self._report(channel, root, now)
            await send_message(message, name, channel.receiver, root)
        except Exception as error:
            # The text of an unforeseen error might quote the URL.
            reason = str(error) if isinstance(error, UserError) else f"an internal error ({type(error).__name__})"
            if reason != channel.error:
                log.error("sending to the receiver %s fails: %s", name, reason)
            channel.fail(reason, self._clock())
            if not isinstance(error, PartlyDelivered):
                return
            channel.failures = 0
        else:
            log.info("sent to the receiver %s: %s", name, message.title)
            channel.succeed()
        remove(channel.mailbox, changes)
        if not changes:
            channel.mailbox.reported_at = now

    def _is_report_due(self, channel: Channel) -> bool:
        """Its schedule is in the first model's zone, as the times on its page are."""
        now = self._clock()
        models = self._models_of(channel.receiver)
        return bool(models) and self.dispatcher.speaks(now) and channel.is_report_due(models[0].plan.zone, now)

    async def _report(self, channel: Channel, root: str, now: float) -> Message:
        daemon = self._daemon
        since = channel.mailbox.reported_at or now
        by: By = "hour" if now - since < 2 * DAY else "day"
        sections = []
        await daemon.worker.refresh()
        for model in self._models_of(channel.receiver):
            period = PeriodReport(model.plan, by, since, now, [])
            with suppress(StoreError):  # its status says what is wrong, and the other models are still reported
                period = await daemon.read_history(model, read_period_report(model, since, by, now))
            seen = observe(daemon, model)
            # A report that is tried again would otherwise tell of its own failure in place of the model's state.
            of_receivers = self.dispatcher.notices(model.plan.name)
            seen = replace(seen, notices=[notice for notice in seen.notices if notice not in of_receivers])
            history = daemon.worker.histories.by_model.get(model.plan.name)
            view = View(window=lead_window(seen.report))
            status = await asyncio.to_thread(describe, seen.report, history, seen=seen, view=view)  # with no row
            sections.append(ReportSection(period, status))
        return await asyncio.to_thread(report_message, sections, since, root, now)

    def _models_of(self, receiver: Receiver) -> list[Model]:
        return [model for name, model in self._daemon.pipeline.models.items() if receiver.covers(name)]


def _awaits_cause(model: Model) -> bool:
    return model.report.is_in_incident and any(one.closed_at is None for one in unexplained(model))

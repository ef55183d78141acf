"""Everything that the notifier decides, with no thread, file or network: it is handed what it sees, and the time."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from monitor.config.notify import Receiver
from monitor.config.values import MINUTE
from monitor.health.observation import Observation
from monitor.notify import firing
from monitor.notify.mailbox import drop_stale, is_owed, queue
from monitor.store.notifications import AlertGroup, Mailbox, ModelAlerts, NotifierState, QueuedChange

log = logging.getLogger(__name__)

CAUSE_WAIT = 30.0  # how long a message is held back for its incident's cause
MERGER_WAIT = 45.0  # a merger asks every 30 s, so by then a new replica knows that it has one
MERGER_GONE = 15 * MINUTE  # after that a replica speaks for itself, since nobody else would
FIRST_RETRY = 1.0
LAST_RETRY = 5 * MINUTE


@dataclass
class Channel:
    """One receiver, and how sending to it has gone since the start."""

    receiver: Receiver
    mailbox: Mailbox
    counts: Counter[str] = field(default_factory=Counter)  # sent, failed and dropped
    error: str | None = None  # of the last attempt
    failures: int = 0  # in a row
    retry_at: float = 0.0
    _tried: set[tuple[str, int] | None] = field(default_factory=set)  # by key and revision; None is the report

    def succeed(self) -> None:
        self.counts["sent"] += 1
        self.error = None
        self.failures = 0
        self.retry_at = 0.0

    def fail(self, error: str, now: float) -> None:
        self.counts["failed"] += 1
        self.error = error
        self.retry_at = now + min(FIRST_RETRY * 2 ** min(self.failures, 20), LAST_RETRY)
        self.failures += 1

    def is_report_due(self, zone: tzinfo, now: float) -> bool:
        if not self.receiver.report or not self.mailbox.reported_at:
            return False
        self.mailbox.reported_at = min(self.mailbox.reported_at, now)  # the clock may have been set back
        return self.receiver.report.next_after(self.mailbox.reported_at, zone) <= now

    def choose(self, due: list[list[QueuedChange]], now: float) -> list[QueuedChange] | None:
        """The delivery to try now, if any. An empty one stands for the report.

        A new one is tried at once, and the others take turns, so one that is always refused delays no page.
        """
        by_key = {(one[-1].group.key, one[-1].group.revision) if one else None: one for one in due}
        self._tried &= by_key.keys()
        for key, delivery in by_key.items():
            if key not in self._tried:
                self._tried.add(key)
                return delivery
        is_resting = 0 < self.retry_at - now <= LAST_RETRY  # any longer, and the clock has been set back
        return due[self.failures % len(due)] if due and not is_resting else None


class Dispatcher:
    """`may_have_merger` is for a daemon that reads Kafka: its backlog may breach an alert before a merger has asked."""

    def __init__(self, state: NotifierState, now: float, may_have_merger: bool = False) -> None:
        self.state = state
        self.channels: dict[str, Channel] = {}  # by name. Replaced, never changed, so any thread may read it
        self._quiet_until = now
        if state.has_merger:
            self._quiet_until += MERGER_GONE
        elif state.has_merger is None and may_have_merger:
            self._quiet_until += MERGER_WAIT

    def configure(self, receivers: Mapping[str, Receiver], now: float) -> None:
        """A receiver keeps its waiting messages while it keeps its name, so a mended URL gets them."""
        before = self.state.mailboxes
        for name in before.keys() - receivers.keys():
            if before[name].waiting:
                log.warning("the receiver %s has gone, and with it %d messages", name, len(before[name].waiting))
        channels = {}
        for name, receiver in receivers.items():
            channel = self.channels.get(name) or Channel(receiver, before.get(name) or Mailbox())
            channel.receiver = receiver
            channel.error = None
            channel.retry_at = 0.0
            channel.mailbox.reported_at = (channel.mailbox.reported_at or now) if receiver.report else None
            channels[name] = channel
        self.channels = channels
        self.state.mailboxes = {name: channel.mailbox for name, channel in channels.items()}
        if not receivers:
            self.state.models = {}

    def yield_to_merger(self, now: float) -> None:
        if not self.state.has_merger:
            log.info("a merger sends the fleet's messages, so this daemon sends none")
        self.state.has_merger = True
        self._quiet_until = now + MERGER_GONE

    def speaks(self, now: float) -> bool:
        return not 0 < self._quiet_until - now <= MERGER_GONE

    def review(self, observations: Mapping[str, Observation], unexplained: Collection[str], now: float) -> None:
        """Queues a message for each change. `unexplained` names the models whose open incident awaits its cause."""
        if self.speaks(now):
            if self.state.has_merger:
                log.warning("no merger has asked for %.0f minutes, so this daemon sends messages", MERGER_GONE / MINUTE)
            self.state.has_merger = False
        models = self.state.models
        groups = [one for name in models.keys() - observations.keys() for one in firing.end_all(models.pop(name), now)]
        for name, seen in observations.items():
            alerts = models.setdefault(name, ModelAlerts(watched_since=now))
            if seen.report.counts:  # a store that has not opened gives no verdicts
                groups += firing.follow_incident(alerts, seen.report, CAUSE_WAIT if name in unexplained else 0.0)
            groups += firing.follow_health(alerts, seen)
            groups += alerts.groups.values()
        for name, channel in self.channels.items():
            for group in groups:
                if is_owed(channel.mailbox, channel.receiver, group, may_open=self.speaks(now)):
                    queue(channel.mailbox, group, _cause(group, observations.get(group.model)), now)
            dropped = drop_stale(channel.mailbox, now)
            if dropped:
                log.error("gave up %d messages to the receiver %s", dropped, name)
                channel.counts["dropped"] += dropped

    def forget_causes(self, model: str) -> None:
        """A cause may name a category that came with a forgotten id."""
        for mailbox in self.state.mailboxes.values():
            for change in mailbox.waiting:
                if change.group.model == model:
                    change.cause = ""

    def notices(self, model: str) -> list[str]:
        """A sentence on each receiver that might miss a message on the model."""
        notices = []
        for name, channel in self.channels.items():
            if channel.error and channel.receiver.covers(model):
                waiting = len(channel.mailbox.waiting)
                backlog = f" Messages that wait: {waiting:,}." if waiting else ""
                notices.append(f"Sending to the receiver {name} fails: {channel.error.rstrip('.')}.{backlog}")
        return notices


def _cause(group: AlertGroup, seen: Observation | None) -> str:
    incidents = seen.report.incidents if seen else ()
    return next((one.causes[0].text for one in incidents if one.id == group.incident and one.causes), "")

"""What has been told to whom, and the messages that wait. `monitor.notify` says what they mean."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from monitor.errors import DamageError
from monitor.store.record_file import RecordFile
from monitor.store.records import Record

log = logging.getLogger(__name__)

NOTIFICATIONS = "notify.sqlite"

INCIDENT = "incident"  # the topic of all alerts on a model's quality. Each alert for a blind monitor has its own

News = Literal["opened", "much worse", "spread", "ended"]


class FiredAlert(Struct, kw_only=True):
    """One alert for one segment, with its text as it stood when it fired."""

    labels: dict[str, str]  # as in Prometheus: `alertname`, `model`, `severity`, and those of its segment
    summary: str
    text: str
    keep_firing_for: float
    fired_at: float = 0.0
    cleared_at: float | None = None  # since when its condition has not held
    ended_at: float | None = None


class AlertGroup(Struct, kw_only=True):
    """The alerts of one model and topic, from when the first fires until the last has ended."""

    model: str
    topic: str
    opened_at: float
    alerts: dict[str, FiredAlert] = {}
    severity: str = "warning"  # the highest so far
    incident: str = ""  # the id of the latest one that it has overlapped
    news: News = "opened"
    news_at: float = 0.0
    revision: int = 0  # counts its news

    @property
    def key(self) -> str:
        return f"{self.model}/{self.topic}/{self.opened_at:.3f}"


class ModelAlerts(Struct, kw_only=True):
    watched_since: float
    pending: dict[str, dict[str, float]] = {}  # by topic and alert: since when its condition has held
    groups: dict[str, AlertGroup] = {}  # the open ones, by topic


class QueuedChange(Struct, kw_only=True):
    """A message that waits. It is worded when it is sent, so that several can become one."""

    group: AlertGroup  # as it stood, with only its foremost alerts
    omitted: int  # further alerts
    cause: str
    is_first: bool  # of those on its group, for this receiver
    queued_at: float


class Mailbox(Struct, kw_only=True):
    """One receiver's. It holds nothing of its URL."""

    told: dict[str, int] = {}  # by the key of each open group, the last revision that was queued
    waiting: list[QueuedChange] = []
    reported_at: float | None = None  # when the last report was sent, or else when one was first asked for


class NotifierState(Record, tag="notifications"):
    """One record, so that a change and its messages are committed together."""

    models: dict[str, ModelAlerts] = {}
    mailboxes: dict[str, Mailbox] = {}  # by the receiver's name
    has_merger: bool | None = None  # whether one speaks for this daemon; None until that is known


def load_notifications(data_dir: Path) -> NotifierState:
    """A damaged file is deleted, since it is better to repeat a message than to send none."""
    path = data_dir / NOTIFICATIONS
    if not path.exists():
        return NotifierState()
    try:
        with closing(_open(path)) as file:
            return file.get(NotifierState) or NotifierState()
    except DamageError:
        log.error("%s is damaged. Its waiting messages are lost, and open incidents are announced again", path)
        path.unlink()
        return NotifierState()


def save_notifications(data_dir: Path, notifications: NotifierState) -> None:
    with closing(_open(data_dir / NOTIFICATIONS)) as file, file.transaction():
        file.execute("PRAGMA secure_delete = ON")  # so that a forgotten cause stays in no free page
        file.put(notifications)


def _open(path: Path) -> RecordFile:
    return RecordFile(path, durable=True, journal="DELETE")

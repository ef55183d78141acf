"""Decides which messages a receiver is owed, and which of them go out next."""

from copy import deepcopy

from msgspec.structs import replace

from monitor.config.notify import Receiver
from monitor.config.values import DAY
from monitor.store.notifications import AlertGroup, Mailbox, QueuedChange

MOST_ALERTS = 20  # in one message
MOST_SEPARATE = 5  # if more messages wait, they go out as one digest
MOST_WAITING = 1000
LONGEST_WAIT = 7 * DAY


def is_owed(mailbox: Mailbox, receiver: Receiver, group: AlertGroup, may_open: bool) -> bool:
    """Whoever was told of a group is told of its end, even if the filters have changed since."""
    if group.news == "ended":
        return group.key in mailbox.told
    is_grave_enough = receiver.severity == "warning" or group.severity == "critical"
    is_wanted = receiver.alerts and receiver.covers(group.model) and is_grave_enough
    return may_open and is_wanted and mailbox.told.get(group.key) != group.revision


def queue(mailbox: Mailbox, group: AlertGroup, cause: str, now: float) -> None:
    def rank(key: str) -> tuple[bool, bool, bool]:
        alert = group.alerts[key]
        return bool(alert.ended_at), alert.labels["severity"] != "critical", "segment" in alert.labels

    foremost = {key: deepcopy(group.alerts[key]) for key in sorted(group.alerts, key=rank)[:MOST_ALERTS]}
    change = QueuedChange(
        group=replace(group, alerts=foremost),
        omitted=len(group.alerts) - len(foremost),
        cause=cause,
        is_first=group.key not in mailbox.told,
        queued_at=now,
    )
    mailbox.waiting.append(change)
    if group.news == "ended":
        del mailbox.told[group.key]
    else:
        mailbox.told[group.key] = group.revision


def drop_stale(mailbox: Mailbox, now: float) -> int:
    """Bounds what waits for a receiver that never comes back. Returns how many messages were dropped."""
    before = len(mailbox.waiting)
    mailbox.waiting = [one for one in mailbox.waiting[-MOST_WAITING:] if now - one.queued_at < LONGEST_WAIT]
    return before - len(mailbox.waiting)


def ready_to_send(mailbox: Mailbox, tracks_alerts: bool) -> list[list[QueuedChange]]:
    """What may go out now, the oldest first. Each list is one delivery: a message, or several as a digest.

    A receiver that `tracks_alerts` opens and resolves them by their keys, so its digest has only those that have come
    and gone unseen. Otherwise the messages on a model's topic go out in order.
    """
    waiting = mailbox.waiting
    bundled = waiting
    if tracks_alerts:
        unseen = {one.group.key for one in waiting if one.is_first}
        over = {one.group.key for one in waiting if one.group.news == "ended"} & unseen
        bundled = [one for one in waiting if one.group.key in over]
    if len(bundled) > MOST_SEPARATE:
        return [list(bundled)]
    first_of_topic: dict[tuple[str, str], list[QueuedChange]] = {}
    for change in waiting:
        first_of_topic.setdefault((change.group.model, change.group.topic), [change])
    return list(first_of_topic.values())


def remove(mailbox: Mailbox, delivered: list[QueuedChange]) -> None:
    gone = set(map(id, delivered))
    mailbox.waiting = [one for one in mailbox.waiting if id(one) not in gone]

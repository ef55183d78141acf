"""What a message says, whichever way it is sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, urlencode

from monitor.status.numbers import clock_time, duration
from monitor.store.notifications import INCIDENT, AlertGroup, FiredAlert, QueuedChange

MOST_LISTED = 5  # alerts in a message's text
MOST_IN_DIGEST = 20  # groups
LATE = 300.0  # a message that has waited this long says so

_INCIDENT_TITLES = {
    "opened": "{model} has got worse",
    "much worse": "{model} has got much worse",
    "spread": "the incident of {model} has spread",
    "ended": "the incident of {model} has ended",
}

# What chat programs read as a mention, a link or a style, and a look-alike for each that they leave alone.
_MARKUP = re.compile(r"[@\[\]`*~]|<(?! )|(?<! )>|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LOOK_ALIKES = str.maketrans("@[]`*~<>_:.", "\uff20\uff3b\uff3d\u02cb\u2217\u223c\u2039\u203a\uff3f\u2236\u2024")


class NotifiedAlert(NamedTuple):
    """An alert as a program gets it."""

    labels: dict[str, str]
    summary: str
    description: str
    links: dict[str, str]
    starts_at: float
    ends_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class Message:
    """Its title and lines hold users' text as it is. Whatever sends it to a chat passes them through `inert`."""

    title: str
    lines: list[str]
    link: str
    severity: str  # info, warning, critical, or resolved
    key: str  # the same in all messages on one matter
    alerts: list[NotifiedAlert]
    group_labels: dict[str, str] = field(default_factory=dict)
    omitted: int = 0  # further alerts
    page: str | None = None  # HTML to attach


def one_line(text: str) -> str:
    """The text without whatever could start a line or a header, or hide or reverse what follows."""
    return "".join(one if one.isprintable() else " " for one in text)


def inert(text: str) -> str:
    """The text in a form that no chat program takes for markup or a mention. They share no way of escaping."""
    return _MARKUP.sub(lambda found: found[0].translate(_LOOK_ALIKES), one_line(text))


def message_of(changes: Sequence[QueuedChange], root: str, now: float) -> Message:
    """One message, or several as a digest. `root` is the daemon's address."""
    return _single(changes[0], root, now) if len(changes) == 1 else _digest(changes, root)


def plain_message(name: str, title: str, lines: list[str], link: str, now: float, page: str | None = None) -> Message:
    """A message that is about no alert. A program gets it as one of severity `info`, called `name`."""
    alert = NotifiedAlert({"alertname": name, "severity": "info"}, title, " ".join(lines), {"incident_url": link}, now)
    return Message(
        title=title,
        lines=lines,
        link=link,
        severity="info",
        key=f"{name}/{now:.3f}",
        alerts=[alert],
        group_labels={"alertname": name},
        page=page,
    )


def _single(change: QueuedChange, root: str, now: float) -> Message:
    group = change.group
    has_ended = group.news == "ended"
    current = [alert for alert in group.alerts.values() if has_ended or not alert.ended_at]
    lines = [f"Cause: {change.cause}."] if change.cause else []
    lines += [f"{alert.labels['alertname']}: {alert.text}" for alert in current[:MOST_LISTED]]
    further = len(current[MOST_LISTED:]) + change.omitted
    if further:
        lines.append(f"Further alerts: {further:,}.")
    if has_ended:
        lines.insert(0, f"It lasted {duration(group.news_at - group.opened_at)}. This is what had fired:")
    if now - group.news_at >= LATE:
        lines.append(f"This was at {clock_time(group.news_at)}.")
    return Message(
        title=_title(group),
        lines=lines,
        link=_link(group, root),
        severity=_severity(group),
        key=group.key,
        alerts=[_for_programs(alert, change, root) for alert in group.alerts.values()],
        group_labels={"model": group.model} | ({} if group.topic == INCIDENT else {"alertname": group.topic}),
        omitted=change.omitted,
    )


def _digest(changes: Sequence[QueuedChange], root: str) -> Message:
    """The latest word on each group: the open ones first, and then the newest."""
    order = ("critical", "warning", "resolved")
    latest = list({change.group.key: change for change in changes}.values())
    latest.sort(key=lambda one: (order.index(_severity(one.group)), -one.group.news_at))
    listed = latest[:MOST_IN_DIGEST]
    lines = []
    alerts = []
    for change in listed:
        gravest = next(iter(change.group.alerts.values()))
        lines.append(f"{_title(change.group)} ({clock_time(change.group.news_at)}): {change.cause or gravest.text}")
        alerts.append(_for_programs(gravest, change, root))
    if latest[MOST_IN_DIGEST:]:
        lines.append(f"Not listed: {len(latest) - MOST_IN_DIGEST:,}.")
    still_open = sum(change.group.news != "ended" for change in latest)
    return Message(
        title=f"Alerts: {still_open:,} open, {len(latest) - still_open:,} ended",
        lines=lines,
        link=f"{root}/",
        severity=_severity(latest[0].group),
        key=f"digest/{changes[0].queued_at:.3f}",
        alerts=alerts,
        omitted=sum(len(change.group.alerts) + change.omitted for change in latest) - len(alerts),
    )


def _severity(group: AlertGroup) -> str:
    return "resolved" if group.news == "ended" else group.severity


def _title(group: AlertGroup) -> str:
    subject = _INCIDENT_TITLES[group.news] if group.topic == INCIDENT else "{topic} for {model}"
    return f"{_severity(group).capitalize()}: {subject.format(model=group.model, topic=group.topic)}"


def _link(group: AlertGroup, root: str) -> str:
    if not group.incident:
        return f"{root}/?{urlencode({'model': group.model})}"
    return f"{root}/incident?{urlencode({'model': group.model, 'id': group.incident})}"


def _for_programs(alert: FiredAlert, change: QueuedChange, root: str) -> NotifiedAlert:
    """With the annotations that the generated rules give it."""
    cause = f"{change.cause}. " if change.cause else ""
    links = {
        "incident_url": _link(change.group, root),
        "runbook_url": f"{root}/runbook#{quote(alert.labels['alertname'])}",
    }
    description = f"{cause}{change.group.model}: {alert.text}"
    return NotifiedAlert(alert.labels, alert.summary, description, links, alert.fired_at, alert.ended_at)

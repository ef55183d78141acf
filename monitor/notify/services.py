"""Sends a message through Apprise: to Slack, Teams, PagerDuty, mail and the like. It needs the extra `notify`."""

import logging
import re
from collections.abc import Iterable
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory

from monitor.notify.errors import PartlyDelivered, Undelivered
from monitor.notify.messages import Message, inert, one_line
from monitor.redaction import without_url

_TYPES = {
    "info": NotifyType.INFO,
    "warning": NotifyType.WARNING,
    "critical": NotifyType.FAILURE,
    "resolved": NotifyType.SUCCESS,
}
_MAIL = ("mailto", "mailtos")
_SOCKET_ERROR = "Socket Exception: "  # only at the level DEBUG does Apprise say why a connection failed
_SPARE_CHARACTERS = 16  # for what a service puts between the title, the lines and the link

# Their records may quote a URL. Those of Apprise are read from each call's result instead.
for _name in "apprise", "urllib3":
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())
logging.getLogger("apprise").setLevel(logging.DEBUG)


def open_service(url: str) -> Any:
    """Apprise's plugin for the URL, or None if it knows none. It connects to nothing."""
    asset = AppriseAsset(app_id="model-monitor", app_desc="model-monitor", image_url_mask="", image_url_logo="")
    return Apprise.instantiate(url, asset=asset)


def send_to_service(url: str, message: Message) -> None:
    """It blocks for as long as the service takes, within Apprise's timeouts."""
    service = open_service(url)
    scheme = url.partition("://")[0].lower()
    if scheme == "pagerduty":
        service.action = "map"  # a success resolves what was opened under the same key
        service.dedup = f"model-monitor/{message.key}"
        service.click = service.click or message.link
    is_mail = scheme in _MAIL
    safe = one_line if is_mail else inert
    title = safe(message.title)
    body, body_format = _body(service, title, list(map(safe, message.lines)), message.link)
    attachment = None
    if is_mail and message.page:
        attachment = AttachMemory(content=message.page, name="report.html", mimetype="text/html")

    reached = []
    service.mark_delivered = lambda target, **_: reached.append(target)  # a plugin calls it for each addressee
    result = Apprise(service).notify(
        body, title, _TYPES[message.severity], body_format, attach=attachment, log_level=logging.DEBUG
    )
    if not result:
        reason = one_line(without_url(_reason(result.logs()), url))[:300]
        raise PartlyDelivered(f"only some addressees got it: {reason}") if reached else Undelivered(reason)


def _reason(entries: Iterable[Any]) -> str:
    """Apprise's warnings, with what the system or the mail server said."""
    sentences = []
    for entry in entries:
        if entry.message.startswith(_SOCKET_ERROR):
            of_system = re.search(r"\[Errno -?\d+] ([\w ]+)", entry.message)
            sentences.append(of_system[1] if of_system else entry.message.removeprefix(_SOCKET_ERROR))
        elif entry.level not in ("DEBUG", "INFO"):
            sentences.append(entry.message.rstrip("."))
    return ": ".join(dict.fromkeys(sentences)) or "Apprise gives no reason"


def _body(service: Any, title: str, lines: list[str], link: str) -> tuple[str, NotifyFormat]:
    """Plain text wherever the service takes it. It is cut to the service's limit, but never loses the link."""
    is_markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
    # As plain text, Apprise would escape the link for such a service, and nobody could follow it.
    separator = "\n\n" if is_markdown else "\n"
    ending = f"[Open in model-monitor]({link})" if is_markdown else link
    text = separator.join(lines)
    room = service.body_maxlen - len(title) - len(ending) - _SPARE_CHARACTERS
    if len(text) > room:
        text = text[: max(room, 0)] + "…"
    return f"{text}{separator}{ending}", NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT

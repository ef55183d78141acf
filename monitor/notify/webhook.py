"""Posts a message as the JSON of Alertmanager's webhook, version 4."""

import json
import os
from datetime import UTC, datetime
from typing import Any

import aiohttp

from monitor.notify.errors import Undelivered
from monitor.notify.messages import Message, NotifiedAlert, inert

TIMEOUT = 30.0

_FNV_OFFSET = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3


async def post_webhook(url: str, body: dict[str, Any]) -> None:
    """Errors are put in our own words, since those of aiohttp quote the URL."""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT), trust_env=True) as session,
            session.post(url, json=body, allow_redirects=False) as response,
        ):
            status = response.status
    except TimeoutError:
        raise Undelivered(f"no answer within {TIMEOUT:.0f} s") from None
    except aiohttp.ClientSSLError:
        raise Undelivered("its TLS certificate is not trusted, or it does not speak TLS") from None
    except aiohttp.ClientConnectorDNSError:
        raise Undelivered("its host name does not resolve") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        raise Undelivered(os.strerror(number) if number else f"the request failed ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise Undelivered(f"it answers {status}")


def webhook_body(message: Message, receiver: str, root: str) -> dict[str, Any]:
    """Labels are data, and stay exact. Annotations are prose that a relay passes on to a chat, so they are inert."""
    alerts = [_alert(alert, message.link) for alert in message.alerts]
    pairs = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in sorted(message.group_labels.items()))
    return {
        "version": "4",
        "groupKey": "{}:{" + ", ".join(pairs) + "}",
        "truncatedAlerts": message.omitted,
        "status": "resolved" if message.severity == "resolved" else "firing",
        "receiver": receiver,
        "groupLabels": message.group_labels,
        "commonLabels": _common([alert["labels"] for alert in alerts]),
        "commonAnnotations": _common([alert["annotations"] for alert in alerts]),
        "externalURL": root,
        "alerts": alerts,
    }


def _alert(alert: NotifiedAlert, link: str) -> dict[str, Any]:
    return {
        "status": "resolved" if alert.ends_at else "firing",
        "labels": alert.labels,
        "annotations": {"summary": inert(alert.summary), "description": inert(alert.description), **alert.links},
        "startsAt": _time(alert.starts_at),
        "endsAt": _time(alert.ends_at) if alert.ends_at else "0001-01-01T00:00:00Z",
        "generatorURL": link,
        "fingerprint": _label_fingerprint(alert.labels),
    }


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _common(mappings: list[dict[str, str]]) -> dict[str, str]:
    return {name: value for name, value in mappings[0].items() if all(one.get(name) == value for one in mappings)}


def _label_fingerprint(labels: dict[str, str]) -> str:
    """Prometheus's own: FNV-1a over the sorted names and values, each ended by the byte 255."""
    state = _FNV_OFFSET
    for byte in b"".join(text.encode() + b"\xff" for pair in sorted(labels.items()) for text in pair):
        state = (state ^ byte) * _FNV_PRIME % 2**64
    return f"{state:016x}"

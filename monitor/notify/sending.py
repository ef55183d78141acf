"""Sends a message to a receiver of either kind."""

import asyncio
import socket
from importlib.util import find_spec

from monitor.config import Config
from monitor.config.notify import Receiver
from monitor.config.server import Address
from monitor.errors import UserError, missing_extra
from monitor.notify.messages import Message
from monitor.notify.webhook import post_webhook, webhook_body


def check_receivers(config: Config) -> None:
    """Refuses a receiver that could never be sent anything from here. It connects to nothing."""
    for position, (name, receiver) in enumerate(config.receivers.items()):
        if receiver.url:
            if not find_spec("apprise"):
                raise missing_extra(f"the receiver {name!r} has a `url`, which", "notify")
            from monitor.notify.services import open_service

            if open_service(receiver.address) is None:
                hint = "; a plain HTTP address goes under `webhook`" if receiver.kind in ("http", "https") else ""
                raise UserError(f"notify[{position}].url: Apprise does not accept this {receiver.kind}:// URL{hint}")


def tracks_alerts(receiver: Receiver) -> bool:
    """Whether a program reads its messages, which keeps each alert open until it is resolved."""
    return receiver.kind in ("webhook", "pagerduty")


def root_url(config: Config, listen: Address) -> str:
    """Where links lead. Without `external_url` it is a guess, as Alertmanager's is."""
    host = socket.gethostname() if listen.host in ("0.0.0.0", "::") else listen.host
    return config.external_url or f"{'https' if config.tls else 'http'}://{Address(host, listen.port)}"


async def send_message(message: Message, name: str, receiver: Receiver, root: str) -> None:
    """Raises `Undelivered` if it fails."""
    if receiver.webhook:
        await post_webhook(receiver.address, webhook_body(message, name, root))
    else:
        from monitor.notify.services import send_to_service

        await asyncio.to_thread(send_to_service, receiver.address, message)

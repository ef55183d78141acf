"""Tells a team within minutes that a production model has got worse."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.client.calls import Client

__all__ = ["Client"]


def __getattr__(name: str) -> "type[Client]":
    """Loads the client on first use, so that the daemon and the commands do not pay for it."""
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from monitor.client.calls import Client

    return Client

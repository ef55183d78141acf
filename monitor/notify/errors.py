"""How a delivery fails. No message of these holds any part of the receiver's URL."""

from monitor.errors import UserError


class Undelivered(UserError):
    pass


class PartlyDelivered(Undelivered):
    """Some of the URL's addressees have the message, so to try again would flood them."""

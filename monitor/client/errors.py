"""The error that the client raises. The daemon's errors in `monitor.errors` derive from it."""


class UserError(Exception):
    """An error whose message is meant for the user, and is shown without a traceback."""

"""Errors whose message is meant for the user, and is shown without a traceback."""

import difflib
from collections.abc import Iterable

from monitor.client.errors import UserError as UserError


class StoreError(UserError):
    """The data folder cannot be used just now, as when the disk is full."""


class DamageError(StoreError):
    """A stored file is not as it was written. Trying again will not help."""


class SchemaError(StoreError):
    """The config would misread the stored events."""


class SettingError(UserError):
    """A mistake at `path` in the config. Whoever read the file adds its name and the line."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def missing_extra(what: str, extra: str) -> UserError:
    """The error for `what`, such as "reading from Kafka", when its optional packages are not installed."""
    # No name is given to pip: we publish to no registry, so a package of that name there would be a stranger's.
    return UserError(f"{what} needs the extra `{extra}`. In a clone of model-monitor, run: pip install '.[{extra}]'")


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """The nearest valid spelling, or else all of them."""
    spellings = list(valid)
    nearest = difflib.get_close_matches(wrong.lower(), spellings, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"expected one of: {', '.join(spellings)}"

"""Keeps the secrets in a URL out of the errors of the libraries that use it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus

_SEPARATORS = re.compile(r"[:/@?&=,;#\s]+")
_SHORTEST_PART = 4  # a shorter one is a word or a number, and hiding it would garble the error
_SECRET_OPTION = re.compile(r"[?&][\w.-]*(?:pass|pwd|secret|token|key|credential|odbc)[\w.-]*=([^&]+)", re.I)


def without_url(text: str, url: str) -> str:
    """The text without any part of the URL but its scheme. A token may be anywhere in it, even in the host."""
    return _without(text, [url.partition("://")[2], *_passwords(url)])


def without_passwords(text: str, url: str) -> str:
    """The text without the URL's password, and without its options that sound like one."""
    return _without(text, _passwords(url))


def _passwords(url: str) -> list[str]:
    """The password reaches to the last `@`: if one in it was not escaped, a library takes the rest for the host."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    return [credentials.partition(":")[2], *_SECRET_OPTION.findall(url)]


def _without(text: str, secrets: Iterable[str]) -> str:
    spellings = {spell(secret) for secret in secrets if secret for spell in (str, unquote, unquote_plus)}
    parts = {part for one in spellings for part in _SEPARATORS.split(one) if len(part) >= _SHORTEST_PART}
    for secret in sorted(spellings | parts, key=len, reverse=True):
        pattern = re.escape(secret) if len(secret) >= _SHORTEST_PART else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
    return text

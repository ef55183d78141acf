"""Talks to a daemon: posts events, trying again for as long as the caller wishes, and asks for rows."""

from __future__ import annotations

import http.client
import os
import random
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any, Optional
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from monitor.client.errors import UserError

DEFAULT_URL = "http://127.0.0.1:10464"
NDJSON = "application/x-ndjson"
SOCKET_SECONDS = 30.0
WORK_SECONDS = 3600.0  # for an answer that takes a pass over the store
FIRST_PAUSE = 0.1
LONGEST_PAUSE = 2.0


class RowError(msgspec.Struct):
    line: int
    field: Optional[str]  # noqa: UP045 (msgspec evaluates it, also on Python 3.9)
    error: str


class Answer(msgspec.Struct):
    accepted: int
    rejected: int
    errors: list[RowError]


class NotDelivered(UserError):
    """A failed request. `status` is None if no answer came."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.retry_after = retry_after

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later with nobody's help."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


class Endpoint:
    """One model's events at one daemon. It keeps no connection open, so threads and forks may share it.

    If `pinned`, `ca_file` is the daemon's own certificate, which is then trusted whatever name it bears.
    """

    def __init__(
        self,
        model: str,
        url: str | None = None,
        token: str | None = None,
        ca_file: str | None = None,
        pinned: bool = False,
    ) -> None:
        url = url or os.environ.get("MODEL_MONITOR_URL") or DEFAULT_URL
        token = (token or os.environ.get("MODEL_MONITOR_TOKEN", "")).strip()
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            self._host = parts.hostname or ""
            self._port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError as error:
            raise UserError(f"the daemon's URL is not valid: {error}") from None
        if parts.scheme not in ("http", "https") or not self._host or "@" in parts.netloc:
            raise UserError(f"write the daemon's URL as in {DEFAULT_URL}, and give any token apart from it")
        if not token.isprintable():
            raise UserError("the token holds a line break or a control character")
        self.model = model
        self.url = f"{parts.scheme}://{parts.netloc}"
        self._root = parts.path.rstrip("/")
        self._model_path = f"{self._root}/v1/models/{quote(model, safe='')}"
        self.path = f"{self._model_path}/events"
        self._secure = parts.scheme == "https"
        self._ca_file = ca_file
        self._pinned = pinned
        self._headers: dict[str, str | bytes] = {"Authorization": f"Bearer {token}".encode()} if token else {}
        if self._secure:
            _tls(ca_file, pinned)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for endpoints that would make the same posts."""
        return self.url, self.path, self._headers.get("Authorization"), self._ca_file, self._pinned

    def deliver(
        self, body: bytes, content_type: str, pause: Callable[[NotDelivered, float], object], key: str | None = None
    ) -> Answer:
        """Posts until it succeeds. After each failure, `pause` waits the seconds that it is given, or raises."""
        seconds = FIRST_PAUSE
        while True:
            try:
                return self.post(body, content_type, key)
            except NotDelivered as failure:
                # At random, or all the workers of a server would come back at the same moment.
                pause(failure, max(failure.retry_after, seconds * random.SystemRandom().uniform(0.5, 1)))
            seconds = min(2 * seconds, LONGEST_PAUSE)

    def post(self, body: bytes, content_type: str, key: str | None = None) -> Answer:
        """One try. When it returns, the accepted events are on the daemon's disk.

        Whole pairs that lack an id get one made from `key`, so that the same body with the same key doubles nothing.
        """
        headers = {"Content-Type": content_type, **self._headers, **({"Idempotency-Key": key} if key else {})}
        connection = self._connection()
        try:
            connection.request("POST", self.path, body, headers)
            response = connection.getresponse()
            return self._answer(response, response.read())
        except (OSError, http.client.HTTPException) as error:
            raise NotDelivered(f"no answer from {self.url}: {error}") from None
        finally:
            connection.close()

    @contextmanager
    def ask(
        self, method: str, what: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Iterator[http.client.HTTPResponse]:
        """One try at another of the model's routes, or after `/` the daemon's. An answer that is cut short raises."""
        path = self._root + what if what.startswith("/") else f"{self._model_path}/{what}"
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None}, doseq=True)
        content = None if body is None else msgspec.json.encode(body)
        with closing(self._connection()) as connection:
            try:
                connection.connect()
                connection.sock.settimeout(WORK_SECONDS)
                headers = {"Content-Type": "application/json", **self._headers}
                connection.request(method, f"{path}?{given}", content, headers)
                response = connection.getresponse()
                if response.status != 200:
                    raise self._refusal(response, response.read())
            except (OSError, http.client.HTTPException) as error:
                raise NotDelivered(f"no answer from {self.url}: {error}") from None
            try:
                yield response
            except (ConnectionResetError, socket.timeout, ssl.SSLError, http.client.HTTPException):
                raise UserError(f"the answer from {self.url} was cut short; its log says why") from None

    def _connection(self) -> http.client.HTTPConnection:
        if not self._secure:
            return http.client.HTTPConnection(self._host, self._port, timeout=SOCKET_SECONDS)
        return http.client.HTTPSConnection(
            self._host, self._port, timeout=SOCKET_SECONDS, context=_tls(self._ca_file, self._pinned)
        )

    def _answer(self, response: http.client.HTTPResponse, body: bytes) -> Answer:
        if response.status in (200, 422):
            with suppress(ValueError, msgspec.DecodeError):
                return msgspec.json.decode(body, type=Answer)
        raise self._refusal(response, body)

    def _refusal(self, response: http.client.HTTPResponse, body: bytes) -> NotDelivered:
        try:
            cause = msgspec.json.decode(body, type=_Refusal).error
        except (ValueError, msgspec.DecodeError):
            cause = f"{response.reason}, which is not an answer of model-monitor"
        wait = response.getheader("Retry-After", "")
        return NotDelivered(
            f"{self.url} answered {response.status}: {cause}",
            response.status,
            retry_after=min(int(wait), 60) if wait.isdecimal() else 0,
        )


class _Refusal(msgspec.Struct):
    error: str


@cache
def _tls(ca_file: str | None, pinned: bool) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot load certificates from {ca_file}: {error.strerror}") from None
    if pinned:
        context.check_hostname = False
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context

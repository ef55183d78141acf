"""The calls that users make."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterator, Mapping
from itertools import islice
from multiprocessing.util import register_after_fork
from os import getpid
from time import time_ns
from typing import TYPE_CHECKING, Any

import msgspec

from monitor.client.errors import UserError
from monitor.client.exits import watch_exit
from monitor.client.outbox import Outbox, Stats
from monitor.client.posting import Endpoint
from monitor.client.sender import sender_for
from monitor.client.values import Event, encode, is_absent, rows

if TYPE_CHECKING:
    from typing import Self

# A table longer than this comes from a batch job, not from a request that someone waits for.
SERVING_ROWS = 10_000
_CHUNK_ROWS = 500


class Client:
    """Logs one model's predictions and outcomes in the background. Only the constructor and `pairs` raise.

    `url` and `token` default to $MODEL_MONITOR_URL and $MODEL_MONITOR_TOKEN. `timeout` is how long `flush`, `close`
    and the exit wait for a daemon that takes nothing. Threads may share a client, and it may be forked or pickled.
    """

    def __init__(
        self,
        model: str,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | None = None,
        buffer_bytes: int = 64 << 20,
        timeout: float = 5.0,
    ) -> None:
        self._endpoint = Endpoint(model, url, token, ca_file)
        self._endpoint.path += "?names=standard"
        self._buffer_bytes = buffer_bytes
        self._timeout = timeout
        # By process: a fork inherits its parent's events but not its thread, and not all servers run fork hooks.
        self._outboxes: dict[int, Outbox] = {}
        watch_exit()
        register_after_fork(self, lambda _: watch_exit())

    def prediction(self, prediction: Any, id: Any = None, **fields: Any) -> Any:
        """Returns the id to log the outcome under: the given one, or a new one."""
        outbox = self._outboxes.get(getpid()) or self._outbox()
        if id is None:
            id = next(outbox.ids)
        fields["prediction"] = prediction
        fields["id"] = id
        _add(outbox, fields)
        return id

    def outcome(self, outcome: Any, id: Any = None, **fields: Any) -> None:
        fields["outcome"] = outcome
        fields["id"] = id
        _add(self._outboxes.get(getpid()) or self._outbox(), fields)

    def log(self, **fields: Any) -> Any:
        """Logs an event with a `prediction`, an `outcome` or both, and returns its id."""
        outbox = self._outboxes.get(getpid()) or self._outbox()
        id = _identify(outbox, fields)
        _add(outbox, fields)
        return id

    def log_many(self, table: Any = None, /, **columns: Any) -> list[Any]:
        """Logs each row of a data frame, a dict of arrays, a list of events, or arrays by name. Returns the ids.

        Past its first 10,000 rows a table waits for room in the buffer, while the daemon takes events.
        """
        outbox = self._outbox()
        ids: list[Any] = []
        may_wait = True
        try:
            for chunk in _chunks(rows(table, columns)):
                ids += [_identify(outbox, event) for event in chunk]
                encoded = (_line(outbox, event) for event in chunk)
                lines = [line for line in encoded if line]
                body = b"\n".join(lines)
                if may_wait and len(ids) > SERVING_ROWS:
                    may_wait = outbox.wait_for_room(len(body), self._timeout)
                if lines:
                    outbox.add(body, len(lines))
        except Exception as error:
            outbox.drop(1, f"log_many could not read a table, which counts as one event: {error}")
        return ids

    def pairs(
        self,
        *,
        where: Mapping[str, Any] | None = None,
        since: Any = None,
        until: Any = None,
        limit: int | None = None,
        pending: bool = False,
    ) -> list[dict[str, Any]]:
        """The pairs that the daemon holds, ready for `pandas.DataFrame`; or with `pending` the predictions that wait.

        `where` has a value, or a list of them, for segment fields and features; a cause's `where` fits too. A time is
        a datetime, ISO 8601, a Unix time, or a duration before now such as "6h".
        """
        if getpid() in self._outboxes:
            self.flush()
        conditions = [f"{name}:{text}" for name, value in (where or {}).items() for text in _alternatives(value)]
        query = {"format": "ndjson", "where": conditions, "since": since, "until": until, "limit": limit}
        with self._endpoint.ask("GET", "pairs", query | {"pending": pending}) as response:
            found: list[dict[str, Any]] = msgspec.json.Decoder().decode_lines(response.read())
            notice = response.getheader("Notice")
        if notice:
            warnings.warn(notice, stacklevel=2)
        return found

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until the daemon has answered for all that was logged. False if it took nothing for `timeout` s."""
        return self._outbox().flush(self._timeout if timeout is None else timeout)

    def close(self, timeout: float | None = None) -> None:
        """Flushes, and stops sending. What is left, or logged later, is dropped and counted."""
        self._outbox().close(self._timeout if timeout is None else timeout)

    @property
    def stats(self) -> Stats:
        """What has become of the events that this process logged."""
        return self._outbox().stats()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_outboxes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        watch_exit()

    def _outbox(self) -> Outbox:
        pid = getpid()
        if pid not in self._outboxes:
            watch_exit()
            new = sender_for(self._endpoint, self._buffer_bytes, self._timeout).open()
            weakref.finalize(self, new.retire).atexit = False
            # Another thread may have been quicker. The new one then stays empty.
            self._outboxes = {pid: self._outboxes.setdefault(pid, new)}
        return self._outboxes[pid]


def _alternatives(value: Any) -> list[str]:
    """A condition's values, written as those of events are."""
    if isinstance(value, Mapping):
        return [f"{value.get('from', '')}..{value.get('to', '')}"]
    if getattr(value, "ndim", 0):
        value = list(value)
    if isinstance(value, (list, tuple, set)):
        if not value:
            raise UserError("where: a list of values is empty")
        return [text for one in value for text in _alternatives(one)]
    written = msgspec.json.decode(encode({"value": value}))["value"]
    if isinstance(written, list):  # such as a range
        return _alternatives(written)
    return ["" if written is None else str(written)]


def _identify(outbox: Outbox, event: Event) -> Any:
    """The event's id, made up if it has none so that a retry is safe.

    A lone outcome gets none: it could never be paired, and the daemon should say so.
    """
    if is_absent(event.get("id")) and not ("outcome" in event and is_absent(event.get("prediction"))):
        event["id"] = next(outbox.ids)
    return event.get("id")


def _add(outbox: Outbox, event: Event) -> None:
    line = _line(outbox, event)
    if line:
        outbox.add(line)


def _line(outbox: Outbox, event: Event) -> bytes | None:
    """The event as JSON, stamped and encoded now so that neither a change to an array nor a long wait alters it."""
    if event.get("timestamp") is None and "outcome_timestamp" not in event:
        event["timestamp"] = time_ns() // 1000
    try:
        return encode(event)
    except Exception as error:
        outbox.drop(1, f"a value cannot be written as JSON: {error}")
        return None


def _chunks(events: Iterator[Event]) -> Iterator[list[Event]]:
    while chunk := list(islice(events, _CHUNK_ROWS)):
        yield chunk

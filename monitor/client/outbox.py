"""One client's unsent events, and what has become of the others."""

from __future__ import annotations

import itertools
import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

log = logging.getLogger("monitor.client")

BATCH_BYTES = 1 << 20
QUIET_SECONDS = 60.0  # between two log lines of one kind


@dataclass
class Stats:
    """Each logged event is in exactly one of these counts."""

    accepted: int = 0
    rejected: int = 0
    dropped: int = 0
    waiting: int = 0


class Quiet:
    """Lets each kind of message into the log at most once a minute."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def allows(self, kind: str) -> bool:
        if time.monotonic() < self._until.get(kind, 0):
            return False
        self._until[kind] = time.monotonic() + QUIET_SECONDS
        return True

    def end(self) -> None:
        self._until.clear()


class Outbox:
    """Events stay in the buffer, as NDJSON, until the daemon has answered for them. `wake` hurries their sender."""

    def __init__(self, model: str, url: str, capacity: int, wake: Callable[[], None]) -> None:
        self._model = model
        self._url = url
        self._capacity = capacity
        self._wake = wake
        # Not a generator, which would raise if two threads asked at once.
        self.ids = map(f"{os.urandom(12).hex()}-{{}}".format, itertools.count())
        self.retired = False
        self.closed = False
        self._buffer = bytearray()
        self._stats = Stats()
        self._sent_bytes = 0
        self._lock = threading.RLock()  # re-entrant, since a signal handler may log
        self._reporting = threading.RLock()
        self._progress = threading.Condition(self._lock)
        self._causes: dict[str, str] = {}  # the latest cause of each kind of loss that is not logged yet
        self._quiet = Quiet()

    @property
    def size(self) -> int:
        return len(self._buffer)

    def add(self, lines: bytes, count: int = 1) -> None:
        with self._lock:
            if not self.closed:
                if len(self._buffer) + len(lines) < self._capacity:
                    self._buffer += lines + b"\n"
                    self._stats.waiting += count
                else:
                    self._stats.dropped += count
                    self._causes["dropped"] = "the buffer is full"
                return
        self.drop(count, "the client is closed")

    def drop(self, count: int, cause: str) -> None:
        with self._lock:
            self._stats.dropped += count
            if count:
                self._causes["dropped"] = cause
        if self.closed:
            self.report()

    def stats(self) -> Stats:
        with self._lock:
            return replace(self._stats)

    def wait_for_room(self, size: int, timeout: float) -> bool:
        """Waits until `size` more bytes fill at most half the buffer. The rest is for calls that cannot wait."""
        return self._wait(lambda: not self._buffer or len(self._buffer) + size <= self._capacity // 2, timeout)

    def flush(self, timeout: float) -> bool:
        with self._lock:
            end = self._sent_bytes + len(self._buffer)
        return self._wait(lambda: self._sent_bytes >= end, timeout)

    def retire(self) -> None:
        """Its client is gone. The garbage collector calls this at any moment, so it takes no lock."""
        self.retired = True

    def close(self, timeout: float) -> bool:
        """Whether everything was sent."""
        is_sent = self.flush(timeout)
        with self._lock:
            self.closed = True
            unsent = self._stats.waiting
            self._stats.waiting = 0
            self._buffer.clear()
            self._progress.notify_all()
        self._quiet.end()
        self._wake()
        self.drop(unsent, f"{self._url} had not taken them when the client closed")
        return is_sent

    def next_batch(self) -> bytes:
        """Whole lines up to the limit. A longer line goes alone, so that its refusal costs no other."""
        with self._lock:
            end = self._buffer.rfind(b"\n", 0, BATCH_BYTES) + 1 or self._buffer.find(b"\n") + 1
            return bytes(self._buffer[:end])

    def answered(self, batch: bytes, rejected: int, cause: str) -> None:
        count = batch.count(b"\n")
        with self._lock:
            if self.closed:
                return
            del self._buffer[: len(batch)]
            self._sent_bytes += len(batch)
            self._stats.waiting -= count
            self._stats.accepted += count - rejected
            self._stats.rejected += rejected
            if rejected:
                self._causes["rejected"] = cause
            self._progress.notify_all()

    def hand_over(self, heir: Outbox) -> None:
        """Gives another outbox its events, and the losses that it has not logged. It must be retired."""
        if self._buffer:
            heir.add(bytes(self._buffer[:-1]), self._stats.waiting)
            self._buffer.clear()
        with heir._lock:
            heir._stats.dropped += self._stats.dropped
            heir._stats.rejected += self._stats.rejected
            heir._causes.update(self._causes)

    def report(self) -> None:
        """Logs the latest losses. Log handlers may block, so the sending thread does this, and not under the lock."""
        with self._reporting:  # so that `close` returns only once a message under way has been logged
            with self._lock:
                due = {loss: self._causes.pop(loss) for loss in list(self._causes) if self._quiet.allows(loss)}
            for loss, cause in due.items():
                log.warning("model %s: events %s (%d so far): %s", self._model, loss, vars(self._stats)[loss], cause)

    def _wait(self, done: Callable[[], bool], timeout: float) -> bool:
        """Waits until `done`, or until the daemon has taken nothing for `timeout` seconds."""
        with self._lock:
            while not done():
                self._wake()
                if self.closed or not self._progress.wait(timeout):
                    return False
        return True

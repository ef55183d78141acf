"""One process's unsent events, and the thread that sends them."""

import atexit
import itertools
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from monitor.client.posting import NDJSON, Endpoint, NotDelivered

log = logging.getLogger("monitor.client")

INTERVAL = 0.2
BATCH_BYTES = 1 << 20
QUIET_SECONDS = 60.0  # between two log lines of one kind


@dataclass
class Stats:
    """Each logged event is in exactly one of these counts."""

    accepted: int = 0
    rejected: int = 0
    dropped: int = 0
    waiting: int = 0


class Outbox:
    """Events stay in the buffer, as NDJSON, until the daemon has answered for them."""

    def __init__(self, endpoint: Endpoint, capacity: int, timeout: float) -> None:
        self._endpoint = endpoint
        self._capacity = capacity
        self.timeout = timeout
        self.pid = os.getpid()
        # Not a generator, which would raise if two threads asked at once.
        prefix = os.urandom(12).hex()
        self.ids = map(f"{prefix}-{{}}".format, itertools.count())
        self._buffer = bytearray()
        self._stats = Stats()
        self._sent_bytes = 0
        self._lock = threading.RLock()  # re-entrant, since a signal handler may log
        self._reporting = threading.RLock()
        self._progress = threading.Condition(self._lock)
        self._wake = threading.Event()
        self._retired = False
        self._closed = False
        self._causes: dict[str, str] = {}  # the latest cause of each kind of loss that is not logged yet
        self._quiet_until: dict[str, float] = {}

    def start(self) -> None:
        _outboxes.add(self)
        _watch_exit(self.pid)
        try:
            threading.Thread(target=self._run, name="model-monitor", daemon=True).start()
        except RuntimeError as error:
            log.error("model %s: events will be dropped, for want of a thread: %s", self._endpoint.model, error)
            self._closed = True

    def add(self, lines: bytes, count: int = 1) -> None:
        with self._lock:
            if not self._closed:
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
        if self._closed:
            self._report()

    def stats(self) -> Stats:
        with self._lock:
            return replace(self._stats)

    def wait_for_room(self, size: int) -> bool:
        """Waits until `size` more bytes fill at most half the buffer. The rest is for calls that cannot wait."""
        return self._wait(lambda: not self._buffer or len(self._buffer) + size <= self._capacity // 2, self.timeout)

    def flush(self, timeout: float) -> bool:
        with self._lock:
            end = self._sent_bytes + len(self._buffer)
        return self._wait(lambda: self._sent_bytes >= end, timeout)

    def retire(self) -> None:
        """Lets the thread end once it has sent everything."""
        self._retired = True

    def close(self, timeout: float) -> None:
        self.flush(timeout)
        with self._lock:
            self._closed = True
            unsent = self._stats.waiting
            self._stats.waiting = 0
            self._buffer.clear()
            self._progress.notify_all()
        self._quiet_until.clear()
        self._wake.set()
        self.drop(unsent, f"{self._endpoint.url} had not taken them when the client closed")

    def _wait(self, done: Callable[[], bool], timeout: float) -> bool:
        """Waits until `done`, or until the daemon has taken nothing for `timeout` seconds."""
        with self._lock:
            while not done():
                self._wake.set()
                if self._closed or not self._progress.wait(timeout):
                    return False
        return True

    def _run(self) -> None:
        while not self._closed and (self._buffer or not self._retired):
            if len(self._buffer) < BATCH_BYTES:
                self._sleep(INTERVAL)
            with self._lock:
                # Whole lines up to the limit; a longer line goes alone, so that its refusal costs no other.
                end = self._buffer.rfind(b"\n", 0, BATCH_BYTES) + 1 or self._buffer.find(b"\n") + 1
                batch = bytes(self._buffer[:end])
            if batch:
                self._send(batch)
        self._quiet_until.clear()
        self._report()

    def _send(self, batch: bytes) -> None:
        count = batch.count(b"\n")
        try:
            answer = self._endpoint.deliver(batch, NDJSON, self._pause, key=next(self.ids))
            rejected = answer.rejected
            cause = "; ".join(": ".join(filter(None, [one.field, one.error])) for one in answer.errors[:3])
        except NotDelivered as failure:
            rejected = count
            cause = str(failure)
        with self._lock:
            if self._closed:
                return
            del self._buffer[: len(batch)]
            self._sent_bytes += len(batch)
            self._stats.waiting -= count
            self._stats.accepted += count - rejected
            self._stats.rejected += rejected
            if rejected:
                self._causes["rejected"] = cause
            self._progress.notify_all()

    def _pause(self, failure: NotDelivered, seconds: float) -> None:
        # Only these blame the body. A wrong token or an unknown model can be mended at the daemon, so events wait.
        if self._closed or failure.status in (400, 413):
            raise failure
        if self._may_log("failure"):
            log.warning("model %s: %s. Events wait, and will be sent again", self._endpoint.model, failure)
        self._sleep(seconds)

    def _sleep(self, seconds: float) -> None:
        self._report()
        self._wake.wait(seconds)
        self._wake.clear()

    def _report(self) -> None:
        """Logs the latest losses. Log handlers may block, so the sending thread does this, and not under the lock."""
        with self._reporting:  # so that `close` returns only once a message under way has been logged
            with self._lock:
                due = {loss: self._causes.pop(loss) for loss in list(self._causes) if self._may_log(loss)}
            for loss, cause in due.items():
                log.warning(
                    "model %s: events %s (%d so far): %s", self._endpoint.model, loss, vars(self._stats)[loss], cause
                )

    def _may_log(self, kind: str) -> bool:
        if time.monotonic() < self._quiet_until.get(kind, 0):
            return False
        self._quiet_until[kind] = time.monotonic() + QUIET_SECONDS
        return True


_outboxes: "weakref.WeakSet[Outbox]" = weakref.WeakSet()


@cache
def _watch_exit(pid: int) -> None:
    """Has a child of `multiprocessing`, which skips `atexit`, close its outboxes too."""
    util = sys.modules.get("multiprocessing.util")
    if util and sys.modules["multiprocessing"].parent_process():
        util.Finalize(None, _close_all, exitpriority=0)


@atexit.register
def _close_all() -> None:
    """Closes this process's outboxes. Their waits overlap, so many clients delay an exit no longer than one."""
    started = time.monotonic()
    for outbox in list(_outboxes):
        if outbox.pid == os.getpid():
            outbox.close(max(outbox.timeout - (time.monotonic() - started), 2 * INTERVAL))

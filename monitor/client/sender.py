"""The thread that sends events. A process's clients share it if their settings are the same."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Hashable
from functools import partial

from monitor.client.outbox import BATCH_BYTES, Outbox, Quiet, log
from monitor.client.posting import NDJSON, Endpoint, NotDelivered

INTERVAL = 0.2


class Sender:
    """Its thread runs while it has a client or an unsent event.

    The events of clients that are gone gather in one outbox. So a client for each request takes no more threads, memory
    or posts than a single one.
    """

    def __init__(self, endpoint: Endpoint, capacity: int, timeout: float) -> None:
        self.pid = os.getpid()
        self.timeout = timeout
        self._endpoint = endpoint
        self._wake = threading.Event()
        self._new_outbox = partial(Outbox, endpoint.model, endpoint.url, capacity, self._wake.set)
        self._leftovers = self._new_outbox()
        self._outboxes: list[Outbox] = []
        self._sending: Outbox | None = None
        self._lock = threading.RLock()
        self._is_running = False
        self._is_closing = False
        self._quiet = Quiet()

    def open(self) -> Outbox:
        outbox = self._new_outbox()
        with self._lock:
            self._outboxes.append(outbox)
            was_running = self._is_running
            self._is_running = True
        if not was_running:
            try:
                threading.Thread(target=self._run, name="model-monitor", daemon=True).start()
            except RuntimeError as error:
                log.error("model %s: events will be dropped, for want of a thread: %s", self._endpoint.model, error)
                outbox.closed = True
                self._is_running = False
        return outbox

    def close(self, timeout: float) -> None:
        """Closes every outbox, at the end of the process. Once one has waited in vain, the others do not."""
        with self._lock:
            self._gather()
            self._is_closing = True
            outboxes = [self._leftovers, *self._outboxes]
        for outbox in outboxes:
            if not outbox.close(timeout):
                timeout = 0

    def _run(self) -> None:
        while True:
            if all(outbox.size < BATCH_BYTES for outbox in self._all()):
                self._sleep(INTERVAL)
            for outbox in self._all():
                self._send(outbox)
            with self._lock:
                self._gather()
                if not self._outboxes and not self._leftovers.size:
                    self._is_running = False
                    break
        self._leftovers.report()

    def _all(self) -> list[Outbox]:
        with self._lock:
            return [self._leftovers, *self._outboxes]

    def _gather(self) -> None:
        """Lets go of the outboxes that are closed, and of those without a client that hold less than a batch."""
        kept = []
        with self._lock:
            for outbox in list(self._outboxes):
                is_left = outbox.retired and outbox.size < BATCH_BYTES and outbox is not self._sending
                if is_left and not outbox.closed and not self._is_closing:
                    outbox.hand_over(self._leftovers)
                elif not outbox.closed:
                    kept.append(outbox)
            self._outboxes = kept

    def _send(self, outbox: Outbox) -> None:
        with self._lock:
            self._sending = outbox
            batch = outbox.next_batch()
        if batch:
            try:
                answer = self._endpoint.deliver(batch, NDJSON, partial(self._pause, outbox), key=next(outbox.ids))
                cause = "; ".join(": ".join(filter(None, [one.field, one.error])) for one in answer.errors[:3])
                outbox.answered(batch, answer.rejected, cause)
            except NotDelivered as failure:
                outbox.answered(batch, batch.count(b"\n"), str(failure))
        self._sending = None

    def _pause(self, outbox: Outbox, failure: NotDelivered, seconds: float) -> None:
        # Only these blame the body. A wrong token or an unknown model can be mended at the daemon, so events wait.
        if outbox.closed or failure.status in (400, 413):
            raise failure
        if self._quiet.allows("failure"):
            log.warning("model %s: %s. Events wait, and will be sent again", self._endpoint.model, failure)
        self._sleep(seconds)

    def _sleep(self, seconds: float) -> None:
        for outbox in self._all():
            outbox.report()
        self._wake.wait(seconds)
        self._wake.clear()
        self._gather()


# By process too: a fork inherits its parent's senders but not their threads, and not all servers run fork hooks.
_senders: dict[Hashable, Sender] = {}


def sender_for(endpoint: Endpoint, capacity: int, timeout: float) -> Sender:
    key = (os.getpid(), endpoint.identity, capacity, timeout)
    return _senders.get(key) or _senders.setdefault(key, Sender(endpoint, capacity, timeout))


def close_senders() -> None:
    """Closes this process's senders. Their waits overlap, so many delay an exit no longer than one."""
    started = time.monotonic()
    for sender in list(_senders.values()):
        if sender.pid == os.getpid():
            sender.close(max(sender.timeout - (time.monotonic() - started), 2 * INTERVAL))

"""Sends what waits when the process ends: by itself, as a child of `multiprocessing`, or as a worker of a `Pool`."""

import atexit
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from multiprocessing import current_process, parent_process, util

from monitor.client.sender import close_senders


def watch_exit() -> None:
    """Call it wherever a client first appears in a process. Only a call in the main thread can cover a `Pool`."""
    if parent_process():
        _watch_child_exit(os.getpid())
    _watch_pool_worker()


@cache
def _watch_child_exit(pid: int) -> None:
    """A child of `multiprocessing` skips `atexit`."""
    util.Finalize(None, close_senders, exitpriority=0)


def _watch_pool_worker() -> None:
    """The end of `with Pool()` stops the workers by SIGTERM, which runs no exit handler. Theirs now sends first.

    A thread does that, woken through a pipe. A handler in the main thread could find a lock taken, and would not run
    at all during a long call into C, so that the pool could no longer end a task that hangs.
    """
    is_worker = "PoolWorker" in current_process().name and threading.current_thread() is threading.main_thread()
    if not is_worker or sys.platform == "win32" or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        return
    reading, writing = os.pipe()
    os.set_blocking(writing, False)

    def handle(number: int, _: object) -> None:
        with suppress(BlockingIOError):
            os.write(writing, bytes([number]))  # in case an event loop has taken the wakeup for itself

    def wait() -> None:
        while os.read(reading, 1)[0] != signal.SIGTERM or signal.getsignal(signal.SIGTERM) is not handle:
            pass
        try:
            close_senders()
        finally:
            os._exit(128 + signal.SIGTERM)

    def restore() -> None:
        if signal.getsignal(signal.SIGTERM) is handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)

    try:
        threading.Thread(target=wait, name="model-monitor-exit", daemon=True).start()
    except RuntimeError:
        return
    signal.signal(signal.SIGTERM, handle)
    taken = signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    if taken != -1:  # by an event loop
        signal.set_wakeup_fd(taken)
    os.register_at_fork(after_in_child=restore)


atexit.register(close_senders)

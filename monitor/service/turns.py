"""Shares the CPU among models. Each has a queue of jobs, which run in order and never two at once."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

TURN_SECONDS = 0.2
LONGEST_TURN = 0.8
OLDEST_SECONDS = 0.5  # between two turns that go to the oldest job
MOST_THREADS = 32  # their stacks count against a limit on memory

T = TypeVar("T")


class _Job(NamedTuple):
    work: Callable[[], Any]
    result: asyncio.Future[Any]
    submitted: float
    size: Callable[[], float]
    takes_turn: bool


class Turns:
    """For the event loop. Jobs run one after another, so that their memory does not add up.

    The smallest job goes first, and now and then the oldest, so that none starves. A job that outlasts its turn runs on
    in its thread, beside the next one. So however long it takes, it holds up only its own queue.
    """

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MOST_THREADS, "worker")
        self._queues: dict[str, deque[_Job]] = {}
        self._sizes: dict[str, float] = {}  # of each queue's next job, when it was last measured
        self._oldest_at = 0.0  # when the oldest job next has a turn
        self._was_oldest = False
        self._running: set[str] = set()
        self._turn: asyncio.TimerHandle | None = None  # it ends the present turn

    def submit(
        self, queue: str, work: Callable[[], T], size: Callable[[], float] = float, takes_turn: bool = True
    ) -> asyncio.Future[T]:
        """`size` may change while the job waits. A job that mostly waits for the disk need not take a turn.

        Cancelling the result drops a job that has not started.
        """
        job = _Job(work, asyncio.get_running_loop().create_future(), time.monotonic(), size, takes_turn)
        self._queues.setdefault(queue, deque()).append(job)
        self.measure(queue)
        self._start_next()
        return job.result

    def measure(self, queue: str) -> None:
        """Call it if the queue's next job may have become smaller."""
        if queue in self._queues:
            self._sizes[queue] = self._queues[queue][0].size()

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _start_next(self) -> None:
        while not self._turn and (ready := [queue for queue in self._queues if queue not in self._running]):
            queue = self._choose(ready)
            job = self._queues[queue].popleft()
            if not self._queues[queue]:
                del self._queues[queue]
            self.measure(queue)
            if not job.result.cancelled():
                self._start(queue, job)

    def _choose(self, ready: list[str]) -> str:
        now = time.monotonic()
        if self._was_oldest:  # its turn has just ended
            self._oldest_at = now + OLDEST_SECONDS
        self._was_oldest = now >= self._oldest_at
        if self._was_oldest:
            return min(ready, key=lambda queue: self._queues[queue][0].submitted)
        # To measure all again for each job would cost more than most jobs do.
        while True:
            smallest = min(ready, key=self._sizes.__getitem__)
            before = self._sizes[smallest]
            self.measure(smallest)
            if self._sizes[smallest] <= before:
                return smallest

    def _start(self, queue: str, job: _Job) -> None:
        loop = asyncio.get_running_loop()
        try:
            done = loop.run_in_executor(self._threads, job.work)
        except RuntimeError as error:  # it has been closed
            job.result.set_exception(error)
            return
        self._running.add(queue)
        # Jobs that run side by side slow each other down, which must not make every further one seem long.
        seconds = min(TURN_SECONDS * len(self._running), LONGEST_TURN)
        self._turn = loop.call_later(seconds if job.takes_turn else 0, self._end_turn)
        done.add_done_callback(partial(self._finish, queue, job, self._turn))

    def _end_turn(self) -> None:
        self._turn = None
        self._start_next()

    def _finish(self, queue: str, job: _Job, turn: asyncio.TimerHandle, done: asyncio.Future[Any]) -> None:
        self._running.remove(queue)
        if turn is self._turn:
            turn.cancel()
            self._turn = None
        error = done.exception()
        if not job.result.cancelled():
            if error:
                job.result.set_exception(error)
            else:
                job.result.set_result(done.result())
        self._start_next()

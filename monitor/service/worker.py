"""The one thread that changes the pipeline's state."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from monitor.join.joiner import STEP_ROWS
from monitor.pipeline.pipeline import Pipeline
from monitor.status.history import Histories

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
REFRESH_WAIT = 2.0
HEARTBEAT_SECONDS = 10.0
CLOCK_JUMP = 60.0

T = TypeVar("T")


class Worker:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._thread = ThreadPoolExecutor(1, "worker")
        self._backlog = asyncio.Event()
        self._refresh: Future[None] | None = None
        self._offset = pipeline.clock() - time.monotonic()
        self._beat = 0.0
        self.before_refresh: Callable[[], Awaitable[None]] | None = None
        self.histories = Histories()
        last_alive = pipeline.folder.last_alive()
        if last_alive:
            pipeline.give_grace(pipeline.clock() - last_alive)
        self._ticking = asyncio.create_task(self._tick_forever())

    async def run(self, work: Callable[[], T]) -> T:
        """Runs `work` with the pipeline to itself."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def run_in_slices(self, work: Generator[None, None, T]) -> T:
        """Runs long work that pauses now and then. Joins and scrapes get their turn at each pause."""

        def advance() -> list[T]:
            try:
                next(work)
            except StopIteration as end:
                return [end.value]
            return []

        try:
            while True:
                for result in await self.run(advance):
                    return result
        finally:
            with contextlib.suppress(RuntimeError):  # the daemon has stopped
                self._thread.submit(work.close)

    def call(self, work: Callable[[], T]) -> T:
        """As `run`, for a thread that can wait."""
        return self._thread.submit(work).result()

    async def refresh(self) -> None:
        """Waits a while for reports that hold every event accepted so far. After that, the last ones must do."""
        if self.before_refresh:
            await self.before_refresh()
        # One that has not started yet will see this caller's events too.
        if self._refresh is None or self._refresh.running() or self._refresh.done():
            self._refresh = self._thread.submit(self._refresh_now)
        await asyncio.wait([asyncio.wrap_future(self._refresh)], timeout=REFRESH_WAIT)

    def notice_backlog(self) -> None:
        if any(model.unprocessed >= STEP_ROWS for model in self._pipeline.models.values()):
            self._backlog.set()

    async def close(self) -> None:
        self._ticking.cancel()
        await self.run(lambda: self.histories.save(self._pipeline.models))
        await self.run(self._pipeline.close)
        self._thread.shutdown()

    async def _tick_forever(self) -> None:
        while True:
            self._backlog.clear()
            await self.run(self._tick)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._backlog.wait()

    def _refresh_now(self) -> None:
        self._watch_clock()
        self._pipeline.refresh()
        self.histories.record(self._pipeline.models)

    def _tick(self) -> None:
        self._watch_clock()
        self._pipeline.tick()
        if self.histories.is_due(self._pipeline.models, self._pipeline.clock()):
            self._refresh_now()
        # Not during a grace, so that a quick second restart does not cut it short.
        now = self._pipeline.clock()
        if abs(now - self._beat) >= HEARTBEAT_SECONDS and not self._pipeline.in_grace:
            self._pipeline.folder.mark_alive(now)
            self._beat = now

    def _watch_clock(self) -> None:
        """A clock that leaps ahead may be wrong, or the machine slept. Either way, nothing should expire at once."""
        before = self._offset
        self._offset = self._pipeline.clock() - time.monotonic()
        jump = self._offset - before
        if abs(jump) > CLOCK_JUMP:
            log.warning("the clock jumped by %+.0f s", jump)
            self._pipeline.give_grace(max(jump, 0))

"""Runs each model's work. Only a job of `Worker.run` may change a model, or use its store beyond the inbox."""

import asyncio
import itertools
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from functools import partial
from typing import TypeVar

from monitor.errors import StoreError
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import Pipeline
from monitor.service.turns import Turns
from monitor.status.history import Histories

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
REFRESH_WAIT = 2.0
SHARED_WAIT = 1.0  # for several models at once, since the slowest holds back the reports of the others
OPEN_WAIT = 5.0
ROUTINE_EVENTS = 100  # what a job counts as while its model has no news, so that a little news goes ahead of it
QUIET_TICKS = 5  # among many models, one without news has one tick in this many
CREATED_AT_ONCE = 16  # stores. Each waits for some twenty syncs, and needs little CPU or memory
HEARTBEAT_SECONDS = 10.0
CLOCK_JUMP = 60.0

T = TypeVar("T")


class Worker:
    """Its methods are for the event loop, except `call`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._loop = asyncio.get_running_loop()
        self._turns = Turns()
        self._tasks: set[asyncio.Task[None]] = set()
        self._ticking: set[Model] = set()
        self._refreshes: dict[Model, asyncio.Task[None]] = {}  # that have not yet begun to read the inbox
        self._offset = pipeline.clock() - time.monotonic()
        self._beat = 0.0
        self.before_refresh: Callable[[], Awaitable[None]] | None = None
        self.histories = Histories()
        last_alive = pipeline.folder.last_alive()
        if last_alive:
            pipeline.give_grace(pipeline.clock() - last_alive)

    def start(self) -> None:
        self._spawn(self._tick_forever())

    def run(
        self, model: Model, work: Callable[[], T], is_long: bool = False, takes_turn: bool = True
    ) -> asyncio.Future[T]:
        """Runs `work` with the model to itself, after its earlier jobs. Models with less to do go first."""

        def job() -> T:
            if model.is_closed:
                raise StoreError(f"a reload has removed {model.plan.name}")
            try:
                return work()
            finally:
                self._pipeline.release_files(model)

        def size() -> float:
            return math.inf if is_long else model.unreported or ROUTINE_EVENTS

        return self._turns.submit(model.plan.name, job, size, takes_turn)

    async def run_in_slices(self, model: Model, work: Generator[None, None, T]) -> T:
        """Runs long work that pauses now and then. The model's joins and scrapes get their turn at each pause."""

        def advance() -> list[T]:
            try:
                next(work)
            except StopIteration as end:
                return [end.value]
            return []

        try:
            while True:
                for result in await self.run(model, advance):
                    return result
        finally:
            self._turns.submit(model.plan.name, work.close)

    def call(self, model: Model, work: Callable[[], T]) -> T:
        """As `run`, for a thread that can wait."""

        async def run() -> T:
            return await self.run(model, work)

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    async def open(self, models: list[Model]) -> None:
        """Raises if a store does not suit the config. One that takes long goes on opening in the background."""
        new = [model for model in models if not os.path.exists(model.stream.folder)]
        await asyncio.gather(*(self._open(one, takes_turn=True) for one in models if one not in new))
        for start in range(0, len(new), CREATED_AT_ONCE):
            await asyncio.gather(*(self._open(one, takes_turn=False) for one in new[start : start + CREATED_AT_ONCE]))

    async def refresh(self, *models: Model) -> None:
        """Waits a while for reports that hold every event accepted so far. After that, the last ones must do.

        Without `models` it is for all.
        """
        if self.before_refresh:
            await self.before_refresh()
        refreshes = [self._refresh_soon(model) for model in models or self._pipeline.models.values()]
        await asyncio.wait(refreshes, timeout=SHARED_WAIT if len(refreshes) > 1 else REFRESH_WAIT)

    def notice_backlog(self) -> None:
        self._start_ticks(model for model in self._pipeline.models.values() if model.full_steps)

    async def close_model(self, model: Model) -> None:
        def close() -> None:
            self.histories.close(model)
            model.close(self._pipeline.clock())

        await self.run(model, close, takes_turn=False)  # or the syncs of many models would outlast a shutdown

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        closing = [self.close_model(model) for model in self._pipeline.models.values()]
        for failure in filter(None, await asyncio.gather(*closing, return_exceptions=True)):
            log.error("a store was not closed: %s", failure)
        self._turns.close()

    async def _open(self, model: Model, takes_turn: bool) -> None:
        started = asyncio.Event()

        def open_store() -> None:
            self._loop.call_soon_threadsafe(started.set)
            self._pipeline.open_model(model)
            self.histories.record(model)

        opening = self.run(model, open_store, takes_turn=takes_turn)
        opening.add_done_callback(lambda _: started.set())
        await started.wait()
        await asyncio.wait([opening], timeout=OPEN_WAIT)
        if opening.done():
            opening.result()
        else:
            log.info("model %s: its store is still being opened, and the other models do not wait", model.plan.name)
            opening.add_done_callback(asyncio.Future.exception)  # the next tick meets it again, and reports it

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _tick_forever(self) -> None:
        for count in itertools.count():
            every = QUIET_TICKS if self._pipeline.is_crowded else 1
            models = enumerate(self._pipeline.models.values(), count)
            self._start_ticks(model for place, model in models if model.unreported or not place % every)
            # Not during a grace, so that a quick second restart does not cut it short.
            now = self._pipeline.clock()
            if abs(now - self._beat) >= HEARTBEAT_SECONDS and not self._pipeline.in_grace:
                self._beat = now
                await asyncio.to_thread(self._pipeline.folder.mark_alive, now)
            await asyncio.sleep(TICK_SECONDS)

    def _start_ticks(self, models: Iterable[Model]) -> None:
        for model in models:
            if model not in self._ticking:
                self._ticking.add(model)
                self._spawn(self._tick(model))

    async def _tick(self, model: Model) -> None:
        def tick() -> None:
            self._watch_clock()
            self._pipeline.tick_model(model)

        try:
            await self._join_backlog(model)
            await self.run(model, tick)
            if self.histories.is_due(model, self._pipeline.clock()):
                self._refresh_soon(model)
        except StoreError:
            pass  # a reload has removed the model
        finally:
            self._ticking.remove(model)

    def _refresh_soon(self, model: Model) -> asyncio.Task[None]:
        """One that has not begun will see this caller's events too."""
        self._turns.measure(model.plan.name)
        task = self._refreshes.get(model)
        if not task:
            task = self._refreshes[model] = self._spawn(self._refresh(model))
        return task

    async def _refresh(self, model: Model) -> None:
        def refresh() -> None:
            del self._refreshes[model]
            self._watch_clock()
            self._pipeline.refresh_model(model)
            self.histories.record(model)

        try:
            await self._join_backlog(model)
            await self.run(model, refresh)
        except StoreError:  # a reload has removed the model
            self._refreshes.pop(model, None)

    async def _join_backlog(self, model: Model) -> None:
        """A job for each step, so that many models with a backlog take turns."""
        for _ in range(model.full_steps):
            await self.run(model, partial(self._pipeline.join_step, model))
            if model.work_failure or not model.full_steps:
                break

    def _watch_clock(self) -> None:
        """A clock that leaps ahead may be wrong, or the machine slept. Either way, nothing should expire at once."""
        offset = self._pipeline.clock() - time.monotonic()
        jump = offset - self._offset
        if abs(jump) > CLOCK_JUMP:
            log.warning("the clock jumped by %+.0f s", jump)
            self._pipeline.give_grace(max(jump, 0))
        self._offset = offset  # last, so that no job on another thread goes ahead without the grace

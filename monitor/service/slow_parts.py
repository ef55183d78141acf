"""Works out the slow parts of pages in the background, so that a page never waits long, and many readers pay once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from monitor.errors import UserError
from monitor.pipeline.report import Report
from monitor.status.stamp import Stamp

log = logging.getLogger(__name__)

FIRST_WAIT = 2.0
WAIT = 0.3  # where an earlier result can be shown instead
REST = 10  # after a result, times as long as it took
MOST_KEPT = 64

T = TypeVar("T")


@dataclass
class SlowPart(Generic[T]):
    value: T | None = None
    trouble: str | None = "This is still being worked out."  # why there is no value
    stamp: Stamp | None = None
    rests_until: float = 0.0
    task: asyncio.Task[None] | None = field(default=None, repr=False)


class SlowParts:
    def __init__(self) -> None:
        self._parts: dict[Hashable, SlowPart[Any]] = {}  # the least recently used first

    async def get(self, report: Report, key: Hashable, work: Callable[[], Awaitable[T]]) -> SlowPart[T]:
        """The latest result of that work for the report's model. It starts again if the model has had new events."""
        key = report.plan.name, id(report.plan), key
        part: SlowPart[T] = self._parts.pop(key, SlowPart())
        self._parts[key] = part
        if len(self._parts) > MOST_KEPT:
            dropped = self._parts.pop(next(iter(self._parts)))
            if dropped.task:
                dropped.task.cancel()
        is_current = part.stamp and part.stamp.holds_for(report, tolerated=0)
        if not part.task and not is_current and (part.value is None or time.monotonic() >= part.rests_until):
            part.task = asyncio.create_task(self._work_out(part, Stamp.of(report), work))
        if part.task:
            await asyncio.wait([part.task], timeout=FIRST_WAIT if part.value is None else WAIT)
        return part

    async def clear(self) -> None:
        tasks = [part.task for part in self._parts.values() if part.task]
        self._parts = {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _work_out(self, part: SlowPart[T], stamp: Stamp, work: Callable[[], Awaitable[T]]) -> None:
        """A failure costs only this part. The page matters most when the store fails."""
        started = time.monotonic()
        try:
            part.value = await work()
            part.trouble = None
            part.stamp = stamp
        except Exception as error:
            if not isinstance(error, UserError):
                log.exception("model %s: a part of its page failed", stamp.plan.name)
            part.value = None
            part.trouble = f"This cannot be shown: {error}."
        part.rests_until = time.monotonic() + REST * (time.monotonic() - started)
        part.task = None

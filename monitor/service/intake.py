"""Decodes and commits requests in groups: while one group is being written, the next one gathers."""

import asyncio
import logging
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

from monitor.decode.batch import Batch, Problem, Problems
from monitor.decode.events import Decoder
from monitor.decode.files.frames import is_frame
from monitor.decode.files.opened import TO_JSON_LINES
from monitor.decode.kserve import is_compressed
from monitor.decode.records import JsonReader, Parsed, TooMany, Unreadable
from monitor.errors import StoreError
from monitor.pipeline.model import DryRun, Model
from monitor.pipeline.pipeline import Pipeline
from monitor.service.answers import Refusal
from monitor.service.bodies import gunzip

log = logging.getLogger(__name__)

MAX_QUEUED_BYTES = 32 << 20
MAX_UNPROCESSED = 1_000_000
GROUP_BYTES = 1 << 20
LISTED_ERRORS = 20

# A commit costs as much as ten small requests. So a group waits this long for as many as overlapped last time.
GATHER_SECONDS = 0.006

Answer = dict[str, Any]


@dataclass(slots=True)
class Job:
    model: Model
    parse: Callable[[JsonReader, bytes], Parsed]
    body: bytes
    gzipped: bool
    dry_run: bool
    answer: "asyncio.Future[Answer]"

    @property
    def size(self) -> int:
        """A compressed body may grow a thousandfold."""
        return len(self.body) * 1000 if self.gzipped or is_compressed(self.body) else len(self.body)

    def finish(self, result: Answer | Refusal) -> None:
        if self.answer.cancelled():
            return
        if isinstance(result, Refusal):
            self.answer.set_exception(result)
        else:
            self.answer.set_result(result)


class Intake:
    def __init__(self, pipeline: Pipeline, on_commit: Callable[[], None]) -> None:
        self._pipeline = pipeline
        self._on_commit = on_commit
        self._thread = ThreadPoolExecutor(1, "intake")
        self._queue: deque[Job] = deque()
        self._queued_bytes = 0
        self._unanswered = 0
        self._overlap = 0  # the most that were unanswered at once, since the last group
        self._expected = 1  # requests in the next group
        self._is_gathered = asyncio.Event()
        self._draining: asyncio.Task[None] | None = None

    def submit(
        self,
        model: Model,
        parse: Callable[[JsonReader, bytes], Parsed],
        body: bytes,
        gzipped: bool,
        dry_run: bool = False,
    ) -> "asyncio.Future[Answer]":
        """The answer comes once the good rows are on disk. A `dry_run` gets the same answer, and keeps nothing."""
        if self._queued_bytes > MAX_QUEUED_BYTES or model.unprocessed > MAX_UNPROCESSED:
            raise Refusal(429, "events are arriving faster than they can be processed")
        job = Job(model, parse, body, gzipped, dry_run, asyncio.get_running_loop().create_future())
        self._queue.append(job)
        self._queued_bytes += len(body)
        self._unanswered += 1
        self._overlap = max(self._overlap, self._unanswered)
        if self._has_whole_group():
            self._is_gathered.set()
        self._draining = self._draining or asyncio.create_task(self._drain())
        return job.answer

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._queue:
            await self._gather()
            for model, jobs in self._next_group().items():
                results = await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, model, jobs)
                for job, result in zip(jobs, results, strict=True):
                    self._queued_bytes -= len(job.body)
                    self._unanswered -= 1
                    job.finish(result)
            self._expected = self._overlap
            self._overlap = self._unanswered
            self._on_commit()
        self._draining = None

    def _has_whole_group(self) -> bool:
        return len(self._queue) >= self._expected or self._queued_bytes >= GROUP_BYTES

    async def _gather(self) -> None:
        if not self._has_whole_group():
            self._is_gathered.clear()
            timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._is_gathered.set)
            await self._is_gathered.wait()
            timer.cancel()

    def _next_group(self) -> dict[Model, list[Job]]:
        group = dict[Model, list[Job]]()
        size = 0
        while self._queue and size < GROUP_BYTES:
            job = self._queue.popleft()
            group.setdefault(job.model, []).append(job)
            size += job.size
        return group

    def _commit(self, model: Model, jobs: list[Job]) -> list[Answer | Refusal]:
        decoder = model.plan.decoder
        parsed = [_parse(job, decoder.json) for job in jobs]
        by_shape: dict[type | None, list[Parsed]] = {}
        for job, body in zip(jobs, parsed, strict=True):
            if isinstance(body, Parsed) and not job.dry_run:
                by_shape.setdefault(body.shape, []).append(body)
        failure = self._store(model, decoder, by_shape.values()) if by_shape else None
        results: list[Answer | Refusal] = []
        for job, body in zip(jobs, parsed, strict=True):
            if isinstance(body, Refusal):
                results.append(body)
            elif job.dry_run:
                results.append(self._check(model, decoder, body, job.body))
            else:
                results.append(Refusal(503, failure) if failure else _answer(body, job.body))
        return results

    def _check(self, model: Model, decoder: Decoder, body: Parsed, sent: bytes) -> Answer | Refusal:
        now = self._pipeline.clock()
        try:
            _decode(decoder, [body], now)
        except Exception:
            log.exception("model %s: could not check events", model.plan.name)
            return Refusal(400, "the body could not be read")
        answer = _answer(body, sent)
        model.last_dry_run = DryRun(now, answer["accepted"], answer["rejected"])
        return answer | {"dry_run": True}

    def _store(self, model: Model, decoder: Decoder, by_shape: Iterable[list[Parsed]]) -> str | None:
        """Returns the cause, if it fails."""
        try:
            self._pipeline.check_room()
            now = self._pipeline.clock()
            model.accept([_decode(decoder, bodies, now) for bodies in by_shape], now)
        except Exception as error:
            if not isinstance(error, StoreError):
                log.exception("model %s: could not take in events", model.plan.name)
            return f"cannot store events: {error}"
        return None


def _decode(decoder: Decoder, bodies: list[Parsed], now: float) -> Batch:
    """Validates the bodies as one batch, since a batch costs much the same whatever its size."""
    starts = [0, *accumulate(len(parsed.items) for parsed in bodies)]
    problems = Problems()
    items = []
    for start, parsed in zip(starts, bodies, strict=False):
        for row, problem in parsed.problems.items():
            problems[start + row] = problem
        items += parsed.items
    batch = decoder.decode(decoder.json.records(items), len(items), now, problems)
    for row, problem in problems.items():
        body = bisect_right(starts, row) - 1
        bodies[body].problems[row - starts[body]] = problem
    lines = cache(lambda body: bodies[body].lines())

    def place(row: int) -> str:
        body = bisect_right(starts, row) - 1
        return f"line {lines(body)[row - starts[body]]} of its request"

    batch.place = place
    return batch


def _parse(job: Job, reader: JsonReader) -> Parsed | Refusal:
    try:
        return job.parse(reader, gunzip(job.body) if job.gzipped else job.body)
    except Unreadable as error:
        return Refusal(413 if isinstance(error, TooMany) else 400, str(error))
    except Refusal as refusal:
        return refusal
    except Exception:
        log.exception("model %s: could not parse a body", job.model.plan.name)
        return Refusal(400, "the body could not be read")


def _answer(parsed: Parsed, sent: bytes) -> Answer:
    errors: list[Answer] = []
    if parsed.problems:
        lines = parsed.lines()
        first: list[tuple[int, Problem]] = sorted(parsed.problems.items())[:LISTED_ERRORS]
        errors = [{"line": lines[row], "field": problem.field, "error": problem.error} for row, problem in first]
        if len(parsed.items) == 1 and is_frame(sent):
            errors[0]["error"] += f". The body looks like a whole table; {TO_JSON_LINES}"
    return {"accepted": len(parsed.items) - len(parsed.problems), "rejected": len(parsed.problems), "errors": errors}

"""Explains without holding up the worker: it reads in slices there, and searches on another thread."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from monitor.causes.explanation import Explanation, explain
from monitor.errors import StoreError
from monitor.pipeline.evidence import Span, read_evidence, span_of
from monitor.pipeline.explaining import as_stored, joined_events, unexplained
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import Pipeline
from monitor.service.worker import REFRESH_WAIT, TICK_SECONDS, Worker

log = logging.getLogger(__name__)

REST = 4  # times as long as it has worked, unless someone waits
REST_AFTER_FAILURE = 60.0


class Explainer:
    """It keeps the causes of every model's incidents up to date by itself."""

    def __init__(self, pipeline: Pipeline, worker: Worker) -> None:
        self._pipeline = pipeline
        self._worker = worker
        self._one_at_a_time = asyncio.Lock()  # so that many callers hold one sample in memory, not one each
        self._rounds: dict[Model, asyncio.Task[bool]] = {}
        self._watching = asyncio.create_task(self._watch_forever())

    async def explain(self, model: Model, span: Span) -> Explanation:
        async with self._one_at_a_time:
            task = model.plan.task
            reading = read_evidence(model, span, self._pipeline.clock(), partial(self._worker.call, model))
            evidence = await self._worker.run_in_slices(model, reading)
            return await asyncio.to_thread(explain, task, evidence, span.suspects)

    async def catch_up(self, *models: Model, patience: float = REFRESH_WAIT) -> None:
        """Waits up to `patience` seconds for the causes of the incidents in these models' last reports."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                for _ in range(2):  # a round that is under way may have begun before these reports
                    rounds = [self._round(model) for model in models if unexplained(model)]
                    if rounds:
                        await asyncio.wait(rounds)

    async def close(self) -> None:
        for task in self._watching, *self._rounds.values():
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def _watch_forever(self) -> None:
        while True:
            started = time.monotonic()
            went_well = [await self._round(one) for one in self._pipeline.models.values() if unexplained(one)]
            rest = REST * (time.monotonic() - started) if all(went_well) else REST_AFTER_FAILURE
            await asyncio.sleep(max(min(rest, REST_AFTER_FAILURE), TICK_SECONDS))

    def _round(self, model: Model) -> asyncio.Task[bool]:
        """The one that is under way, or a new one."""
        self._rounds = {other: task for other, task in self._rounds.items() if not task.done()}
        if model not in self._rounds:
            self._rounds[model] = asyncio.create_task(self._explain_incidents(model))
        return self._rounds[model]

    async def _explain_incidents(self, model: Model) -> bool:
        """Whether it succeeded. A failure costs only the causes: the incident and its alerts stand without them."""
        try:
            for incident in unexplained(model):
                events = joined_events(model)
                explanation = await self.explain(model, span_of(incident, model.plan))
                explained = as_stored(incident, explanation, events)
                store = partial(model.store_causes, {incident.id: explained}, self._pipeline.clock())
                await self._worker.run(model, store)
        except StoreError as error:
            log.warning("model %s: cannot find the causes of an incident: %s", model.plan.name, error)
            return False
        except Exception:
            log.exception("model %s: cannot find the causes of an incident", model.plan.name)
            return False
        return True

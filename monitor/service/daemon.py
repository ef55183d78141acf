"""What the HTTP handlers share: the pipeline, its threads, and the config in force."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Generator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from aiohttp import web

from monitor.config import Config
from monitor.config.server import Address
from monitor.errors import UserError, suggest
from monitor.fleet.merger import Merger
from monitor.fleet.peers import Peers
from monitor.notify.sending import check_receivers
from monitor.pipeline.model import Model
from monitor.pipeline.periods import Period, PeriodQuery, read_periods
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import Plan, load
from monitor.service.access import Access
from monitor.service.answers import Refusal
from monitor.service.bodies import Bodies
from monitor.service.explainer import Explainer
from monitor.service.intake import MAX_UNPROCESSED, Intake
from monitor.service.notifier import Notifier
from monitor.service.overview import Overview
from monitor.service.slow_parts import SlowParts
from monitor.service.tls import Certificate
from monitor.service.worker import Worker
from monitor.sources.base import Host
from monitor.sources.running import Sources, check_sources

log = logging.getLogger(__name__)

PULL_SECONDS = 30.0  # a merger that nobody scrapes still fills its charts

T = TypeVar("T")


class Daemon:
    """It has no model until `start`.

    With `peers` it is a merger: it reads no source, and its reports hold their aggregates.
    """

    def __init__(self, path: Path, config: Config, listen: Address, pipeline: Pipeline, peers: Peers | None) -> None:
        self._path = path
        self._first_config = config
        self.config = config
        self.listen = listen
        self.pipeline = pipeline
        self.access = Access(config, listen)
        self.bodies = Bodies()
        self.slow_parts = SlowParts()
        self.worker = Worker(pipeline)
        self.explainer = Explainer(pipeline, self.worker)
        self.intake = Intake(pipeline, self.worker.notice_backlog)
        self.started_at = self.reloaded_at = pipeline.clock()
        self.reload_ok = True
        self.refused: Counter[int] = Counter()
        self.certificate: Certificate | None = None
        self._reading_history: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by model
        self.describing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        on_commit = partial(asyncio.get_running_loop().call_soon_threadsafe, self.worker.notice_backlog)
        self._sources = Sources(Host(pipeline, self.worker.call, on_commit, MAX_UNPROCESSED))
        self.merger = Merger(peers, pipeline, self.worker.run) if peers else None
        self._pulling: asyncio.Task[None] | None = None
        self.notifier = Notifier(self)
        self.overview = Overview(self)

    async def start(self, plans: list[Plan]) -> None:
        await self._apply(plans)
        merger = self.merger
        if merger:
            merger.pool({})
            self.worker.before_refresh = lambda: merger.pull(self.config)
            self._pulling = asyncio.create_task(self._pull_forever(merger))
        self.worker.start()

    def model(self, name: str) -> Model:
        if name not in self.pipeline.models:
            raise Refusal(404, f"no model is called {name[:100]!r}; {suggest(name[:100], self.pipeline.models)}")
        return self.pipeline.models[name]

    async def periods(self, model: Model, question: PeriodQuery) -> list[Period]:
        """A model's history. The first question after a start reads the stored pairs, which may take a while."""
        return await self.read_history(model, read_periods(model, question, self.pipeline.clock()))

    async def read_history(self, model: Model, work: Generator[None, None, T]) -> T:
        async with self._reading_history[model.plan.name]:  # so that each reader finds the totals of the one before
            return await self.worker.run_in_slices(model, work)

    async def reload(self) -> None:
        try:
            config, plans, access = await asyncio.to_thread(self._load)
            await self._apply(plans)
        except UserError as error:
            self.reload_ok = False
            log.error("the config was not reloaded, and the old one still runs: %s", error)
            return
        self.config = config
        self.access = access
        self.notifier.reconfigure()
        self.reload_ok = True
        self.reloaded_at = self.pipeline.clock()
        for key in "listen", "data_dir", "tls":
            if getattr(self.config, key) != getattr(self._first_config, key):
                log.warning("`%s` has changed, which takes a restart", key)
        log.info("reloaded %s", self._path)

    async def close(self) -> None:
        if self._pulling:
            self._pulling.cancel()
        await self.notifier.close()
        await self.explainer.close()
        await self._sources.close()
        await self.slow_parts.clear()
        await self.intake.close()
        await self.worker.close()
        self.pipeline.folder.close()

    def _load(self) -> tuple[Config, list[Plan], Access]:
        if self.certificate:
            self.certificate.renew()
        config, plans = load(self._path)
        check_receivers(config)
        if not self.merger:
            check_sources(plans)
        return config, plans, Access(config, self.listen)

    async def _apply(self, plans: list[Plan]) -> None:
        """All or nothing, as `Pipeline.reconfigure`. But each model's share is a job of its own."""
        before = self.pipeline.models
        models = await asyncio.to_thread(self.pipeline.models_for, plans)
        added = [model for name, model in models.items() if name not in before]
        async with AsyncExitStack() as undo:
            for model in added:
                undo.push_async_callback(self.worker.close_model, model)
            await self.worker.open(added)
            await self._sources.stop_all_but(plans)
            undo.pop_all()
        self.pipeline.models = models
        for model in added:
            self.worker.run(model, partial(self._start_source, model))  # ahead of its first tick
        kept = [(models[plan.name], plan) for plan in plans if plan.name in before]
        jobs = [self.worker.run(model, partial(self._reconfigure, model, plan), is_long=True) for model, plan in kept]
        removed = [model for name, model in before.items() if name not in models]
        await asyncio.gather(*jobs, *map(self.worker.close_model, removed))

    def _reconfigure(self, model: Model, plan: Plan) -> None:
        self.pipeline.reconfigure_model(model, plan)
        self._start_source(model)

    def _start_source(self, model: Model) -> None:
        if not self.merger:
            self._sources.start_if_missing(model)

    async def _pull_forever(self, merger: Merger) -> None:
        while True:
            if abs(self.pipeline.clock() - merger.pulled_at) >= PULL_SECONDS:
                await self.worker.refresh()
            await asyncio.sleep(PULL_SECONDS / 10)


DAEMON = web.AppKey("daemon", Daemon)

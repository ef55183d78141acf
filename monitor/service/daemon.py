"""What the HTTP handlers share: the pipeline, its threads, and the config in force."""

import logging
from collections import Counter
from pathlib import Path

from aiohttp import web

from monitor.config import Config
from monitor.config.server import Address
from monitor.errors import UserError, suggest
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from monitor.service.access import Access
from monitor.service.answers import Refusal
from monitor.service.bodies import Bodies
from monitor.service.intake import Intake
from monitor.service.worker import Worker

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, path: Path, config: Config, listen: Address, pipeline: Pipeline) -> None:
        self._path, self._first_config = path, config
        self.config, self.listen, self.pipeline = config, listen, pipeline
        self.access = Access(config, listen)
        self.bodies = Bodies()
        self.worker = Worker(pipeline)
        self.intake = Intake(pipeline, self.worker.notice_backlog)
        self.started_at = self.reloaded_at = pipeline.clock()
        self.reload_ok = True
        self.refused: Counter[int] = Counter()

    def model(self, name: str) -> Model:
        if name not in self.pipeline.models:
            raise Refusal(404, f"no model is called {name[:100]!r}; {suggest(name[:100], self.pipeline.models)}")
        return self.pipeline.models[name]

    async def reload(self) -> None:
        try:
            self.config, self.access = await self.worker.run(self._reconfigure)
        except UserError as error:
            self.reload_ok = False
            log.error("the config was not reloaded, and the old one still runs: %s", error)
            return
        self.reload_ok, self.reloaded_at = True, self.pipeline.clock()
        for key in "listen", "data_dir", "tls":
            if getattr(self.config, key) != getattr(self._first_config, key):
                log.warning("`%s` has changed, which takes a restart", key)
        log.info("reloaded %s", self._path)

    async def close(self) -> None:
        await self.intake.close()
        await self.worker.close()

    def _reconfigure(self) -> tuple[Config, Access]:
        config, plans = load(self._path)
        access = Access(config, self.listen)
        self.pipeline.reconfigure(plans)
        return config, access


DAEMON = web.AppKey("daemon", Daemon)

"""Keeps a source running for each model that has one, through reloads."""

import asyncio
import threading
from collections.abc import Sequence
from importlib.util import find_spec

from monitor.errors import missing_extra
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.sources.base import Host, Source
from monitor.sources.files.source import FileFollower
from monitor.sources.several import Several
from monitor.sources.watermarks import Watermarks


def check_sources(plans: Sequence[Plan]) -> None:
    """Refuses what could never run here. It connects to nothing."""
    for plan in plans:
        if plan.config.kafka:
            if not find_spec("confluent_kafka"):
                raise missing_extra(f"model {plan.name!r} reads from Kafka, which", "kafka")
            from monitor.sources.kafka.clients import check_options

            check_options(plan.name, plan.config.kafka)
        if plan.config.sql_sources:
            if not find_spec("sqlalchemy"):
                raise missing_extra(f"model {plan.name!r} reads from a database, which", "sql")
            from monitor.sources.sql.source import check_sql_sources

            check_sql_sources(plan)


class Sources:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._running: dict[str, Source | Several] = {}
        self._lock = threading.Lock()  # a store that was slow to open may start its source during a shutdown
        self._is_closed = False

    def start_if_missing(self, model: Model) -> None:
        """Call it in a job, before the model next ticks: from here on, a source that is behind holds off expiry."""
        name = model.plan.name
        if name in self._running:
            return
        model.detach_source()
        if model.plan.config.sources:
            source = self._create(model)
            with self._lock:
                if not self._is_closed:
                    source.start()
                    self._running[name] = source

    async def close(self) -> None:
        with self._lock:
            self._is_closed = True
        await self.stop_all_but([])

    async def stop_all_but(self, plans: Sequence[Plan]) -> None:
        """A source whose settings stay the same runs on, so that a reload causes no rebalance."""
        wanted = {plan.name: plan.config.sources for plan in plans}
        # A damaged store may have been replaced, so its source starts again from the stored checkpoints.
        running = self._running.copy()
        ending = [name for name, one in running.items() if wanted.get(name) != one.settings or one.model.damage]
        await asyncio.gather(*(asyncio.to_thread(self._running.pop(name).stop) for name in ending))

    def _create(self, model: Model) -> Source | Several:
        if model.plan.config.kafka:
            from monitor.sources.kafka.source import Kafka

            return Kafka(model, self._host, model.plan.config.kafka)
        if not model.plan.config.sql_sources:
            return FileFollower(model, self._host)
        from monitor.sources.sql.source import Sql

        marks = Watermarks(model.stream)
        sources: list[Source] = (
            [FileFollower(model, self._host, marks.add())] if model.plan.config.file_patterns else []
        )
        for position in range(len(model.plan.config.sql_sources)):
            sources.append(Sql(model, self._host, position, marks.add()))
        return Several(model, sources)

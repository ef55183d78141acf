"""Feeds a daemon's models with the aggregates of its replicas."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from monitor.config import Config
from monitor.fleet.merge import Answers, Merged
from monitor.fleet.peers import Fetcher, Peers
from monitor.fleet.records import ReplicaRecord
from monitor.health.observation import FleetStatus
from monitor.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)


class Merger:
    """Pulls and pools the replicas. `on_worker` runs a function on the thread that may change the pipeline."""

    def __init__(
        self, peers: Peers, pipeline: Pipeline, on_worker: Callable[[Callable[[], None]], Awaitable[None]]
    ) -> None:
        self._fetcher = Fetcher(peers)
        self._pipeline = pipeline
        self._on_worker = on_worker
        self._merged: dict[str, Merged] = {}  # by model
        self._one_at_a_time = asyncio.Lock()
        self.replicas: dict[str, ReplicaRecord] = {}  # those that answered the last pull, by address
        self.pulled_at = 0.0
        self._apply({})

    async def pull(self, config: Config) -> None:
        """Fetches and merges the replicas' aggregates.

        It waits instead for a pull that is under way, so that a replica which never answers makes no queue of scrapes.
        """
        is_under_way = self._one_at_a_time.locked()
        async with self._one_at_a_time:
            if not is_under_way:
                self.pulled_at = self._pipeline.clock()
                answers = await self._fetcher.fetch(config, self.pulled_at)
                await self._on_worker(partial(self._apply, answers))

    def status_of(self, model: str) -> FleetStatus | None:
        """The state of the model's replicas; None for a model that a reload has added since the last pull."""
        merged = self._merged.get(model)
        return merged.status if merged else None

    def _apply(self, answers: Answers) -> None:
        self.replicas = {address: one for address, one in answers.items() if isinstance(one, ReplicaRecord)}
        self._merged = {name: self._merged.get(name) or Merged() for name in self._pipeline.models}
        for name, merged in self._merged.items():
            model = self._pipeline.models[name]
            was_missing = merged.status.missing_replicas
            merged.update(model.plan, answers)
            model.take_remote(merged.parts, merged.findings, merged.rejected, merged.source_status)
            for address, why in merged.status.missing_replicas.items():
                if address not in was_missing:
                    log.warning("model %s: the replica %s is missing: %s", name, address, why)

"""Feeds a daemon's models with the aggregates of its replicas."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from monitor.config import Config
from monitor.fleet.merge import Answers, Merged
from monitor.fleet.peers import Fetcher, Peers
from monitor.fleet.records import ReplicaRecord
from monitor.health.observation import FleetStatus
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)


class Merger:
    """Pulls and pools the replicas. `on_worker` queues a function to run with a model to itself."""

    def __init__(
        self, peers: Peers, pipeline: Pipeline, on_worker: Callable[[Model, Callable[[], None]], object]
    ) -> None:
        self._fetcher = Fetcher(peers)
        self._pipeline = pipeline
        self._on_worker = on_worker
        self._merged: dict[str, Merged] = {}  # by model
        self._one_at_a_time = asyncio.Lock()
        self.replicas: dict[str, ReplicaRecord] = {}  # those that answered the last pull, without their models
        self.pulled_at = 0.0

    async def pull(self, config: Config) -> None:
        """Fetches and merges the replicas' aggregates.

        It waits instead for a pull that is under way, so that a replica which never answers makes no queue of scrapes.
        """
        is_under_way = self._one_at_a_time.locked()
        async with self._one_at_a_time:
            if not is_under_way:
                self.pulled_at = self._pipeline.clock()
                answers = await self._fetcher.fetch(config, self.pulled_at)
                self.pool(answers)

    def status_of(self, model: str) -> FleetStatus | None:
        """The state of the model's replicas; None for a model that a reload has added since the last pull."""
        merged = self._merged.get(model)
        return merged.status if merged else None

    def pool(self, answers: Answers) -> None:
        """Hands each model its share of the answers, for its next report. It does not wait for one that is busy."""
        models = self._pipeline.models
        self.replicas = {
            address: replace(one, models={}) for address, one in answers.items() if isinstance(one, ReplicaRecord)
        }
        self._merged = {name: self._merged.get(name) or Merged() for name in models}
        for name, model in models.items():
            self._on_worker(model, partial(_update, model, self._merged[name], answers))


def _update(model: Model, merged: Merged, answers: Answers) -> None:
    was_missing = merged.status.missing_replicas
    merged.update(model.plan, answers)
    model.take_remote(merged.parts, merged.findings, merged.rejected, merged.source_status)
    for address, why in merged.status.missing_replicas.items():
        if address not in was_missing:
            log.warning("model %s: the replica %s is missing: %s", model.plan.name, address, why)

"""Feeds a daemon's models with the summaries of its peers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from monitor.config import Config
from monitor.export.families import Families
from monitor.export.health import add_disk, add_intake
from monitor.fleet.merge import Merged
from monitor.fleet.peers import Fetcher, Peers
from monitor.fleet.wire import Replica
from monitor.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)


class Merger:
    def __init__(
        self, peers: Peers, pipeline: Pipeline, on_worker: Callable[[Callable[[], None]], Awaitable[None]]
    ) -> None:
        self._fetcher, self._pipeline, self._on_worker = Fetcher(peers), pipeline, on_worker
        self._answers: Mapping[str, Replica | str] = {}
        self._merged: dict[str, Merged] = {}
        self._one_at_a_time = asyncio.Lock()
        self.pulled_at = 0.0
        self._apply({})

    async def pull(self, config: Config) -> None:
        """One that is under way will do, so that a replica which never answers cannot make a queue of scrapes."""
        is_under_way = self._one_at_a_time.locked()
        async with self._one_at_a_time:
            if not is_under_way:
                self.pulled_at = self._pipeline.clock()
                await self._on_worker(partial(self._apply, await self._fetcher.fetch(config, self.pulled_at)))

    def add_series(self, families: Families) -> None:
        """Each replica's health too, so that Prometheus need scrape only the merger."""
        for address, answer in self._answers.items():
            if isinstance(answer, Replica):
                add_disk(families, answer.disk_free, answer.disk_size, {"replica": address})
        for name, merged in self._merged.items():
            model, states = {"model": name}, merged.states
            for address in merged.missing | states:
                help = "0 while a replica's summaries are missing from the fleet's values."
                families.add("model_monitor_replica_up", help, address in states, model | {"replica": address})
            for address, state in states.items():
                add_intake(families, state.unreported, state.stores, state.source_status, model | {"replica": address})
            help = "Kafka partitions that no replica holds."
            families.add("model_monitor_missing_partitions", help, merged.missing_partitions, model)

    def _apply(self, answers: Mapping[str, Replica | str]) -> None:
        self._answers = answers
        self._merged = {name: self._merged.get(name) or Merged() for name in self._pipeline.models}
        for name, merged in self._merged.items():
            model, before = self._pipeline.models[name], merged.missing
            merged.update(model.plan, answers)
            model.take_remote(merged.parts, merged.rejected, merged.source_status)
            for address in merged.missing.keys() - before.keys():
                log.warning("model %s: the replica %s is missing: %s", name, address, merged.missing[address])

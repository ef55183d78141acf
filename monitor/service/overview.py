"""The cards at the top of the status page, one for each model. All viewers share them."""

import asyncio
import math
from typing import TYPE_CHECKING

from monitor.pipeline.model import Model
from monitor.service.observe import observe
from monitor.status.describe import Status, describe, lead_window
from monitor.status.view import View

if TYPE_CHECKING:
    from monitor.service.daemon import Daemon

FEW_MODELS = 4  # whose cards are made for each request
KEEP_SECONDS = 15.0  # the cards of more


class Overview:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._making = asyncio.Lock()
        self._statuses: dict[str, Status] = {}
        self._made_at = -math.inf

    async def statuses(self) -> dict[str, Status]:
        """By model, with only the lead window and no examples. A single model has no card."""
        daemon = self._daemon
        async with self._making:
            models = daemon.pipeline.models
            if len(models) == 1:
                return {}
            age = daemon.pipeline.clock() - self._made_at
            is_recent = 0 <= age < KEEP_SECONDS and daemon.reloaded_at <= self._made_at
            if len(models) <= FEW_MODELS or not is_recent:
                await daemon.worker.refresh()
                self._statuses = await asyncio.to_thread(lambda: {name: self._of(one) for name, one in models.items()})
                # Cards that lack a model's first report are not kept.
                self._made_at = -math.inf if any(one.is_opening for one in models.values()) else daemon.pipeline.clock()
            return {name: status for name, status in self._statuses.items() if name in daemon.pipeline.models}

    def _of(self, model: Model) -> Status:
        seen = observe(self._daemon, model)
        history = self._daemon.worker.histories.by_model.get(model.plan.name)
        return describe(seen.report, history, None, model.rejections, seen, view=View(window=lead_window(seen.report)))

"""What a replica tells the merger."""

import os
import shutil
from importlib.metadata import version
from typing import Any

import msgspec

from monitor.pipeline.model import Model
from monitor.pipeline.parts import Part
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import SourceStatus
from monitor.store.database import dumps, loads
from monitor.store.folder import RESERVE_BYTES
from monitor.windows.aggregates import Aggregates

PATH = "/v1/summaries"
VERSION = version("model-monitor")
_PROCESS = os.urandom(8).hex()


class ModelState(msgspec.Struct):
    meaning: str
    parts: list[list[Any]]
    source_status: SourceStatus
    rejected: dict[str, int]
    unreported: int
    stores: bool

    def read_parts(self) -> list[Part]:
        return [Part(name, Aggregates.from_plain(aggregates), *rest) for name, aggregates, *rest in self.parts]


class Replica(msgspec.Struct):
    process: str
    disk_free: int
    disk_size: int
    models: dict[str, ModelState]


def meaning(plan: Plan) -> str:
    """Summaries can be merged where this is equal."""
    labels = [window.label for window in plan.layout.windows]
    return repr((VERSION, plan.config.task, plan.config.scores, plan.config.classes, labels, plan.layout.fingerprint))


def encode(pipeline: Pipeline) -> bytes:
    disk = shutil.disk_usage(pipeline.folder.path)
    models = {name: _state(model, disk.free >= RESERVE_BYTES) for name, model in pipeline.models.items()}
    return dumps(Replica(_PROCESS, disk.free, disk.total, models))


def decode(body: bytes) -> Replica:
    return msgspec.convert(loads(body), Replica)


def _state(model: Model, has_room: bool) -> ModelState:
    unreported, plan = model.unreported, model.report.plan
    parts = [[part.name, part.aggregates.to_plain(), *part[2:]] for part in model.parts if part.aggregates]
    return ModelState(
        meaning(plan), parts, model.source_status(), dict(model.rejected), unreported, has_room and model.stores
    )

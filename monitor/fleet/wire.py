"""Turns a replica's state into the records of `records.py` and into MessagePack, and back."""

import os
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from monitor.baseline.changes import Change
from monitor.columns import Column
from monitor.fleet import format_1
from monitor.fleet.records import (
    FORMAT,
    AggregatesRecord,
    ArrayRecord,
    ModelRecord,
    PartRecord,
    ReplicaRecord,
    SegmentRecord,
)
from monitor.fleet.schema import AggregateSchema
from monitor.pipeline.model import Model
from monitor.pipeline.parts import Part
from monitor.pipeline.pipeline import Pipeline
from monitor.store.folder import RESERVE_BYTES
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import Segment

PATH = "/v1/summaries"
NOTIFIES = "Model-Monitor-Notifies"  # the header by which a merger says that it sends the messages for its replicas
_PROCESS = os.urandom(8).hex()


class UnreadableAnswer(Exception):
    """An answer that cannot be used. The message says why the replica is missing."""


class _Header(msgspec.Struct):
    format: int = 1  # which did not state its version


def encode(pipeline: Pipeline) -> bytes:
    disk = shutil.disk_usage(pipeline.folder.path)
    models = {name: _model_record(model, disk.free >= RESERVE_BYTES) for name, model in pipeline.models.items()}
    replica = ReplicaRecord(process=_PROCESS, disk_free=disk.free, disk_size=disk.total, models=models)
    return msgspec.msgpack.encode(replica, enc_hook=_from_numpy)


def decode(body: bytes) -> ReplicaRecord:
    """Reads an answer in this format or an earlier one."""
    try:
        version = msgspec.msgpack.decode(body, type=_Header).format
        if version > FORMAT:
            raise UnreadableAnswer(f"it answers in format {version}, and this merger reads up to {FORMAT}: upgrade it")
        plain = format_1.upgrade(body) if version == 1 else msgspec.msgpack.decode(body)
        return msgspec.convert(plain, ReplicaRecord, dec_hook=_to_array)
    except (msgspec.MsgspecError, ValueError, TypeError, SyntaxError) as error:
        raise UnreadableAnswer(f"its answer cannot be read: {error}") from None


class PartReader:
    """Reads one model's parts. Aggregates that have not changed stay the same object, which spares a new report."""

    def __init__(self) -> None:
        self._known: dict[bytes, Aggregates] = {}  # by a hash of their record

    def read(self, records: Iterable[PartRecord], windows: Sequence[str]) -> list[Part]:
        """The parts as the pipeline takes them, with only these windows: a replica may have more than its merger."""
        parts = []
        known = {}
        for record in records:
            content = record.name, record.aggregates, windows
            key = xxh3_128_digest(msgspec.msgpack.encode(content, enc_hook=_from_numpy))
            known[key] = self._known.get(key) or _read_aggregates(record.aggregates, windows)
            parts.append(
                Part(record.name, known[key], record.counts, record.times, record.rebuilding, record.watermark)
            )
        self._known = known
        return parts


def _model_record(model: Model, has_room: bool) -> ModelRecord:
    unreported = model.unreported  # before the parts, which may be replaced meanwhile: better to overstate it
    return ModelRecord(
        schema=AggregateSchema.of(model.report.plan),
        parts=[_part_record(part, part.aggregates) for part in model.parts if part.aggregates],
        source=model.source_status(),
        rejected=dict(model.rejections.by_reason),
        unreported=unreported,
        stores=has_room and model.stores,
        findings=model.report.findings,
    )


def _part_record(part: Part, aggregates: Aggregates) -> PartRecord:
    return PartRecord(
        name=part.name,
        aggregates=_aggregates_record(aggregates),
        counts=part.counts,
        times=part.times,
        rebuilding=part.rebuilding,
        watermark=part.watermark,
    )


def _aggregates_record(aggregates: Aggregates) -> AggregatesRecord:
    return AggregatesRecord(
        segments=[SegmentRecord(segment.field, segment.value) for segment in aggregates.segments],
        windows={label: dict(tables) for label, tables in aggregates.windows.items()},
        parts={way: dict(tables) for way, tables in aggregates.parts.items()},
        baseline=_aggregates_record(aggregates.baseline) if aggregates.baseline else None,
        predictions=_aggregates_record(aggregates.predictions) if aggregates.predictions else None,
        changes=[Change(**change) for change in aggregates.changes],
        shared=aggregates.shared,
    )


def _read_aggregates(record: AggregatesRecord, windows: Collection[str]) -> Aggregates:
    return Aggregates(
        segments=[Segment(segment.field, segment.value) for segment in record.segments],
        windows={label: tables for label, tables in record.windows.items() if label in windows},
        parts=dict(record.parts),
        baseline=_read_aggregates(record.baseline, record.baseline.windows) if record.baseline else None,
        predictions=_read_aggregates(record.predictions, windows) if record.predictions else None,
        changes=[asdict(change) for change in record.changes],
        shared=record.shared,
    )


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    data = value.tolist() if value.dtype == object else value.tobytes()
    return ArrayRecord(value.dtype.str, value.shape, data)


def _to_array(_: type, plain: Any) -> Column:
    record = msgspec.convert(plain, ArrayRecord)
    if isinstance(record.data, list):
        return np.fromiter(record.data, object, len(record.data))
    return np.frombuffer(record.data, record.dtype).reshape(record.shape)

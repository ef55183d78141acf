"""What a replica tells the merger, as named records. They are the wire format, so their names are a promise.

A reader ignores the fields that it does not know, and gives an absent one its default. So a field with a default can be
added at any time, and replicas and the merger upgraded in any order. Any other change, here or in the name or columns
of an accumulator's table, takes a new `FORMAT`, and a reader for the one before.
"""

import math
from typing import Any

import numpy as np
from msgspec import Struct, field

from monitor.baseline.changes import Change
from monitor.detect.findings import Findings
from monitor.fleet.schema import AggregateSchema
from monitor.pipeline.source_status import SourceStatus

FORMAT = 2

Tables = dict[str, dict[str, np.ndarray]]  # by accumulator, then by column. A column travels as an `ArrayRecord`


class ArrayRecord(Struct):
    dtype: str
    shape: tuple[int, ...]
    data: Any  # the array's bytes, or for an array of objects a list of them


class SegmentRecord(Struct):
    field: str
    value: str


class AggregatesRecord(Struct, kw_only=True):
    segments: list[SegmentRecord]
    windows: dict[str, Tables]
    parts: dict[str, Tables] = {}
    baseline: "AggregatesRecord | None" = None
    predictions: "AggregatesRecord | None" = None
    changes: list[Change] = []
    shared: bool = False


class PartRecord(Struct, kw_only=True):
    name: str
    aggregates: AggregatesRecord
    counts: dict[str, int] = {}
    times: dict[str, float] = {}
    rebuilding: bool = False
    watermark: float = math.inf


class ModelRecord(Struct, kw_only=True):
    schema: AggregateSchema
    parts: list[PartRecord]
    source: SourceStatus = field(default_factory=SourceStatus)
    rejected: dict[str, int] = {}  # by reason, since the process started
    unreported: int = 0
    stores: bool = True
    findings: Findings = field(default_factory=Findings)


class ReplicaRecord(Struct, kw_only=True):
    format: int = FORMAT
    process: str  # random, so that one daemon which is listed under two addresses counts once
    disk_free: int
    disk_size: int
    models: dict[str, ModelRecord]

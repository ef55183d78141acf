"""Reads the answers of version 0.1.0, whose records are positional lists and whose schema is a `repr`."""

from ast import literal_eval
from typing import Any

import msgspec

Plain = dict[str, Any]


class _Model(msgspec.Struct):
    meaning: str
    parts: list[list[Any]]
    supply: Plain
    rejected: dict[str, int]
    unreported: int
    stores: bool


class _Replica(msgspec.Struct):
    process: str
    disk_free: int
    disk_size: int
    models: dict[str, _Model]


def upgrade(body: bytes) -> Plain:
    """The same answer in the shape of a `ReplicaRecord`."""
    replica = msgspec.msgpack.decode(body, type=_Replica, ext_hook=_array)
    return {
        "process": replica.process,
        "disk_free": replica.disk_free,
        "disk_size": replica.disk_size,
        "models": {name: _model(model) for name, model in replica.models.items()},
    }


def _model(model: _Model) -> Plain:
    return {
        "schema": _schema(model.meaning),
        "parts": [_part(part) for part in model.parts],
        "source": model.supply,
        "rejected": model.rejected,
        "unreported": model.unreported,
        "stores": model.stores,
    }


def _schema(meaning: str) -> Plain:
    _version, task, scores, classes, windows, fingerprint = literal_eval(meaning)
    _lengths, clock, slicings, _max_segments, accumulators, origin = literal_eval(fingerprint)
    return {
        "task": task,
        "scores": scores,
        "classes": classes or (),
        "clock": clock,
        "slicings": slicings,
        "baseline_from_file": not origin.startswith("("),  # a file's digest, or else the tuple `(rows, seconds)`
        "windows": windows,
        "accumulators": accumulators,
    }


def _part(values: list[Any]) -> Plain:
    part = dict(zip(("name", "aggregates", "counts", "times", "rebuilding", "watermark"), values, strict=True))
    return part | {"aggregates": _aggregates(part["aggregates"])}


def _aggregates(values: list[Any]) -> Plain:
    segments, windows, parts, baseline, predictions, changes, shared = values
    return {
        "segments": [{"field": field, "value": value} for field, value in segments],
        "windows": windows,
        "parts": parts,
        "baseline": _aggregates(baseline) if baseline else None,
        "predictions": _aggregates(predictions) if predictions else None,
        "changes": changes,
        "shared": shared,
    }


def _array(_code: int, packed: memoryview) -> Plain:
    """An array was an extension type that held a table of one nameless column."""
    dtype, shape, data, _repeats, _base = msgspec.msgpack.decode(packed, type=dict[str, list[Any]])[""]
    return {"dtype": dtype, "shape": shape, "data": data}

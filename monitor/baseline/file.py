"""A baseline from a file, such as the holdout set that the model was judged on."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xxhash import xxh3_64

from monitor.columns import Rows, concat, filled, length, select, take
from monitor.config.alerts import MAX_BASELINE
from monitor.decode.batch import OUTCOME, PREDICTION
from monitor.decode.events import Decoder
from monitor.decode.files import read_file
from monitor.decode.files.chunk import describe_rejection
from monitor.decode.files.folders import files_in
from monitor.errors import UserError
from monitor.roles import Role
from monitor.store.packing import pack

# Blank rows, and lone predictions or outcomes with nothing to join them by, are no part of a baseline.
_SKIPPED = ("empty", "missing_id")


@dataclass(frozen=True)
class Holdout:
    pairs: Rows
    segments: dict[int, str]  # the names of segment values, by their hash
    digest: str


def read_holdout(path: Path, decoder: Decoder) -> Holdout:
    segments: dict[int, str] = {}
    parts = []
    digest = xxh3_64()
    size = 0
    chunks = ((file, chunk) for file in files_in([path]) for chunk in read_file(file, decoder, companions=False))
    for file, chunk in chunks:
        batch = decoder.decode(chunk.records, chunk.size, time.time(), chunk.problems)
        for line, problem in chunk.rejections():
            if problem.reason not in _SKIPPED:
                raise UserError(describe_rejection(file, line, problem.field, problem.error))
        rows = take(batch.rows, batch.rows["kind"] == PREDICTION | OUTCOME)
        rows = select(rows, Role.PREDICTION | Role.SEGMENT | Role.OUTCOME, "prediction_time", "outcome_time")
        parts.append(dict(sorted(rows.items())))
        segments |= batch.texts.segments
        digest.update(pack(parts[-1]))
        size += length(rows)
        if size > MAX_BASELINE:
            raise UserError(f"{path}: has more than the limit of {MAX_BASELINE:,} pairs; use a sample of them")
    if not size:
        raise UserError(f"{path}: no row has both a prediction and an outcome")
    pairs = concat(parts)
    numbers = np.arange(1, size + 1)
    times = {clock: filled(pairs, clock, 0.0) for clock in ("prediction_time", "outcome_time")}
    pairs |= times | {"arrival": times["outcome_time"], "seq": numbers, "event": numbers}
    return Holdout(pairs, segments, digest.hexdigest())

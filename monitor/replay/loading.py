"""Decodes files onto a timeline, and keeps count of what they held."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.columns import column, length
from monitor.decode.batch import Problem
from monitor.decode.events import Decoder
from monitor.decode.files import read_file
from monitor.decode.files.expected import lacking
from monitor.errors import UserError
from monitor.replay.timeline import Timeline
from monitor.terminal import ShowProgress

LISTED_ERRORS = 20


class RejectedRow(NamedTuple):
    path: Path
    line: int
    problem: Problem


@dataclass
class Tally:
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    first_rejected: list[RejectedRow] = field(default_factory=list)
    columns: dict[str, None] = field(default_factory=dict)


def read_files(
    paths: Sequence[Path], decoder: Decoder, timeline: Timeline, now: float, keep_ids: bool, progress: ShowProgress
) -> Tally:
    """An event arrives at the later of its times. `now` is the real time, which no timestamp may pass."""
    tally = Tally()
    for path in paths:
        for chunk in read_file(path, decoder):
            tally.columns |= dict.fromkeys(chunk.columns)
            if not chunk.size:
                continue
            batch = decoder.decode(chunk.records, chunk.size, now, chunk.problems)
            tally.rejected.update(problem.reason for problem in chunk.problems.values())
            if room := LISTED_ERRORS - len(tally.first_rejected):
                tally.first_rejected += [RejectedRow(path, *found) for found in islice(chunk.rejections(), room)]
            rows = batch.rows
            rows["arrival"] = np.fmax(column(rows, "prediction_time"), column(rows, "outcome_time"))
            if keep_ids and any(batch.texts.ids):
                rows["id"] = np.array([name and name.encode() for name in batch.texts.ids], object)
            if length(rows):
                timeline.add(rows, batch.texts.segments)
            progress(f"Reading {path.name}", chunk.progress)
    _check_both_halves(paths, decoder, tally)
    timeline.finish(now)
    return tally


def _check_both_halves(paths: Sequence[Path], decoder: Decoder, tally: Tally) -> None:
    """Without outcomes there may still be defaults or estimates, but a name in the config that nothing has is wrong."""
    model, names = decoder.model, decoder.model.fields
    needed = [
        names.prediction,
        *(getattr(names, key) for key in ("outcome", "outcome_timestamp") if key in names.model_fields_set),
    ]
    if model.default_outcome is None and not model.baseline.file:
        needed.append(names.outcome)
    if tally.columns and (absent := [name for name in dict.fromkeys(needed) if name not in tally.columns]):
        raise UserError(f"{', '.join(map(str, paths))}: {lacking(absent, tally.columns)}")

"""Decodes files onto a timeline, and keeps count of what they held."""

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
from monitor.decode.files.folders import files_in
from monitor.errors import UserError
from monitor.pipeline.rejections import Rejections
from monitor.replay.timeline import Timeline
from monitor.terminal import ShowProgress

LISTED_ERRORS = 20


class RejectedRow(NamedTuple):
    path: Path
    line: int
    problem: Problem


@dataclass
class Contents:
    """What the files held besides the accepted events."""

    rejections: Rejections = field(default_factory=Rejections)
    first_rejected: list[RejectedRow] = field(default_factory=list)
    columns: dict[str, None] = field(default_factory=dict)  # an ordered set

    @property
    def rejected(self) -> int:
        return self.rejections.by_reason.total()


def read_files(
    paths: Sequence[Path], decoder: Decoder, timeline: Timeline, now: float, keep_ids: bool, progress: ShowProgress
) -> Contents:
    """Puts each event on the timeline at the later of its times. `now` is the real time, which none may pass."""
    contents = Contents()
    for path in files_in(paths):
        for chunk in read_file(path, decoder):
            contents.columns |= dict.fromkeys(chunk.columns)
            if not chunk.size:
                continue
            batch = chunk.decode(decoder, now, path.name)
            contents.rejections.add_rows(batch, now)
            room = LISTED_ERRORS - len(contents.first_rejected)
            contents.first_rejected += [RejectedRow(path, *found) for found in islice(chunk.rejections(), room)]
            rows = batch.rows
            rows["arrival"] = np.fmax(column(rows, "prediction_time"), column(rows, "outcome_time"))
            if keep_ids and any(batch.texts.ids):
                rows["id"] = np.array([name.encode() if name else None for name in batch.texts.ids], object)
            if length(rows):
                timeline.add(rows, batch.texts.segments)
            progress(f"Reading {path.name}", chunk.progress)
    timeline.finish(now)
    return contents


def check_files(paths: Sequence[Path], decoder: Decoder, contents: Contents, needs_outcomes: bool) -> None:
    """Refuses files that all lack a column which the config needs or names.

    Outcomes are not needed where there can be defaults, or estimates from a baseline file.
    """
    model = decoder.model
    names = model.fields
    needed = list(model.predicted_by)
    has_stand_in = model.default_outcome is not None or model.baseline.file
    if needs_outcomes and ("outcome" in names.model_fields_set or not has_stand_in):
        needed.append(names.outcome)
    if needs_outcomes and "outcome_timestamp" in names.model_fields_set:
        needed.append(names.outcome_timestamp)
    absent = [name for name in dict.fromkeys(needed) if name not in contents.columns]
    if contents.columns and absent:
        raise UserError(f"{', '.join(map(str, paths))}: {lacking(absent, contents.columns)}")

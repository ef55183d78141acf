"""Reads each event's id, from one field or several."""

import re
from typing import Any, NamedTuple

import numpy as np

from monitor.client.values import FORMERLY
from monitor.columns import Column, Mask
from monitor.config.events import Fields
from monitor.decode.batch import Problems, id_hashes, joined_id
from monitor.decode.cells import Cells
from monitor.decode.layouts import choose_id
from monitor.decode.spelling import spellings

Parts = list[list[str | None]]  # for each field of the id, its text in every row

# How a spreadsheet writes a number of 12 digits or more, and how a float writes one of 17. Many ids become one text.
_ROUNDED = re.compile(r"-?[1-9]\.(\d{1,5}E\+(1[1-9]|[2-9]\d)|\d{14,16}[eE]\+?(1[6-9]|[2-9]\d))")


class EventIds(NamedTuple):
    texts: list[str | None]
    former: Column | None  # the column `former_id`, if any row needs it


def read_event_ids(names: Fields, cells: dict[str, Cells], predicts: Mask, problems: Problems) -> EventIds:
    as_sent = _parts(names, cells, predicts, problems)
    spelled = list(map(spellings, as_sent))
    ids = _joined(spelled)
    if as_sent != spelled:
        _reject_rounded(names, as_sent, predicts, problems)
    if FORMERLY in cells:
        as_sent = _parts(names, _as_formerly_sent(names, cells), predicts, Problems())
    return EventIds(ids, None if as_sent == spelled else _former_hashes(_joined(as_sent), ids))


def _parts(names: Fields, cells: dict[str, Cells], predicts: Mask, problems: Problems) -> Parts:
    parts = []
    for of_prediction, of_outcome in zip(names.id, names.outcome_id, strict=True):
        if of_prediction != of_outcome:
            parts.append(choose_id(cells, of_prediction, of_outcome, predicts, problems).texts())
        elif of_prediction in cells:
            parts.append(cells[of_prediction].texts())
        else:
            return [[None] * len(predicts)]
    return parts


def _reject_rounded(names: Fields, parts: Parts, predicts: Mask, problems: Problems) -> None:
    cause = "has lost its last digits, as a long number does in a float or a spreadsheet; save the column as text"
    for place, texts in enumerate(parts):
        if not _ROUNDED.search("\n".join(filter(None, texts))):
            continue
        for row, text in enumerate(texts):
            if text and _ROUNDED.fullmatch(text):
                fields = names.id if predicts[row] else names.outcome_id
                problems.add(row, fields[place], "invalid_value", cause, repr(text))


def _joined(parts: Parts) -> list[str | None]:
    if len(parts) == 1:
        return parts[0]
    return [None if None in row else joined_id(row) for row in zip(*parts, strict=True)]


def _as_formerly_sent(names: Fields, cells: dict[str, Cells]) -> dict[str, Cells]:
    """The id's fields, with the values that the client or `send` of version 0.1.0 would have written."""
    notes: list[dict[str, Any]] = [note if isinstance(note, dict) else {} for note in cells[FORMERLY].as_list()]
    found = {}
    for name in cells.keys() & names.all_ids:
        values = [note.get(name, value) for note, value in zip(notes, cells[name].as_list(), strict=True)]
        found[name] = Cells(name, values, Problems())
    return found


def _former_hashes(former_ids: list[str | None], ids: list[str | None]) -> Column:
    """The high word of each former id's hash; 0 where the id is the same."""
    changed = {row: old for row, (old, new) in enumerate(zip(former_ids, ids, strict=True)) if old and old != new}
    highs = np.zeros(len(ids), np.int64)
    highs[list(changed)] = id_hashes(changed.values())[0]
    return highs

"""Stored rows as the columns of events."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from monitor.columns import Floats, Rows, column, length, take
from monitor.config.events import UNUSED
from monitor.decode.batch import is_censored, segment_column
from monitor.decode.cells import Classes
from monitor.decode.features import feature_texts
from monitor.rows.reading import RowsWithTexts
from monitor.tasks import Task
from monitor.windows.accumulators import weights

Columns = dict[str, list[Any]]

_ROWS = 4096  # that are Python objects at once


class EventTable:
    """The columns have the standard names, and also the config's, so that the same config reads them again.

    Where one name is wanted twice, it means what it means in the config.
    """

    def __init__(self, task: Task, pending: bool) -> None:
        model = task.model
        self._task = task
        self._pending = pending
        own = dict(model.fields)
        times = ["timestamp"] if pending else ["timestamp", "outcome_timestamp"]
        values = ["prediction"] if task.has_predictions else []
        values += [] if pending else ["outcome"]
        further = ["weight", *(role for role in ("decision", "confidence") if own[role] in task.further_fields)]
        further = [role for role in [*further, "censored"] if own[role] not in (UNUSED, None)]
        # By name: the kind of source, and which one. A later entry wins, and keeps the earlier one's place.
        self._sources = {role: ("role", role) for role in ["id", *times, *values]}
        self._sources |= {name: ("number", carried) for carried, name in task.carried_numbers.items()}
        self._sources |= {name: ("feature", name) for name in [*chain(*model.slicings), *model.features]}
        self._sources |= {own[role]: ("role", role) for role in reversed(times) if own[role] != UNUSED}
        self._sources |= {name: ("segment", name) for name in chain(*model.slicings)}
        self._sources |= {own[role]: ("role", role) for role in [*values, *further]}
        self._sources |= {name: ("id", name) for name in model.fields.id}
        self._sources |= {name: ("part", key) for key, name in model.fields.prediction_columns.items()}
        self.names = list(self._sources)
        self.times = {name for name, (kind, which) in self._sources.items() if kind == "role" and which in times}
        self.ids = {name for name, (kind, which) in self._sources.items() if kind == "id" or which == "id"}

    def parts(self, found: RowsWithTexts) -> Iterator[Columns]:
        for start in range(0, length(found.rows), _ROWS):
            some = slice(start, start + _ROWS)
            yield self._columns(take(found.rows, some), found.ids[some], found.names)

    def _columns(self, rows: Rows, ids: list[str | None], names: dict[int, str]) -> Columns:
        roles = {"id": ids, "timestamp": _iso(rows["prediction_time"]), "weight": weights(rows).tolist()}
        roles["censored"] = is_censored(rows).tolist()
        if not self._pending:
            roles["outcome_timestamp"] = _iso(rows["outcome_time"])
            roles["outcome"] = self._task.write_outcomes(rows["outcome"])
        roles |= self._task.write_predictions(rows)
        parts = self._id_parts(ids)
        spread = self._spread(roles.get("prediction", []))

        def values(kind: str, which: str) -> list[Any]:
            if kind == "number":
                return [None if math.isnan(one) else one for one in column(rows, which).tolist()]
            if kind == "feature":
                return feature_texts(rows, which, names)
            if kind == "segment":
                return list(map(names.get, column(rows, segment_column(which), 0).tolist()))
            if kind == "part":
                return spread[which]
            return parts[which] if kind == "id" else roles[which]

        return {name: values(*source) for name, source in self._sources.items()}

    def _spread(self, predictions: list[Any]) -> Columns:
        """A column for each class or level of a prediction. They are empty where it does not fit."""
        model = self._task.model
        keys = list(model.fields.prediction_columns)
        if not keys:
            return {}
        place_of = cache(Classes(keys).find)
        is_binary = self._task.class_count == "two" and model.scores != "raw"
        columns: list[list[Any]] = [[None] * len(predictions) for _ in keys]
        for row, prediction in enumerate(predictions):
            if is_binary and isinstance(prediction, float):
                prediction = dict(zip(self._task.class_names, [1 - prediction, prediction], strict=True))
            if isinstance(prediction, dict) and None not in map(place_of, prediction):
                by_place = {place_of(key): value for key, value in prediction.items()}
                for place, values in enumerate(columns):
                    values[row] = by_place.get(place, 0.0 if model.classes else None)
            elif model.fields.prediction in model.fields.prediction_columns.values():  # its own column is one of them
                columns[list(model.fields.prediction_columns.values()).index(model.fields.prediction)][row] = prediction
        return dict(zip(keys, columns, strict=True))

    def _id_parts(self, ids: list[str | None]) -> Columns:
        """An id of several parts is stored as a JSON list."""
        fields = self._task.model.fields.id
        if len(fields) == 1:
            return {fields[0]: ids}
        split = [_split(one, len(fields)) for one in ids]
        return {name: [parts[place] for parts in split] for place, name in enumerate(fields)}


def _split(id: str | None, count: int) -> list[str | None]:
    """One that was stored under another config may not fit."""
    try:
        parts = msgspec.json.decode(id or "", type=list[str | None])
    except msgspec.DecodeError:
        parts = []
    return parts if len(parts) == count else [id] * count


def _iso(times: Floats) -> list[Any]:
    """Always with microseconds, since pandas infers one format for a column."""
    moments = np.round(times * 1e6).astype(np.int64).astype("datetime64[us]")
    spelled: list[Any] = np.datetime_as_string(moments, timezone="UTC").tolist()
    return spelled

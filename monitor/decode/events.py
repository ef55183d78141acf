"""Validates records and turns them into a batch of events. Every way in ends here."""

from collections.abc import Collection
from functools import lru_cache, partial
from itertools import chain, compress

import numpy as np

from monitor.client.values import FORMERLY
from monitor.columns import Column, Floats, Mask, Rows, filled, take
from monitor.decode.batch import (
    OUTCOME,
    PREDICTION,
    SHOWN_IDS,
    Batch,
    Problems,
    Texts,
    id_hashes,
    segment_column,
    segment_hash,
)
from monitor.decode.cells import MAX_NUMBER, Cells, Classes, Invalid, Records, factorize, is_blank, number_or_boolean
from monitor.decode.features import feature_column, feature_values, name_keys
from monitor.decode.ids import read_event_ids
from monitor.decode.layouts import gather_prediction
from monitor.decode.records import JsonReader
from monitor.decode.spelling import spelling
from monitor.decode.task import TaskDecoder
from monitor.decode.times import read_times
from monitor.errors import SettingError

_FLAGS = Classes(["false", "true", "no", "yes", "f", "t"])  # 0 and 1 are found too


class Decoder:
    def __init__(self, task: TaskDecoder) -> None:
        self.task = task
        model = task.model
        self.model = model
        self._segment_fields = list(dict.fromkeys(chain(*model.slicings)))
        names = model.fields
        common = [*names.id, names.prediction, names.outcome, names.timestamp, names.outcome_timestamp, names.weight]
        common += [names.censored] if names.censored else []
        common += [*names.outcome_id, *names.prediction_columns.values()]
        common += task.carried_numbers.values()
        self.fields = list(dict.fromkeys([*common, *self.task.further_fields, *self._segment_fields, *model.features]))
        with_a_role = {*common, *self.task.further_fields, *self._segment_fields}
        self.plain_features = [name for name in model.features if name not in with_a_role]  # may come as numbers
        self.text_fields = {*names.all_ids, *self._segment_fields}  # whose spelling a reader of files must keep
        numbers = [*task.number_fields, *names.prediction_columns.values(), names.weight]
        numbers += task.carried_numbers.values()
        self.number_fields = [name for name in numbers if name not in self.text_fields]
        self.json = JsonReader([*self.fields, FORMERLY])
        self.default_outcome = self._default_outcome()
        self._check_prediction_columns()
        self._random = np.random.default_rng()

    def decode(
        self,
        records: Records,
        size: int,
        now: Floats | float,
        problems: Problems | None = None,
        columns: Collection[str] = (),
    ) -> Batch:
        """Validates the records. `now` is the arrival time of all, or of each. `problems` holds those from parsing.

        `columns` are those of the file that the records come from.
        """
        problems = Problems() if problems is None else problems
        cells = {name: Cells(name, values, problems) for name, values in records.items()}
        names = self.model.fields

        rows = self.task.predictions(cells | gather_prediction(cells, names.prediction, names.prediction_columns))
        if self.model.predicted_by == [names.outcome] and names.outcome in columns:
            # In a table of scores, a row with an empty one is a request that has not been scored yet.
            rows["prediction"] = np.nan_to_num(rows.get("prediction", np.zeros(size)))
        predicts = _present(rows.get("prediction"), size)
        if names.outcome in cells:
            rows["outcome"] = self.task.outcomes(cells[names.outcome])
        observes = _present(rows.get("outcome"), size)
        for row in (~(predicts | observes)).nonzero()[0].tolist():
            problems.add(row, None, "empty", self.task.why_empty())

        rows["kind"] = predicts * np.uint8(PREDICTION) | observes * np.uint8(OUTCOME)
        rows["arrival"] = np.full(size, now, float)
        ids, former_ids = read_event_ids(names, cells, predicts, problems)
        if former_ids is not None:
            rows["former_id"] = former_ids
        rows["id_high"], rows["id_low"] = self._id_hashes(ids)
        needs_id = observes & ~predicts if self.is_table_of_pairs(columns) else predicts != observes
        for row in ((rows["id_low"] == 0) & needs_id).nonzero()[0].tolist():
            parts = names.id if predicts[row] else names.outcome_id
            lacking = next((n for n in parts if n not in cells or cells[n].values[row] in (None, "")), parts[0])
            problems.add(row, lacking, "missing_id", "is needed to join a prediction with its outcome")
        rows |= self._times(cells, now)
        texts = Texts(ids if predicts.any() else [], {})
        if texts.ids:
            beside = Problems()  # these fields mean nothing on an outcome, so there they cannot be wrong
            companions = {name: Cells(name, values, beside) for name, values in records.items()}
            rows |= self._companions(companions, rows, texts)
            problems.update({row: found for row, found in beside.items() if predicts[row] and row not in problems})

        if problems:
            good = np.ones(size, bool)
            good[list(problems)] = False
            rows = take(rows, good)
            # A rejected row's id is not stored, so its names could never be forgotten.
            texts.segments = {key: texts.segments[key] for key in name_keys(rows) & texts.segments.keys()}
            texts.ids = list(compress(texts.ids, good.tolist()))
        lone = {"predictions": predicts > observes, "outcomes": observes > predicts}
        lone_ids = {kind: _first_ids(ids, which, problems) for kind, which in lone.items()}
        return Batch(rows, texts, problems, {row: ids[row] for row in problems}, lone_ids)

    def is_table_of_pairs(self, columns: Collection[str]) -> bool:
        """Whether a table has outcomes and no ids, so that an empty outcome is one that is not in yet."""
        names = self.model.fields
        return names.outcome in columns and not any(name in columns for name in names.all_ids)

    def due(self, rows: Rows, sent: Floats) -> Floats:
        """When each prediction settles: `settle` after its own time, or after it was `sent` if it states none."""
        assert self.model.settle is not None
        return filled(rows, "prediction_time", sent) + self.model.settle

    def _id_hashes(self, ids: list[str | None]) -> tuple[Column, Column]:
        """Without an id the low word is 0, and the high one random."""
        if all(ids):
            return id_hashes(ids)  # type: ignore[arg-type]
        high = self._random.integers(-(2**63), 2**63, len(ids))
        low = np.zeros(len(ids), np.int64)
        if any(ids):
            has_id = np.array(ids, object).astype(bool)
            high[has_id], low[has_id] = id_hashes(filter(None, ids))
        return high, low

    def _times(self, cells: dict[str, Cells], now: Floats | float) -> Rows:
        times: Rows = {}
        names = self.model.fields
        read = partial(read_times, zone=self.model.timezone, now=now, pattern=self.model.timestamp_format)
        if names.timestamp in cells:
            times["prediction_time"] = read(cells[names.timestamp])
            times["outcome_time"] = times["prediction_time"]
        if names.outcome_timestamp in cells:
            own = read(cells[names.outcome_timestamp])
            times["outcome_time"] = np.where(np.isnan(own), times.get("outcome_time", np.nan), own)
        return times

    def _companions(self, cells: dict[str, Cells], rows: Rows, texts: Texts) -> Rows:
        """The columns that travel with a prediction: its weight, censoring, segments, features and due time."""
        found: Rows = {}
        weights = cells.get(self.model.fields.weight)
        if weights:
            found["weight"] = weights.numbers()
            weights.reject_where(found["weight"] < 1 / MAX_NUMBER, "is not a positive weight")
        if self.model.fields.censored:
            flags = cells.get(self.model.fields.censored)
            found["censored"] = _flags(flags) if flags else np.zeros(len(texts.ids))
        for carried, name in self.task.carried_numbers.items():
            if name in cells:
                found[carried] = cells[name].numbers(number_or_boolean)
        for name in self._segment_fields:
            if name in cells:
                found[segment_column(name)] = _hashed(cells[name].texts(), texts.segments)
        for name in self.model.features:
            if name in cells:
                found[feature_column(name)] = feature_values(cells[name], texts.segments)
        if self.model.variant in cells:
            found["variant"] = found[segment_column(self.model.variant)]
        if self.model.settle:
            found["due"] = self.due(rows, rows["arrival"])
        return found

    def _check_prediction_columns(self) -> None:
        """Lets the task read a prediction with these keys, which shows whether they are its classes or levels."""
        names = self.model.fields
        keys = names.prediction_columns
        if keys:
            cells = Cells(names.prediction, [dict.fromkeys(keys, 1 / len(keys))], Problems())
            self.task.predictions({names.prediction: cells})
            if cells.problems:
                raise SettingError(cells.problems[0].error, "fields", "prediction")

    def _default_outcome(self) -> Column | None:
        if self.model.default_outcome is None:
            return None
        cells = Cells("default_outcome", [self.model.default_outcome], Problems())
        outcome = self.task.outcomes(cells)
        if cells.problems or not _present(outcome, 1)[0]:
            raise SettingError(cells.problems[0].error if cells.problems else "is blank", "default_outcome")
        return outcome


def _first_ids(ids: list[str | None], which: Mask, problems: Problems) -> list[str]:
    return [ids[row] or "" for row in which.nonzero()[0][:SHOWN_IDS].tolist() if ids[row] and row not in problems]


def _present(values: Column | None, size: int) -> Mask:
    if values is None:
        return np.zeros(size, bool)
    present: Mask = np.not_equal(values, None) if values.dtype == object else ~np.isnan(values)  # type: ignore[call-overload]
    return present


def _flags(cells: Cells) -> Floats:
    """1 where a field is true, and 0 where it is false or absent."""

    def read(value: object) -> float:
        if is_blank(value):
            return 0.0
        position = _FLAGS.find(value)
        if position is None:
            raise Invalid("is neither true nor false")
        return position % 2

    values = cells.as_list()
    is_plain = set(map(type, values)) <= {bool, type(None)}
    flags: Floats = np.nan_to_num(np.array(values if is_plain else cells.each(read), float))
    return flags


@lru_cache(4096)
def _segment(value: str | None) -> tuple[int, str]:
    name = spelling(value or "")
    return segment_hash(name), name


def _hashed(values: list[str | None], names: dict[int, str]) -> Column:
    """A hash for each value, 0 for the absent; `names` learns what each stands for."""
    distinct, which = factorize(values)
    segments = list(map(_segment, distinct))
    names.update((key, name) for key, name in segments if name)
    return np.array([key for key, _ in segments], np.int64).take(which)

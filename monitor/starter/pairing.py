"""Finds the id that joins predictions with their outcomes, and the rows of the sample that it joins."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from monitor.columns import Ints, Mask
from monitor.starter import names
from monitor.starter.columns import SampledColumn

UNIQUE_SHARE = 0.98  # of an id's values: a log may repeat a few rows
MOST_PARTS = 4
_MOST_COLUMNS = 6  # among which the parts of an id are looked for

Key = tuple[str | None, ...]


class IdPart(NamedTuple):
    of_prediction: SampledColumn
    of_outcome: SampledColumn


class Pairing(NamedTuple):
    """Each pair's row among the predictions and among the outcomes."""

    predictions: Ints
    outcomes: Ints
    id: Sequence[IdPart] = ()  # empty where each row holds a whole pair


def keys_of(columns: Sequence[SampledColumn], rows: Mask) -> list[Key]:
    return [key for key, wanted in zip(zip(*(one.ids for one in columns), strict=True), rows, strict=True) if wanted]


def distinct_share(columns: Sequence[SampledColumn], rows: Mask) -> float:
    """How many distinct ids these columns give to the rows, over the number of rows."""
    return len({key for key in keys_of(columns, rows) if None not in key}) / max(int(rows.sum()), 1)


def subsets(columns: Sequence[SampledColumn]) -> Iterator[tuple[SampledColumn, ...]]:
    """The smallest first."""
    for size in range(1, MOST_PARTS + 1):
        yield from combinations(columns[:_MOST_COLUMNS], size)


class Pairings:
    """Pairs the rows of any two columns. Columns that have values in the same rows share one search."""

    def __init__(self, columns: Sequence[SampledColumn], timed: Sequence[SampledColumn]) -> None:
        self._columns = [one for one in columns if one.is_discrete or one in timed]
        self._timed = timed
        self._found: dict[tuple[int, int, bytes, bytes], Pairing | None] = {}

    def of(self, prediction: SampledColumn, outcome: SampledColumn) -> Pairing | None:
        """None if they are in different rows, and no column could be an id."""
        if prediction.table == outcome.table:
            rows = np.flatnonzero(prediction.is_present & outcome.is_present)
            if len(rows) > len(outcome.present) / 2:
                return Pairing(rows, rows)
            if not names.has_role(prediction.name) and not names.has_role(outcome.name):
                return None
        case = prediction.table, outcome.table, prediction.is_present.tobytes(), outcome.is_present.tobytes()
        if case not in self._found:
            found = self._by_id(prediction, outcome)
            if found:
                found = found._replace(id=sorted(found.id, key=lambda part: self._columns.index(part.of_prediction)))
            self._found[case] = found
        return self._found[case]

    def _by_id(self, prediction: SampledColumn, outcome: SampledColumn) -> Pairing | None:
        """The smallest id that joins many rows and tells the outcomes apart; or else the one that comes nearest."""
        parts = {part.of_outcome: part for part in self._parts(prediction, outcome)}
        columns = sorted(parts, key=lambda one: (not names.is_id(one.name), -len(one.counts)))
        tried = []
        for subset in subsets(columns):
            pairing = _joined([parts[one] for one in subset], prediction.is_present, outcome.is_present)
            distinct = distinct_share(subset, outcome.is_present)
            is_time = all(one in self._timed for one in subset)
            if len(pairing.outcomes) and not (is_time and len(columns) > len(subset)):
                tried.append((pairing, distinct))
                if distinct >= UNIQUE_SHARE and len(pairing.outcomes) >= len(tried[0][0].outcomes) / 2:
                    return self._as_series(pairing, list(parts.values()), prediction, outcome)
        named = [parts[one] for one in columns[:1] if names.is_id(one.name)]
        if named:
            return _joined(named, prediction.is_present, outcome.is_present)
        return max(tried, key=lambda one: one[1] * len(one[0].outcomes))[0] if tried else None

    def _as_series(
        self, pairing: Pairing, parts: list[IdPart], prediction: SampledColumn, outcome: SampledColumn
    ) -> Pairing:
        """A series' name is unique in a sample of one day, but it needs the day too."""
        if all(part.of_outcome.hints_at(names.SERIES) for part in pairing.id):
            for part in (part for part in parts if part.of_outcome in self._timed):
                longer = _joined([*pairing.id, part], prediction.is_present, outcome.is_present)
                if len(longer.outcomes) >= len(pairing.outcomes) / 2:
                    return longer
        return pairing

    def _parts(self, prediction: SampledColumn, outcome: SampledColumn) -> list[IdPart]:
        """The columns that both kinds of row have, and ids or dates that differ in name but share values."""
        ours = self._beside(prediction)
        theirs = self._beside(outcome)
        parts = [IdPart(one, other) for one in ours for other in theirs if one.is_called(other.name)]
        parts = [part for part in parts if not _is_row_number(part.of_outcome) or len(parts) == 1]
        shared = {part: _shared_values(part, prediction, outcome) for part in parts}
        joining = [part for part in parts if shared[part]]
        for other in theirs:
            if other in [part.of_outcome for part in joining]:
                continue
            alike = [IdPart(one, other) for one in ours if self._are_alike(one, other)]
            # An `id` in both may be each file's own row number, where `prediction_id` names the other file's.
            has_id = any(names.is_id(part.of_outcome.name) for part in joining)
            if has_id and not names.hints_at(other.name, {"prediction", "request", "inference"}):
                alike = [part for part in alike if other in self._timed]
            best = max(alike, key=lambda part: _shared_values(part, prediction, outcome), default=None)
            if best and _shared_values(best, prediction, outcome):
                joining = [best, *(part for part in joining if part.of_prediction is not best.of_prediction)]
        return joining or parts

    def _are_alike(self, one: SampledColumn, other: SampledColumn) -> bool:
        if one in self._timed or other in self._timed:
            return one in self._timed and other in self._timed and one.holds_days and other.holds_days
        are_named = names.is_id(one.name) and names.is_id(other.name)
        are_texts = not one.is_numeric and len(other.counts) > max(len(other.present) / 2, 2)
        return one is not other and (are_named or are_texts)

    def _beside(self, column: SampledColumn) -> list[SampledColumn]:
        """The columns that have a value wherever this one has, and are not themselves a prediction or an outcome."""
        beside = [one for one in self._columns if one.table == column.table]
        beside = [one for one in beside if column.mostly(one.is_present & column.is_present)]
        roles = [one for one in beside if max(names.as_prediction(one.name), names.as_outcome(one.name)) > 0]
        return [one for one in beside if one not in roles or one in self._timed]


def _is_row_number(column: SampledColumn) -> bool:
    """Whether it is the index that pandas or R writes, without a name."""
    return column.name in ("column1", "Unnamed: 0", "__index_level_0__") and column.is_whole


def _shared_values(part: IdPart, prediction: SampledColumn, outcome: SampledColumn) -> int:
    ours = set(keys_of([part.of_prediction], prediction.is_present))
    return len(ours.intersection(keys_of([part.of_outcome], outcome.is_present)) - {(None,)})


def _joined(id: Sequence[IdPart], predicts: Mask, observes: Mask) -> Pairing:
    """An id's n-th prediction goes with its n-th outcome, or else with its last."""
    waiting: dict[Key, list[int]] = {}
    theirs = keys_of([part.of_outcome for part in id], observes)
    for key, row in zip(reversed(theirs), np.flatnonzero(observes)[::-1].tolist(), strict=True):
        waiting.setdefault(key, []).append(row)
    ours = keys_of([part.of_prediction for part in id], predicts)
    pairs = [
        (row, waiting[key].pop() if len(waiting[key]) > 1 else waiting[key][0])
        for key, row in zip(ours, np.flatnonzero(predicts).tolist(), strict=True)
        if key in waiting and None not in key
    ]
    predictions, outcomes = np.array(pairs, np.int64).reshape(-1, 2).T
    return Pairing(predictions, outcomes, id)

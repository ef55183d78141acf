from typing import Any

import numpy as np

from monitor.columns import Column, Rows
from monitor.config import ModelConfig
from monitor.decode.cells import Cells, Classes, Invalid, number
from monitor.decode.tasks.base import Task
from monitor.roles import declare_prediction_columns

# The `form` of a prediction. A bare 0 or 1 may be a class, or a score from a writer that drops the ".0".
SCORE, EITHER, CLASS = 0, 1, 2

declare_prediction_columns("form", "decision")


class Binary(Task):
    """`prediction` is a score or a class's position, as `form` says. `decision` overrides the threshold."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self.further_fields = [model.fields.decision]
        self._classes = Classes(model.classes or ("0", "1"))

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        rows = self._scores_or_classes(given)
        if decisions := cells.get(self.model.fields.decision):
            rows["decision"] = self._classes.positions(decisions)
        return rows

    def outcomes(self, cells: Cells) -> Column:
        return self._classes.positions(cells)

    def _scores_or_classes(self, cells: Cells) -> Rows:
        scores = cells.plain_numbers()
        if scores is None:
            scores, unclear = np.empty(len(cells.values)), np.arange(len(cells.values))
        else:
            unclear = np.flatnonzero((scores <= 0) | (scores >= 1))
        if not len(unclear):
            return {"prediction": scores}
        form = np.zeros(len(scores), np.uint8)
        read = [found or (np.nan, SCORE) for found in cells.each(self._score_or_class, unclear.tolist())]
        scores[unclear], form[unclear] = zip(*read, strict=True)
        return {"prediction": scores, "form": form}

    def _score_or_class(self, value: Any) -> tuple[float, int] | None:
        try:
            score = number(value)
        except Invalid:
            score = None
        raw = self.model.scores == "raw"
        if score is not None and (raw or (0 <= score <= 1 and not str(value).isdigit())):
            return score, SCORE
        position = self._classes.find(value)
        if score in (0, 1) and position in (None, score):
            return score, SCORE if position is None else EITHER
        if score is not None and position is None:
            raise Invalid("is not a probability from 0 to 1; set `scores: raw` for other scores")
        position = self._classes.position(value)
        return None if position is None else (position, CLASS)

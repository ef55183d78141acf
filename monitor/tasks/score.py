"""A signal that has no prediction, such as a judge's score, a thumb or a latency.

To the join, the request that is scored is a prediction of 0, and its score is the outcome. Variants share their
outcome, so there the two change places. Either way a pair's score is their sum.
"""

from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from monitor.columns import Column, Floats, Mask, Rows, length
from monitor.config import ModelConfig
from monitor.config.events import UNUSED, Fields
from monitor.config.tasks import MetricSpec
from monitor.config.values import Text, mistake
from monitor.decode.cells import Cells, is_blank, number_or_boolean
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.registry import UNBOUNDED, Metric, Metrics, Parameter
from monitor.tasks.abilities import Drifting
from monitor.tasks.base import Nouns, Shown, Task
from monitor.windows.accumulators import Table, sums, weights
from monitor.windows.accumulators.scores import Curves, Scores

METRICS = Metrics()


class ScoreFields(Fields):
    value: Text = "value"

    @model_validator(mode="before")
    @classmethod
    def _value_is_the_outcome(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given.keys() & {"prediction", "outcome"}:
            raise mistake("a score has only a `value`, as in {value: rating}", key)
        own = given.get("value")
        return given | {"prediction": UNUSED, "outcome": own if own and isinstance(own, str) else "value"}


class ScoreConfig(ModelConfig):
    fields: ScoreFields = ScoreFields()
    better: Literal["higher", "lower"] = "higher"
    delayed: bool = False  # whether a score comes apart from its request, under the same id

    @property
    def predicted_by(self) -> list[str]:
        if not self.delayed:
            return [self.fields.value]
        described_by = [name for name in chain(*self.slicings, self.features) if name not in self.fields.all_ids]
        return described_by or list(self.fields.id)

    @model_validator(mode="after")
    def _only_a_delayed_score_can_fail_to_come(self) -> "ScoreConfig":
        if self.default_outcome is not None and not self.delayed:
            raise mistake("needs `delayed: true`, since otherwise every event has its score", "default_outcome")
        return self


def scores(pairs: Rows) -> Floats:
    values: Floats = pairs["prediction"] + pairs["outcome"]
    return values


def _distribution(pairs: Rows) -> Rows:
    """Each score counts as both classes of a curve, whose bins are then of even weight, and finer at the top."""
    return {"score": scores(pairs), "positive": weights(pairs), "negative": weights(pairs)}


@METRICS.add(
    formula="mean value",
    unit="outcome",
    better="higher",
    range=UNBOUNDED,
    needs=lambda _: [sums.Mean("value", scores)],
    pair_heading="Score",
    default=True,
)
def mean(values: Table) -> Floats:
    """Mean score. For booleans, the share that is true."""
    return sums.mean(values)


@METRICS.add(
    formula="the lowest value that has `level` of all at or below it",
    unit="outcome",
    better="higher",
    range=UNBOUNDED,
    needs=lambda _, level: [Scores("values", _distribution)],
    parameters={"level": Parameter(Annotated[float, Field(gt=0, lt=1)], 0.95)},
    default_margin=None,
)
def quantile(values: Table, level: float) -> Floats:
    """A quantile of the scores."""
    found = np.full(values.size, np.nan)
    if len(values["group"]):
        curves = Curves(values.rows)
        through = curves.share_below(values["positive"]) + curves.share(values["positive"])
        reached = np.flatnonzero(through >= level - 1e-12)
        groups, firsts = np.unique(values["group"][reached], return_index=True)
        found[groups] = values["score"][reached[firsts]]
    return found


class Score(Task, CustomInputs, Drifting):
    keys = ("custom_metrics",)
    schema = ScoreConfig
    model: ScoreConfig
    is_scalar = True
    has_predictions = False
    metrics = METRICS
    main_metrics = ("mean",)
    loss_name = "mean score"
    worst_loss = None
    loss_is_signed = True
    drift_subject = "score"
    function_arguments = ("value",)
    nouns = Nouns(prediction="request", outcome="score", pair="score")
    pictures = ("pair_values",)
    pair_metrics = ("mean",)
    pair_score_name = "score"

    def __init__(self, model: ScoreConfig) -> None:
        super().__init__(model)
        self.number_fields = [model.fields.value]
        self.loss_sign = -1 if model.better == "higher" else 1
        self.has_outcomes = model.delayed or not model.variant

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if self.model.delayed:
            return {"prediction": np.where(self._are_requests(cells), 0, np.nan)} if cells else {}
        given = cells.get(self.model.fields.value)
        if not given:
            return {}
        values = given.numbers(number_or_boolean)
        return {"prediction": _zeros_for(values) if self.has_outcomes else values}

    def outcomes(self, cells: Cells) -> Column:
        values = cells.numbers(number_or_boolean)
        return values if self.has_outcomes else _zeros_for(values)

    def why_empty(self) -> str:
        hint = "" if self.model.delayed else "; if that comes later under the same id, set `delayed: true`"
        return f"has no {self.model.fields.value!r}{hint}"

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        return {"outcome": scores(rows).tolist()} if "outcome" in rows else {}

    def metric(self, name: str) -> Metric:
        metric = super().metric(name)
        return replace(metric, better=self.model.better) if name in self.metrics else metric

    def default_metrics(self) -> list[MetricSpec]:
        """Where lower is better, as for a latency, the tail matters as much as the mean."""
        return super().default_metrics() + ([MetricSpec(name="quantile")] if self.model.better == "lower" else [])

    def loss(self, pairs: Rows) -> Floats:
        return self.loss_sign * scores(pairs)

    def example_events(self) -> list[dict[str, Any]]:
        return [{self.model.fields.value: value} for value in (1, 0)]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        return "", float(scores(pair)[0])

    def drift_signal(self, pairs: Rows) -> str:
        return "score"

    def drift_values(self, signal: str, pairs: Rows) -> Floats:
        return scores(pairs)

    def function_inputs(self, pairs: Rows) -> Rows:
        return {"pair": np.arange(length(pairs)), "value": scores(pairs)}

    def _are_requests(self, cells: dict[str, Cells]) -> Mask:
        """An event without a score is one. So is an event that states both times, as an exported pair does."""
        names = self.model.fields
        size = len(next(iter(cells.values())).values)

        def has(field: str) -> Mask:
            values = cells[field].as_list() if field in cells else [None] * size
            return np.array([value is not None and not is_blank(value) for value in values], bool)

        return ~has(names.value) | (has(names.timestamp) & has(names.outcome_timestamp))


def _zeros_for(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, 0)

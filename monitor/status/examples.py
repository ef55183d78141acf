"""A model's newest pairs, and among them those that it got most wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.columns import Floats, Ints, Rows, column, length, take
from monitor.decode.batch import segment_column
from monitor.health.wrong_columns import wrong_columns
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.registry import Metric
from monitor.pipeline.model import Model
from monitor.pipeline.sample import Sample, newest_pairs, texts_of
from monitor.status.numbers import title
from monitor.status.scope import as_configured, of_each_pair

LISTED = 10


@dataclass(frozen=True)
class Examples:
    sample: Sample  # its pairs have the column `alone`: each one's own value of the metric that ranks the errors
    largest_errors: dict[str, Any] | None
    wrong_columns: str | None  # a warning


def examples(model: Model, now: float) -> Examples:
    """Samples the model's newest pairs. Call it in a job of the model."""
    task = model.plan.task
    sample = newest_pairs(model, now, task.sampled_pairs)
    pairs = sample.pairs
    if not length(pairs):
        return Examples(sample, None, None)
    warning = wrong_columns(model, now)
    for name in task.pair_metrics:
        configured = as_configured(model.plan, name)
        if not configured:
            continue
        pairs["alone"] = of_each_pair(configured, pairs)
        if np.isfinite(pairs["alone"]).any():
            return Examples(sample, _largest_errors(model, configured, pairs, now), warning)
    return Examples(sample, None, warning)


def _largest_errors(model: Model, configured: ConfiguredMetric, pairs: Rows, now: float) -> dict[str, Any]:
    metric = configured.metric
    return {
        "has_predictions": model.plan.task.has_predictions,
        "among": length(pairs),
        "metric": configured.key,
        "heading": title(configured.key) if metric.pair_heading is None else metric.pair_heading,
        "unit": metric.unit,
        "pairs": [_row(model, pairs, row, now) for row in _worst(metric, pairs["alone"]).tolist()],
    }


def _worst(metric: Metric, values: Floats) -> Ints:
    """The positions of the worst values, from the worst and newest. Perfect and undefined ones are left out."""
    badness = metric.badness(values)
    perfect = 0.0 if metric.better == "zero" else metric.badness(np.array(metric.range, float)).min()
    flawed = np.flatnonzero(badness > perfect + 1e-12)
    return flawed[np.argsort(badness[flawed], kind="stable")][::-1][:LISTED]


def _row(model: Model, pairs: Rows, row: int, now: float) -> dict[str, Any]:
    pair = take(pairs, slice(row, row + 1))
    id, names = texts_of(model, pairs, row, now)
    fields = dict.fromkeys(field for slicing in model.plan.config.slicings for field in slicing)
    prediction, outcome = model.plan.task.show(pair)
    return {
        "id": id,
        "at": float(pair["outcome_time"][0]),
        "prediction": prediction,
        "outcome": outcome,
        "value": float(pair["alone"][0]),
        "segments": {field: names.get(int(column(pair, segment_column(field), 0)[0])) for field in fields},
    }

"""A model's newest pairs, and among them those that it got most wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.columns import Floats, Ints, Rows, column, length, take
from monitor.decode.batch import segment_column
from monitor.metrics.registry import Metric
from monitor.pipeline.model import Model
from monitor.pipeline.sample import Sample, newest_pairs, texts_of
from monitor.status.scope import as_configured, of_each_pair

LISTED = 10


@dataclass(frozen=True)
class Examples:
    sample: Sample  # its pairs have the column `alone`: the value of the metric below for each
    largest_errors: dict[str, Any] | None


def examples(model: Model, now: float) -> Examples:
    """Samples the model's newest pairs. Call it on the pipeline's thread."""
    task = model.plan.task
    sample = newest_pairs(model, now, task.sampled_pairs)
    pairs = sample.pairs
    if not length(pairs):
        return Examples(sample, None)
    for configured in filter(None, (as_configured(model.plan, name) for name in task.pair_metrics)):
        pairs["alone"] = of_each_pair(configured, pairs)
        if np.isfinite(pairs["alone"]).any():
            rows = [_row(model, pairs, row, now) for row in _worst(configured.metric, pairs["alone"]).tolist()]
            found = {"among": length(pairs), "metric": configured.key, "unit": configured.metric.unit, "pairs": rows}
            return Examples(sample, found)
    return Examples(sample, None)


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

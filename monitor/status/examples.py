"""A model's newest pairs, and among them those that it got most wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.advice.advise import USUAL_PAIRS
from monitor.columns import Rows, column, length, take
from monitor.config import ModelConfig
from monitor.decode.batch import segment_column
from monitor.decode.tasks.binary import CLASS
from monitor.decode.tasks.detection import DETECTED, LABELLED
from monitor.decode.tasks.multiclass import CHANCE, probabilities
from monitor.decode.tasks.multilabel import LABEL
from monitor.decode.tasks.ranking import GRADED, RANKED
from monitor.decode.tasks.segmentation import read_masks
from monitor.pipeline.model import Model
from monitor.pipeline.sample import Sample, newest_pairs, texts_of
from monitor.ragged import unpack_lists
from monitor.status.scope import chosen, of_each_pair

LISTED = 10

# By task: how many pairs to sample, and the metrics that can say how wrong one is, best first.
_SEARCHES = {
    "regression": (5000, ["mae", "pinball"]),
    "binary": (USUAL_PAIRS, ["log_loss", "accuracy"]),
    "multiclass": (5000, ["log_loss", "accuracy"]),
    "multilabel": (5000, ["mean_f1"]),
    "ranking": (5000, ["ndcg_at_k"]),
    "detection": (100, ["map"]),
    "segmentation": (100, ["mean_iou"]),
}


@dataclass(frozen=True)
class Examples:
    sample: Sample  # its pairs have the column `alone`: the value of the metric below for each
    largest_errors: dict[str, Any] | None


def examples(model: Model, now: float) -> Examples:
    """Call it on the pipeline's thread."""
    limit, names = _SEARCHES[model.plan.config.task]
    sample = newest_pairs(model, now, limit)
    pairs = sample.pairs
    for configured in filter(None, (chosen(model.plan, name) for name in names if length(pairs))):
        pairs["alone"] = values = of_each_pair(configured, pairs)
        if np.isfinite(values).any():
            error = np.nan_to_num(values if configured.metric.better == "lower" else 1 - values)
            worst = np.argsort(error, kind="stable")[: -LISTED - 1 : -1]
            rows = [_row(model, pairs, row, now) for row in worst[error[worst] > 1e-12].tolist()]
            found = {"among": length(pairs), "metric": configured.key, "unit": configured.metric.unit, "pairs": rows}
            return Examples(sample, found)
    return Examples(sample, None)


def _row(model: Model, pairs: Rows, row: int, now: float) -> dict[str, Any]:
    config, pair = model.plan.config, take(pairs, slice(row, row + 1))
    id, names = texts_of(model, pairs, row, now)
    fields = dict.fromkeys(field for slicing in config.slicings for field in slicing)
    prediction, outcome = _halves(config, pair)
    return {
        "id": id,
        "at": float(pair["outcome_time"][0]),
        "prediction": prediction,
        "outcome": outcome,
        "value": float(pair["alone"][0]),
        "segments": {field: names.get(int(column(pair, segment_column(field), 0)[0])) for field in fields},
    }


def _halves(config: ModelConfig, pair: Rows) -> tuple[float | str, float | str]:
    """A number stays one; anything else becomes a few words."""
    prediction, outcome, classes = pair["prediction"], pair["outcome"], config.classes or ("0", "1")
    match config.task:
        case "regression":
            return float(prediction[0]), float(outcome[0])
        case "binary":
            is_class = column(pair, "form")[0] == CLASS
            return classes[int(prediction[0])] if is_class else float(prediction[0]), classes[int(outcome[0])]
        case "multiclass":
            chances = probabilities(pair)["probability"]
            sureness = f" ({chances.max():.0%})" if len(chances) else ""
            return classes[int(prediction[0])] + sureness, classes[int(outcome[0])]
        case "multilabel":
            given = unpack_lists(prediction, CHANCE)
            sets = given["class"][given["probability"] >= config.threshold], unpack_lists(outcome, LABEL)["class"]
            predicted, observed = (", ".join(classes[one] for one in some[:20]) or "(none)" for some in sets)
            return predicted, observed
        case "ranking":
            listed, relevant = unpack_lists(prediction, RANKED)["item"], unpack_lists(outcome, GRADED)["item"]
            ranks = ", ".join(map(str, np.flatnonzero(np.isin(listed, relevant))[:5] + 1))
            return f"{len(listed)} items", f"{len(relevant)} relevant, " + (f"at {ranks}" if ranks else "none listed")
        case "detection":
            found, labelled = unpack_lists(prediction, DETECTED), unpack_lists(outcome, LABELLED)
            return f"boxes: {length(found)}", f"boxes: {length(labelled)}"
    return f"masks: {len(read_masks(prediction[0]))}", f"masks: {len(read_masks(outcome[0]))}"

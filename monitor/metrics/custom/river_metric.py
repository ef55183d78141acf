"""A class from `river.metrics`.

river's metrics cannot be merged, and subtracting from them drifts, so none is kept running. Nearly all are a function
of a confusion matrix or of one mean. Windows keep that, and each reading hands it to a new instance.
"""

import difflib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Floats, Rows, length, split_by, take
from monitor.config import ModelConfig
from monitor.config.tasks import CustomMetric
from monitor.decode.tasks.multiclass import probabilities
from monitor.errors import SettingError, suggest
from monitor.metrics.binary import decisions, has_score
from monitor.metrics.custom.guard import Guard
from monitor.metrics.multiclass import CONFUSION
from monitor.metrics.regression import if_point
from monitor.windows.accumulators import Accumulator, Table
from monitor.windows.accumulators.sums import Mean, mean
from monitor.windows.accumulators.tally import Tally

Make = Callable[[], Any]


def from_river(model: ModelConfig, spec: CustomMetric, arguments: dict[str, Any], guard: Guard) -> dict[str, Any]:
    from river import metrics

    name = (spec.river or "").removeprefix("river.").removeprefix("metrics.")
    classes = {one.lower(): one for one in metrics.__all__ if one[0].isupper()}
    if name.lower() not in classes:
        nearest = difflib.get_close_matches(name.lower(), classes, n=1, cutoff=0)[0]
        raise SettingError(f"river.metrics has no {name!r}; did you mean {classes[nearest]!r}?")
    if model.task == "multiclass" and "pos_val" in arguments:
        arguments["pos_val"] = spec.arguments["pos_val"]  # a class's name, even if it reads as a number
        if arguments["pos_val"] not in (model.classes or ()):
            raise SettingError(f"`pos_val` is not a class; {suggest(str(arguments['pos_val']), model.classes or ())}")
    make = partial(getattr(metrics, classes[name.lower()]), **arguments)
    sample, base = make(), metrics.base
    if isinstance(sample, base.RegressionMetric) != (model.task == "regression"):
        raise SettingError(f"{name} does not suit a {model.task} model")
    if isinstance(sample, base.BinaryMetric) and model.task == "multiclass" and "pos_val" not in arguments:
        raise SettingError(f"{name} is about one class; name it with `arguments: {{pos_val: CLASS}}`")

    accumulator: Accumulator
    if isinstance(sample, base.MeanMetric):
        if model.scores == "raw":
            raise SettingError(f"{name} needs probabilities, not `scores: raw`")
        accumulator = Mean(f"river({guard.name}, {name}, {arguments})", partial(_losses, model, sample, guard))
        value = partial(_of_mean, make, guard)
    elif _rests_on_confusion(sample):
        accumulator = CONFUSION if model.task == "multiclass" else _decided(model.threshold)
        value = partial(_of_confusion, make, guard, _names(model))
    else:
        raise SettingError(
            f"{name} is not one number from a confusion matrix or a mean, so windows cannot hold it; "
            "the built-in r2, auc, average_precision and confusion can take the place of river's"
        )
    return {
        "help": f"river's {name}.",
        "formula": f"river.metrics.{name}",
        "better": "higher" if sample.bigger_is_better else "lower",
        "needs": lambda _: [accumulator],
        "value": value,
        "excludes": isinstance(accumulator, Mean),
    }


def _rests_on_confusion(sample: Any) -> bool:
    from river import metrics

    plain = not isinstance(sample, metrics.ConfusionMatrix | metrics.ClassificationReport)
    return plain and hasattr(sample, "cm") and sample.requires_labels


def _names(model: ModelConfig) -> tuple[object, ...]:
    return model.classes or () if model.task == "multiclass" else (False, True)


def _decided(threshold: float) -> Tally:
    def cells(pairs: Rows) -> Rows:
        return CONFUSION.add(pairs | {"prediction": decisions(pairs, threshold)})

    return Tally(f"decided({threshold})", CONFUSION.keys, cells)


def _halves(model: ModelConfig, pairs: Rows) -> Iterator[tuple[object, object]]:
    """Each pair as river takes it. The prediction is None where it lacks the point or the probabilities needed."""
    outcomes, names = pairs["outcome"].tolist(), _names(model)
    predictions: list[Any]
    if model.task == "regression":
        predictions = [p if p == p else None for p in if_point(pairs, pairs["prediction"]).tolist()]
        return zip(outcomes, predictions, strict=True)
    if model.task == "binary":
        scored = zip(pairs["prediction"].tolist(), has_score(pairs).tolist(), strict=True)
        predictions = [{False: 1 - p, True: p} if known else None for p, known in scored]
    else:
        predictions = [None] * len(outcomes)
        for row, position, chance in zip(*(values.tolist() for values in probabilities(pairs).values()), strict=True):
            predictions[row] = predictions[row] or {names[int(outcomes[row])]: 0.0}
            predictions[row][names[position]] = chance
    return zip((names[int(y)] for y in outcomes), predictions, strict=True)


def _losses(model: ModelConfig, metric: Any, guard: Guard, pairs: Rows) -> Floats:
    losses = (np.nan if p is None else guard.value(partial(metric._eval, y, p)) for y, p in _halves(model, pairs))
    return np.fromiter(losses, float, length(pairs))


def _of_mean(make: Make, guard: Guard, losses: Table) -> Floats:
    def value(average: float) -> Any:
        (metric := make())._mean.update(average)
        return metric.get()

    return np.array([guard.value(partial(value, one)) if one == one else np.nan for one in mean(losses).tolist()])


def _of_confusion(make: Make, guard: Guard, names: tuple[object, ...], cells: Table) -> Floats:
    def value(rows: Rows) -> Any:
        metric = make()
        weights = rows["weight" if metric.works_with_weights else "pairs"].tolist()
        for y, p, weight in zip(rows["outcome"].tolist(), rows["prediction"].tolist(), weights, strict=True):
            metric.update(names[y], names[p], weight)
        metric.cm.n_samples = round(rows["pairs"].sum())
        return metric.get()

    values = np.full(cells.size, np.nan)
    for group, rows in split_by(cells["group"]):
        values[group] = guard.value(partial(value, take(cells.rows, rows)))
    return values

"""A class from `river.metrics`.

river's metrics cannot be merged, and subtracting from them drifts, so none is kept running. Nearly all are a function
of a confusion matrix or of one mean. Windows keep that, and each report hands it to a new instance.
"""

import difflib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Floats, Rows, length, split_by, take
from monitor.config.tasks import CustomMetric
from monitor.errors import SettingError, suggest
from monitor.metrics.custom.guard import Guard
from monitor.metrics.custom.inputs import CustomInputs
from monitor.windows.accumulators import Accumulator, Table
from monitor.windows.accumulators.sums import Mean, mean

Make = Callable[[], Any]  # gives a new instance


def from_river(task: CustomInputs, spec: CustomMetric, arguments: dict[str, Any], guard: Guard) -> dict[str, Any]:
    if "prediction" not in task.function_arguments:
        raise SettingError(f"river's metrics need a prediction, which a {task.model.task} model lacks; use `function`")
    from river.metrics import base

    name = (spec.river or "").removeprefix("river.").removeprefix("metrics.")
    kind = _find_class(name)
    classes = task.river_classes()
    needs_pos_val = bool(classes) and not task.has_positive_class
    if needs_pos_val and "pos_val" in arguments:
        arguments["pos_val"] = spec.arguments["pos_val"]  # a class's name, even if it reads as a number
        if arguments["pos_val"] not in classes:
            raise SettingError(f"`pos_val` is not a class; {suggest(str(arguments['pos_val']), map(str, classes))}")
    make = partial(kind, **arguments)
    instance = make()
    if isinstance(instance, base.RegressionMetric) == bool(classes):
        raise SettingError(f"{name} does not suit a {task.model.task} model")
    if isinstance(instance, base.BinaryMetric) and needs_pos_val and "pos_val" not in arguments:
        raise SettingError(f"{name} is about one class; name it with `arguments: {{pos_val: CLASS}}`")

    confusion = task.confusion()
    accumulator: Accumulator
    if isinstance(instance, base.MeanMetric):
        if task.model.scores == "raw":
            raise SettingError(f"{name} needs probabilities, not `scores: raw`")
        accumulator = Mean(f"river({guard.name}, {name}, {arguments})", partial(_losses, task, make, guard))
        value = partial(_of_means, _finisher(kind, arguments), guard)
    elif _rests_on_confusion(instance) and confusion:
        accumulator = confusion
        value = partial(_of_confusion, make, guard, classes)
    else:
        raise SettingError(
            f"{name} is not one number from a confusion matrix or a mean, so windows cannot hold it; "
            "the built-in r2, auc, average_precision and confusion can take the place of river's"
        )
    return {
        "help": f"river's {name}.",
        "formula": f"river.metrics.{name}",
        "better": "higher" if instance.bigger_is_better else "lower",
        "needs": lambda _: [accumulator],
        "value": value,
        "excludes": isinstance(accumulator, Mean),
    }


def _find_class(name: str) -> Any:
    from river import metrics

    spellings = {one.lower(): one for one in metrics.__all__ if one[0].isupper()}
    if name.lower() not in spellings:
        nearest = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0)[0]
        raise SettingError(f"river.metrics has no {name!r}; did you mean {spellings[nearest]!r}?")
    return getattr(metrics, spellings[name.lower()])


def _rests_on_confusion(instance: Any) -> bool:
    from river import metrics

    is_one_number = not isinstance(instance, metrics.ConfusionMatrix | metrics.ClassificationReport)
    return is_one_number and hasattr(instance, "cm") and instance.requires_labels


def _losses(task: CustomInputs, make: Make, guard: Guard, pairs: Rows) -> Floats:
    """Each pair's term in a `MeanMetric`: the plain mean of an instance that has seen that pair alone."""
    from river.metrics.base import MeanMetric

    def loss(outcome: object, prediction: object) -> float:
        instance = make()
        instance.update(outcome, prediction)
        return MeanMetric.get(instance)

    losses = (np.nan if p is None else guard.value(partial(loss, y, p)) for y, p in task.river_inputs(pairs))
    return np.fromiter(losses, float, length(pairs))


def _finisher(kind: Any, arguments: dict[str, Any]) -> Callable[[float], float]:
    """The last step of a `MeanMetric`, from the mean to its value: a root for RMSE, × 100 for MAPE.

    Such a class takes that step on `super().get()`, so a base class put beneath it can supply the mean.
    """
    from river.metrics.base import MeanMetric

    class GivenMean(MeanMetric[Any, Any]):
        given: float

        def get(self) -> float:
            return self.given

    finished = type(kind.__name__, (kind, GivenMean), {})

    def finish(average: float) -> float:
        instance = finished(**arguments)
        instance.given = average
        return float(instance.get())

    return finish


def _of_means(finish: Callable[[float], float], guard: Guard, losses: Table) -> Floats:
    return np.array([np.nan if np.isnan(one) else guard.value(partial(finish, one)) for one in mean(losses).tolist()])


def _of_confusion(make: Make, guard: Guard, classes: tuple[object, ...], cells: Table) -> Floats:
    def value(rows: Rows) -> Any:
        instance = make()
        weights = rows["weight" if instance.works_with_weights else "pairs"].tolist()
        for y, p, weight in zip(rows["outcome"].tolist(), rows["prediction"].tolist(), weights, strict=True):
            instance.update(classes[y], classes[p], weight)
        instance.cm.n_samples = round(rows["pairs"].sum())
        return instance.get()

    values = np.full(cells.size, np.nan)
    for group, rows in split_by(cells["group"]):
        values[group] = guard.value(partial(value, take(cells.rows, rows)))
    return values

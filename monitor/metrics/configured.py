"""A metric as one model uses it: with its parameters, and the accumulators that they call for."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
from pydantic import TypeAdapter, ValidationError

from monitor.columns import Floats
from monitor.config import ModelConfig
from monitor.config.schema import explain
from monitor.config.tasks import MetricSpec
from monitor.errors import SettingError, suggest
from monitor.metrics.registry import Breakdown, Direction, Metric, Parameter
from monitor.windows.accumulators import Accumulator, Table

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class ConfiguredMetric:
    key: str  # `rmse`, or `huber{delta=1}`
    metric: Metric = field(compare=False)
    parameters: dict[str, Any] = field(compare=False)
    labels: dict[str, str] = field(compare=False)
    accumulators: tuple[Accumulator, ...] = field(compare=False)
    better: Direction = field(init=False)  # two models may want one metric to go opposite ways

    def __post_init__(self) -> None:
        object.__setattr__(self, "better", self.metric.better)


def configure(
    metric: Metric, model: ModelConfig, spec: MetricSpec, classes: tuple[str, ...], path: Path
) -> ConfiguredMetric:
    """Applies the parameters in `spec`. `path` is where the config names the metric."""
    cause = metric.unsuited(model)
    if cause:
        raise SettingError(f"{metric.name} {cause}", *path)
    if metric.labels:
        metric = _with_classes(metric, classes, spec, path)
    parameters = _parameters(metric, spec.parameters, path)
    labels = {name: _spelled(value) for name, value in parameters.items()}
    key = metric.name + ("{" + ",".join(map("=".join, labels.items())) + "}" if labels else "")
    return ConfiguredMetric(key, metric, parameters, labels, tuple(metric.needs(model, **parameters)))


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _with_classes(metric: Metric, classes: tuple[str, ...], spec: MetricSpec, path: Path) -> Metric:
    """The metric for these classes. Labels that are given as parameters pick one series, and make it a plain metric."""
    breakdown = partial(metric.value, classes=classes)
    given = spec.parameters
    if spec.overall_only:
        return replace(metric, value=lambda *tables: breakdown(*(table.overall() for table in tables)))
    if not given:
        return replace(metric, value=breakdown)
    for label in metric.labels:
        if label in given and given[label] not in classes:
            cause = f"{given[label]!r} is not a class; {suggest(str(given[label]), classes)}"
            raise SettingError(cause, *path, metric.name, label)

    def one_series(part: str, absent: float, *tables: Table, **_: str) -> Floats:
        with np.errstate(all="ignore"):
            found = cast(Breakdown, breakdown(*tables))
        rows = np.all([np.array(found.labels[label], object) == given[label] for label in metric.labels], axis=0)
        values = np.full(tables[0].size, absent)
        values[found.group[rows]] = getattr(found, part)[rows]
        return values

    return replace(
        metric,
        labels=(),
        parameters=dict.fromkeys(metric.labels, Parameter(str)),
        needs=lambda model, **_: metric.needs(model),
        value=partial(one_series, "value", 0.0 if metric.better == "none" else np.nan),
        support=partial(one_series, "support", 0.0) if metric.better != "none" else None,
    )


def _parameters(metric: Metric, given: dict[str, Any], path: Path) -> dict[str, Any]:
    for name in given.keys() - metric.parameters.keys():
        hint = suggest(name, metric.parameters) if metric.parameters else "it has none"
        raise SettingError(f"{metric.name} has no such parameter; {hint}", *path, metric.name, name)
    chosen = {}
    for name, parameter in metric.parameters.items():
        value = given.get(name, parameter.default)
        if value is None:
            if parameter.optional:
                continue
            raise SettingError(f"needs `{name}`, as in {{{metric.name}: {{{name}: ...}}}}", *path)
        try:
            chosen[name] = TypeAdapter(parameter.kind).validate_python(value)
        except ValidationError as invalid:
            raise SettingError(explain(invalid.errors()[0]), *path, metric.name, name) from None
    return chosen

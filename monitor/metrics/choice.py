"""A metric as one model uses it: with its parameters, and the summaries that they call for."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from monitor.config import ModelConfig
from monitor.config.schema import explain
from monitor.config.tasks import MetricSpec
from monitor.errors import SettingError, suggest
from monitor.metrics.registry import METRICS, Metric
from monitor.windows.summaries import Summary


@dataclass(frozen=True)
class Choice:
    key: str  # `rmse`, or `huber{delta=1}`
    metric: Metric = field(compare=False)
    parameters: dict[str, Any] = field(compare=False)
    labels: dict[str, str] = field(compare=False)
    summaries: tuple[Summary, ...] = field(compare=False)


def usual_metrics(model: ModelConfig) -> list[MetricSpec]:
    return [MetricSpec(name=one.name) for one in METRICS[model.task].values() if one.usual and not one.unsuited(model)]


def choose(model: ModelConfig, spec: MetricSpec, *path: str | int) -> Choice:
    """`path` is where the config names the metric."""
    known = METRICS[model.task]
    if spec.name not in known:
        raise SettingError(f"{spec.name!r} is not a {model.task} metric; {suggest(spec.name, known)}", *path)
    metric = known[spec.name]
    if cause := metric.unsuited(model):
        raise SettingError(f"{metric.name} {cause}", *path)
    parameters = _parameters(metric, spec.parameters, path)
    labels = {name: str(value).removesuffix(".0") for name, value in parameters.items()}
    key = metric.name + ("{" + ",".join(map("=".join, labels.items())) + "}" if labels else "")
    return Choice(key, metric, parameters, labels, tuple(metric.needs(model, **parameters)))


def _parameters(metric: Metric, given: dict[str, Any], path: tuple[str | int, ...]) -> dict[str, Any]:
    for name in given.keys() - metric.parameters.keys():
        hint = suggest(name, metric.parameters) if metric.parameters else "it has none"
        raise SettingError(f"{metric.name} has no such parameter; {hint}", *path, metric.name, name)
    chosen = {}
    for name, parameter in metric.parameters.items():
        if (value := given.get(name, parameter.default)) is None:
            raise SettingError(f"needs `{name}`, as in {{{metric.name}: {{{name}: ...}}}}", *path)
        try:
            chosen[name] = TypeAdapter(parameter.kind).validate_python(value)
        except ValidationError as invalid:
            raise SettingError(explain(invalid.errors()[0]), *path, metric.name, name) from None
    return chosen

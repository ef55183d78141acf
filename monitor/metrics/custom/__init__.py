"""Users' own metrics. They become registry entries like any other, but only for the model that names them."""

from typing import Any

import msgspec

from monitor.errors import SettingError
from monitor.metrics.custom.function import from_function
from monitor.metrics.custom.guard import Guard
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.custom.river_metric import from_river
from monitor.metrics.registry import UNBOUNDED, Metric


def custom_metric(task: CustomInputs, name: str) -> Metric:
    spec = task.model.custom_metrics[name]
    path = "custom_metrics", name, "function" if spec.function else "river"
    guard = Guard(name, spec)
    try:
        arguments = _typed(spec.arguments)
        build = from_function if spec.function else from_river
        entry: dict[str, Any] = build(task, spec, arguments, guard)
    except SettingError as error:
        raise SettingError(str(error), *path) from None
    except (Exception, SystemExit) as error:
        raise SettingError(f"cannot be loaded: {type(error).__name__}: {error}", *path) from None
    if spec.better:
        entry["better"] = spec.better
    if spec.help:
        entry["help"] = spec.help
    return Metric(name=name, unit="number", range=UNBOUNDED, estimable=False, failures=spec.failures.total, **entry)


def _typed(given: Any) -> Any:
    """The arguments with JSON's types. The config keeps scalars as text for a schema to type, and these have none."""
    if isinstance(given, dict):
        return {key: _typed(value) for key, value in given.items()}
    if isinstance(given, list):
        return [_typed(item) for item in given]
    try:
        return msgspec.json.decode(given) if isinstance(given, str) else given
    except msgspec.DecodeError:
        return given

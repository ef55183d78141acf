"""Users' own metrics. They become registry entries like any other, but only for the model that names them."""

import re
from typing import Any

import msgspec

from monitor.config import ModelConfig
from monitor.errors import SettingError
from monitor.metrics.custom.function import from_function
from monitor.metrics.custom.guard import Guard
from monitor.metrics.custom.river_metric import from_river
from monitor.metrics.registry import METRICS, Metric

# Names whose series would pass for, or collide with, one that the daemon exports itself.
_RESERVED = re.compile(
    r"(segment|monitor|alert|pending|excluded|outcome_delay|drift|change)_.*|samples"
    r"|.*_(total|lower|upper|baseline|estimated|samples|timestamp_seconds|bucket|sum|count|created)"
)


def custom_metric(model: ModelConfig, name: str) -> Metric:
    spec, path = model.custom_metrics[name], ("custom_metrics", name)
    if any(name in known for known in METRICS.values()) or _RESERVED.fullmatch(name):
        raise SettingError(f"model_{name} could be taken for a built-in series; try `my_{name}_metric`", *path)
    guard, source = Guard(name, spec.failures), "function" if spec.function else "river"
    try:
        arguments = _typed(spec.arguments)
        build = from_function if spec.function else from_river
        entry: dict[str, Any] = build(model, spec, arguments, guard)
    except SettingError as error:
        raise SettingError(str(error), *path, source) from None
    except (Exception, SystemExit) as error:
        raise SettingError(f"cannot be loaded: {type(error).__name__}: {error}", *path, source) from None
    entry |= {key: value for key in ("better", "help") if (value := getattr(spec, key))}
    return Metric(name=name, task=model.task, unit="number", failures=spec.failures.total, **entry)


def _typed(given: Any) -> Any:
    """The config keeps every scalar as text for the schema to type, and arguments have no schema."""
    if isinstance(given, dict):
        return {key: _typed(value) for key, value in given.items()}
    if isinstance(given, list):
        return [_typed(item) for item in given]
    try:
        return msgspec.json.decode(given) if isinstance(given, str) else given
    except msgspec.DecodeError:
        return given

"""Checks a model's alerts against its metrics, windows and segments."""

import re
from dataclasses import dataclass

from monitor.config import ModelConfig
from monitor.config.alerts import AlertSpec
from monitor.config.windows import Window
from monitor.errors import SettingError
from monitor.metrics.choice import Choice, choose
from monitor.windows.segments import Segment, segment_of


@dataclass(frozen=True)
class Alert:
    name: str
    spec: AlertSpec
    choice: Choice
    window: Window
    only: Segment | None


def resolve_alerts(model: ModelConfig) -> list[Alert]:
    alerts: dict[str, Alert] = {}
    spelled = {window: window for window in model.windows}
    for position, spec in enumerate(model.alerts or ()):
        choice = choose(model, spec.metric, "alerts", position, "metric")
        window = spelled.setdefault(spec.window, spec.window) if spec.window else model.windows[0]
        if spec.per_segment and not model.slicings:
            raise SettingError("the model has no `segments`", "alerts", position, "per_segment")
        name = spec.name or _name(spec, choice, window)
        if name in alerts:
            raise SettingError(f"another alert is called {name}; give each its own `name`", "alerts", position)
        alerts[name] = Alert(name, spec, choice, window, _segment(model, spec, position))
    return list(alerts.values())


def _name(spec: AlertSpec, choice: Choice, window: Window) -> str:
    condition = "Outside" if spec.outside else "High" if spec.above is not None else "Low"
    scope = "per segment" if spec.per_segment else " ".join(spec.where.values())
    words = re.findall("[A-Za-z0-9]+", f"model {choice.key} {condition} {window.label} {scope}")
    return "".join(word[0].upper() + word[1:] for word in words)


def _segment(model: ModelConfig, spec: AlertSpec, position: int) -> Segment | None:
    if not spec.where:
        return None
    for fields in model.slicings:
        if set(fields) == spec.where.keys():
            return segment_of(fields, [spec.where[name] for name in fields])
    raise SettingError(f"add [{', '.join(spec.where)}] to the model's `segments` first", "alerts", position, "where")

"""A checked config, resolved into what each stage needs."""

from dataclasses import dataclass
from pathlib import Path

from monitor.alerts.resolve import Alert, resolve_alerts
from monitor.config import Config, ModelConfig
from monitor.config.document import Document
from monitor.config.schema import validate
from monitor.decode.events import Decoder
from monitor.errors import SettingError, UserError
from monitor.metrics.choice import Choice, choose, usual_metrics
from monitor.windows.layout import Layout
from monitor.windows.summaries.sums import SAMPLES

_CLOCKS = {"outcome": "outcome_time", "prediction": "prediction_time", "arrival": "arrival"}


@dataclass(frozen=True)
class Plan:
    name: str
    config: ModelConfig
    decoder: Decoder
    choices: tuple[Choice, ...]
    alerts: tuple[Alert, ...]
    layout: Layout


def plan_model(name: str, model: ModelConfig) -> Plan:
    """A metric or window that an alert names is measured too."""
    specs = usual_metrics(model) if model.metrics is None else model.metrics
    listed = [choose(model, spec, "metrics", position) for position, spec in enumerate(specs)]
    alerts = resolve_alerts(model)
    choices = tuple(dict.fromkeys([*listed, *(alert.choice for alert in alerts)]))
    summaries = {one.name: one for choice in choices for one in choice.summaries}
    layout = Layout(
        windows=tuple(dict.fromkeys([*model.windows, *(alert.window for alert in alerts)])),
        clock=_CLOCKS[model.window_by],
        slicings=model.slicings,
        max_segments=model.max_segments,
        summaries=(SAMPLES, *summaries.values()),
    )
    return Plan(name, model, Decoder(model), choices, tuple(alerts), layout)


def load(path: Path) -> tuple[Config, list[Plan]]:
    document = Document(path)
    config = validate(document)
    plans = []
    for name, model in config.models.items():
        try:
            plans.append(plan_model(name, model))
        except SettingError as error:
            raise UserError(document.describe(("models", name, *error.path), str(error))) from None
    return config, plans

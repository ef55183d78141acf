"""A checked config, resolved into what each stage needs."""

from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path

from monitor.alerts.alert import Alert
from monitor.alerts.resolve import resolve_alerts
from monitor.baseline.baseline import Baseline
from monitor.baseline.estimates import can_estimate
from monitor.baseline.file import Holdout, read_holdout
from monitor.config import Config, ModelConfig
from monitor.config.document import Document
from monitor.config.schema import validate
from monitor.decode.events import Decoder
from monitor.errors import SettingError, UserError
from monitor.fingerprint import fingerprint
from monitor.metrics.configured import ConfiguredMetric
from monitor.store.ledger import Ledger
from monitor.store.records import BaselineId
from monitor.tasks import TASKS, Task, checked_task
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.layout import Layout

_CLOCKS = {"outcome": "outcome_time", "prediction": "prediction_time", "arrival": "arrival"}


@dataclass(frozen=True)
class Plan:
    name: str
    config: ModelConfig
    task: Task
    decoder: Decoder
    metrics: tuple[ConfiguredMetric, ...]
    alerts: tuple[Alert, ...]
    layout: Layout
    prediction_layout: Layout  # its accumulators come with the baseline
    estimated: tuple[ConfiguredMetric, ...]
    holdout: Holdout | None
    of_predictions: tuple[ConfiguredMetric, ...]  # that need no outcome
    unknowable: tuple[str, ...]  # the keys of the metrics that would be measured, were no prediction `censored`

    @property
    def baseline_setting(self) -> str:
        """A fingerprint of the `baseline` setting, or of the rows in its file."""
        return self.holdout.digest if self.holdout else fingerprint(self.config.baseline.first)

    @property
    def zone(self) -> tzinfo:
        return self.config.timezone or UTC

    @property
    def detects(self) -> bool:
        """Whether it has the default detection."""
        return any(alert.is_detected for alert in self.alerts)

    @property
    def compares(self) -> bool:
        """Whether it has canaries or variants. The detector compares them whatever the alerts are."""
        return bool(self.config.variant or self.config.baseline.segment)

    def open_baseline(self, ledger: Ledger, of: str, since: int, layout: Layout) -> Baseline:
        name = BaselineId(of, since, self.baseline_setting)
        return Baseline(ledger, name, self.holdout or self.config.baseline.first, layout)

    def has_baseline(self, configured: ConfiguredMetric) -> bool:
        return not configured.metric.labels and configured.metric.better != "none"

    def has_interval(self, configured: ConfiguredMetric) -> bool:
        """Whether a metric gets an interval. A user's own, which may be slow, does only if an alert has it."""
        is_costly = configured.metric.failures and all(alert.subject.configured != configured for alert in self.alerts)
        return self.has_baseline(configured) and configured.metric.has_interval and not is_costly


def plan_model(name: str, model: ModelConfig) -> Plan:
    """Checks one model. A metric or window that an alert names is measured too."""
    task = checked_task(model)
    specs = task.default_metrics() if model.metrics is None else model.metrics
    listed = [task.configure(spec, "metrics", position) for position, spec in enumerate(specs)]
    unknowable = tuple(one.key for one in listed if not task.can_know(one.metric.name))
    listed = [one for one in listed if one.key not in unknowable]
    alerts = resolve_alerts(task, listed)
    decoder = Decoder(task)
    of_pairs = [one.subject for one in alerts if one.subject.kind != "prediction"]
    alerted = [subject.configured for subject in of_pairs if subject.configured]
    metrics = tuple(dict.fromkeys([*listed, *alerted]))
    accumulators = {one.name: one for configured in metrics for one in configured.accumulators}
    by_segment = [one for one in alerts if one.spec.per_segment or one.only or one.against]
    holdout = _holdout(model, decoder)
    layout = Layout(
        windows=tuple(dict.fromkeys([*model.windows, *(window for alert in alerts for window in alert.windows)])),
        clock=_CLOCKS[model.window_by],
        slicings=model.slicings,
        max_segments=model.max_segments,
        accumulators=(SAMPLES, *accumulators.values()),
        segment_errors=any(alert.spec.worse_by for alert in by_segment),
    )
    prediction_layout = replace(
        layout,
        clock="arrival" if model.window_by == "arrival" else "prediction_time",
        slicings=model.slicings if any(alert.subject.kind != "metric" for alert in by_segment) else (),
    )
    estimated = tuple(configured for configured in metrics if can_estimate(task, configured))
    of_predictions = tuple(task.of_predictions())
    return Plan(
        name,
        model,
        task,
        decoder,
        metrics,
        tuple(alerts),
        layout,
        prediction_layout,
        estimated,
        holdout,
        of_predictions,
        unknowable,
    )


def _holdout(model: ModelConfig, decoder: Decoder) -> Holdout | None:
    try:
        return read_holdout(model.baseline.file, decoder) if model.baseline.file else None
    except UserError as error:
        raise SettingError(str(error), "baseline", "file") from None


def load(path: Path, needs_secrets: bool = True) -> tuple[Config, list[Plan]]:
    document = Document(path, needs_secrets)
    config = validate(document, {name: task.schema for name, task in TASKS.items()})
    plans = []
    for name, model in config.models.items():
        try:
            plans.append(plan_model(name, model))
        except SettingError as error:
            raise UserError(document.describe(("models", name, *error.path), str(error))) from None
    return config, plans

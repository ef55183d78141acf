"""Chooses the metrics in which sides are compared, and the margin of each."""

from typing import NamedTuple

from monitor.config.alerts import AlertSpec, Margin, parse_margin
from monitor.config.tasks import MetricSpec
from monitor.metrics.configured import ConfiguredMetric
from monitor.tasks import Task


class Compared(NamedTuple):
    configured: ConfiguredMetric
    margin: Margin  # sides that differ by less are equal


def compared_metrics(task: Task) -> list[Compared]:
    """The task's main metrics, with the parameters that the config gives them, and any that has a `worse_by` alert."""
    model = task.model
    own = [alert for alert in model.alerts or () if isinstance(alert, AlertSpec)]
    alerted = [(alert.metric, alert.worse_by) for alert in own if alert.worse_by]
    named = [*(model.metrics or ()), *(spec for spec, _ in alerted)]
    wanted: list[tuple[MetricSpec, Margin]] = []
    for name in task.main_metrics:
        metric = task.metrics[name]
        if task.can_know(name) and not metric.unsuited(model):
            specs = [spec for spec in named if spec.name == name] or [MetricSpec(name=name)]
            wanted += [(spec, parse_margin(metric.default_margin)) for spec in specs]
    # A user's own metric may be slow. Of two margins the later stands, so an alert's replaces the default.
    wanted += [(spec, margin) for spec, margin in alerted if spec.name in task.metrics]
    margins = {task.configure(spec): margin for spec, margin in wanted}
    return [
        Compared(configured, margin)
        for configured, margin in margins.items()
        if configured.metric.better in ("lower", "higher") and configured.metric.has_interval
    ]

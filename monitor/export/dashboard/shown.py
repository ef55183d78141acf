"""A metric as the dashboard shows it: one panel for all the models of a task that measure it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from monitor.export.dashboard.queries import WINDOW, equals, of_models, picked
from monitor.metrics.configured import ConfiguredMetric
from monitor.pipeline.plan import Plan
from monitor.series import Series, of_metric

_UNITS = {"ratio": "percentunit", "number": "none", "outcome": "short", "outcome²": "short"}
_IN_UNITS = {"outcome": " In the outcome's unit.", "outcome²": " In the square of the outcome's unit."}
_BETTER = {"lower": " Lower is better.", "higher": " Higher is better.", "zero": " Nearer to 0 is better.", "none": ""}


@dataclass(frozen=True)
class Shown:
    """A configured metric, with the models that measure it."""

    configured: ConfiguredMetric
    plans: Sequence[Plan]

    @property
    def title(self) -> str:
        """Models that have turned the metric's direction round get a panel of their own, which says so."""
        metric = self.configured.metric
        usual = self.plans[0].task.metrics.get(metric.name, metric)
        return self.configured.key + ("" if metric.better == usual.better else f" ({metric.better} is better)")

    @property
    def unit(self) -> str:
        return _UNITS[self.configured.metric.unit]

    @property
    def description(self) -> str:
        metric = self.configured.metric
        facts = f"{metric.help}{_IN_UNITS.get(metric.unit, '')}{_BETTER[metric.better]}"
        return f"{facts}\n\n`{metric.formula.replace('`', '')}`\n\nAbsent with: {metric.undefined}."

    @property
    def series(self) -> Series:
        return of_metric(self.configured.metric.name, self.configured.metric.help)

    @property
    def parameter_matchers(self) -> list[str]:
        """An empty label is an absent one, so `pinball` does not pick up `pinball{level=0.9}`."""
        return [equals(name, self.configured.labels.get(name, "")) for name in self.configured.metric.parameters]

    @property
    def worst(self) -> str:
        """The aggregation where several daemons watch a model: an average of ratios would mean nothing."""
        return "min" if self.configured.metric.better == "higher" else "max"

    def query(self, series: Series, by: Sequence[str] = (), at: str = "") -> str:
        """The query for one of the metric's series, by model and by the labels `by`. `at` is an `@` modifier."""
        found = picked(series, of_models(self.plans), WINDOW, *self.parameter_matchers)
        return f"{self.worst} by ({', '.join(['model', *by])}) ({found}{at})"

    def where(self, holds: Callable[[Plan, ConfiguredMetric], object]) -> "Shown":
        """The same metric, of only the models for which this holds."""
        return Shown(self.configured, [plan for plan in self.plans if holds(plan, self.configured)])


def shown_by_task(plans: Sequence[Plan]) -> dict[str, list[Shown]]:
    measuring: dict[str, dict[ConfiguredMetric, list[Plan]]] = {}
    for plan in plans:
        for configured in plan.metrics:
            measuring.setdefault(plan.config.task, {}).setdefault(configured, []).append(plan)
    return {task: [Shown(metric, models) for metric, models in metrics.items()] for task, metrics in measuring.items()}

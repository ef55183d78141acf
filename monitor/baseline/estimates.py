"""Metrics without outcomes, from scores that the baseline's pairs have calibrated."""

from collections.abc import Sequence

from monitor.baseline.calibration import Curve, calibration, isotonic
from monitor.columns import Rows
from monitor.config import ModelConfig
from monitor.metrics.configured import ConfiguredMetric
from monitor.tasks import Task, task_of
from monitor.tasks.abilities import Estimable
from monitor.windows.accumulators import Accumulator
from monitor.windows.accumulators.filtered import Filtered


def can_estimate(task: Task, configured: ConfiguredMetric) -> bool:
    if not isinstance(task, Estimable) or not configured.metric.estimable or configured.metric.labels:
        return False
    return task.can_estimate(configured)


def fit_curves(model: ModelConfig, pairs: Rows) -> list[Curve]:
    """The model's calibrators; none if the pairs have no scores. Raw scores always need one."""
    task = task_of(model)
    sets = task.calibration_sets(pairs) if isinstance(task, Estimable) else []
    fit = isotonic if model.scores == "raw" else calibration
    return [fit(rows["score"], rows["outcome"], rows["weight"]) for rows in sets]


class Estimator:
    """Fills the metrics' tables from predictions alone. Its `accumulators` read the rows that `prepare` returns."""

    def __init__(self, model: ModelConfig, metrics: Sequence[ConfiguredMetric], curves: list[Curve]) -> None:
        task = task_of(model)
        self._task = task if isinstance(task, Estimable) and metrics and curves else None
        self._curves = curves
        self.accumulators: list[Accumulator] = []
        if self._task:
            real = {one.name: one for configured in metrics for one in configured.accumulators}
            self.accumulators = [self._task.expected(one, curves) for one in real.values()]
        if model.fields.censored:  # no outcome has shown what their scores mean, and the real metrics lack them too
            self.accumulators = [Filtered(one, "censored", lambda flags: flags != 1) for one in self.accumulators]

    def prepare(self, predictions: Rows) -> Rows:
        if not self._task or not predictions:
            return predictions
        return self._task.with_expected_outcomes(predictions, self._curves)

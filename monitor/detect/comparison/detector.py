"""Compares a model's canaries and variants with their control."""

from monitor.columns import Rows
from monitor.detect.breaches import BreachList
from monitor.detect.comparison.blocks import accumulators_of
from monitor.detect.comparison.metrics import compared_metrics
from monitor.detect.comparison.runs import Run
from monitor.detect.comparison.sides import designs
from monitor.detect.comparison.trial import Trial
from monitor.detect.comparison.verdicts import Estimate
from monitor.fingerprint import fingerprint
from monitor.store.comparison import TrialState
from monitor.store.detection import ComparisonState
from monitor.tasks import Task
from monitor.windows.segments import NameFinder


class ComparisonDetector:
    """It has nothing to do for a model with neither a `variant` nor a baseline that is a segment."""

    def __init__(self, task: Task, state: ComparisonState) -> None:
        self._task = task
        self._state = state
        self.breaches = BreachList(state.breaches, task.model)
        self._trials = self._open_trials()

    def add(self, pairs: Rows, find_names: NameFinder) -> None:
        """Pairs have an ascending `time`."""
        for trial in self._trials:
            trial.add(pairs, find_names)

    def accept_present(self, now: float) -> None:
        """Ends every breach, and starts the comparisons again."""
        self.breaches.close(now)
        self._state.trials = {}
        self._trials = self._open_trials()

    def read(self) -> list[Estimate]:
        """`verdicts.comparisons` judges them, together with those of any other replicas."""
        return [estimate for trial in self._trials for estimate in trial.read()]

    def run(self) -> Run | None:
        """The latest pairs, if all are of one side. Only a baseline's segments have runs, since ids stay together."""
        return next(filter(None, (trial.run() for trial in self._trials)), None)

    def _open_trials(self) -> list[Trial]:
        task = self._task
        state = self._state
        planned = designs(task.model)
        metrics = [one.configured for one in compared_metrics(task)] if planned else []
        tables = sorted(accumulator.name for accumulator in accumulators_of(metrics))
        settings = {design.field: fingerprint([list(design), tables]) for design in planned}

        # A trial that was begun under another config starts again.
        for field, saved in list(state.trials.items()):
            if saved.setting != settings.get(field):
                del state.trials[field]
                for breach in state.breaches:
                    if breach.field == field and breach.closed_at is None:
                        breach.closed_at = saved.periods.time
        for field, setting in settings.items():
            state.trials.setdefault(field, TrialState(setting))
        return [Trial(task, design, metrics, state.trials[design.field], self.breaches) for design in planned]

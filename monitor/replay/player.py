"""Feeds a timeline to a model, and stops the clock now and then to evaluate its alerts."""

import numpy as np

from monitor.columns import Floats, Rows, length, split_by, take
from monitor.decode.batch import Batch, Texts
from monitor.pipeline.explaining import explain_incidents, unexplained
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import INDEX_BUDGET
from monitor.replay.barriers import find_barriers
from monitor.replay.firings import Firings
from monitor.replay.schedule import paces_of, settlements
from monitor.replay.timeline import Timeline
from monitor.terminal import ShowProgress


class Player:
    def __init__(self, model: Model, timeline: Timeline, every: float | None, is_for_explanation: bool = False) -> None:
        """For an explanation afterwards, every event is kept, and the incidents get no causes of their own."""
        self._is_for_explanation = is_for_explanation
        self._model = model
        self._timeline = timeline
        self._paces = paces_of(model.plan, timeline.size, every)
        self._fed = 0
        self._fed_at_evaluation = 0
        self._evaluated_at = -np.inf
        self._due = np.inf  # when the next regular evaluation is
        self._barriers = np.union1d(find_barriers(timeline, model.plan.decoder), settlements(model.plan, timeline))
        self._barriers_passed = 0
        self.firings = Firings()  # of the alerts on windows
        self.evaluations = 0

    def play(self, progress: ShowProgress) -> None:
        for rows in self._timeline:
            while length(rows):
                arrival = rows["arrival"]
                self._plan_evaluation(arrival)
                moment = min([self._due, *(firing.due for firing in self.firings.pending)])
                ready = int(arrival.searchsorted(moment, "right"))
                if ready:
                    self._feed(take(rows, slice(ready)))
                if ready < len(arrival):
                    self._evaluate(moment, regular=moment == self._due)
                rows = take(rows, slice(ready, None))
                progress("Replaying", self._fed / self._timeline.size)
        if self._timeline.size:
            # With no time in the files, there is no telling what had settled, so everything has.
            untimed = self._timeline.untimed == self._timeline.size
            settle = self._model.plan.config.settle or 0
            self._evaluate(self._timeline.end + (settle if untimed else 0), regular=True, is_last=True)

    def _plan_evaluation(self, arrival: Floats) -> None:
        """`arrival` has the times of the next rows."""
        for pace in self._paces:
            row = self._fed_at_evaluation + pace.rows - self._fed - 1
            if 0 <= row < len(arrival):
                self._due = min(self._due, max(float(arrival[row]), self._evaluated_at + pace.seconds))

    def _feed(self, rows: Rows) -> None:
        for passed, which in split_by(self._barriers.searchsorted(rows["arrival"])):
            if passed > self._barriers_passed:
                self._join_and_settle(float(self._barriers[passed - 1]))
                self._barriers_passed = passed
            self._accept(take(rows, which))

    def _accept(self, rows: Rows) -> None:
        model = self._model
        config = model.plan.config
        now = float(rows["arrival"][-1])
        del rows["place"]
        rows["id_low"] = self._timeline.repeats.id_low(rows)
        ids = [name and name.decode() for name in rows.pop("id").tolist()] if "id" in rows else [None] * length(rows)
        if config.settle:
            rows["due"] = model.plan.decoder.due(rows, rows["arrival"])
        if self._timeline.end - self._timeline.start > config.max_delay and rows["id_low"].any():
            rows["deadline"] = rows["arrival"] + config.max_delay
        model.accept([Batch(rows, Texts(ids, self._timeline.segment_names(rows)))], now)
        self._fed += length(rows)
        if model.unprocessed >= INDEX_BUDGET // 4:
            self._join(now)

    def _join(self, now: float) -> None:
        """Joins what has been fed. The later the better: pairs that have left a time window are never added to it."""
        self._model.stream.catch_up(now)
        self._model.stream.sweep_index(now, INDEX_BUDGET)

    def _join_and_settle(self, now: float) -> None:
        self._join(now)
        self._model.stream.settle(now)

    def _evaluate(self, now: float, regular: bool, is_last: bool = False) -> None:
        """An evaluation that is not `regular` only tells whether a breach has lasted for its `for`."""
        self._join_and_settle(now)
        # The deadlines decide what pairs; this only frees space, so it spares what a prediction may need to settle.
        # Pairs stay, since the window `all` and the report need every one.
        spared = 0 if is_last else self._model.plan.config.settle or 0
        if not self._is_for_explanation:
            self._model.stream.expire_events(now - spared)
        self._model.refresh(now, may_settle=False)
        if not self._is_for_explanation:
            over = [one for one in unexplained(self._model) if is_last or one.closed_at is not None]
            explain_incidents(self._model, over, now)
        verdicts = [verdict for verdict in self._model.report.verdicts if not verdict.alert.is_detected]
        self.firings.observe(verdicts, now, may_open=regular)
        if regular:
            self._evaluated_at = now
            self._fed_at_evaluation = self._fed
            self._due = np.inf
            self.evaluations += 1

"""What a stream keeps in memory about its ledger, and can rebuild from it."""

from dataclasses import replace

from monitor.baseline import changes
from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Curve
from monitor.baseline.estimates import fit_curves
from monitor.columns import Ints, Rows, length, take
from monitor.join.joiner import Step
from monitor.pipeline.plan import Plan
from monitor.pipeline.predictions import Predictions
from monitor.store.ledger import Ledger
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import Segment
from monitor.windows.windows import Windows

# A snapshot only shortens a restart, which reads the pairs that came after it.
SAVE_SECONDS, SAVE_PAIRS = 600.0, 2_000_000

# The ledger's name for the `seq` at which the baseline was last reset. It takes effect when the views are opened.
RESET = "baseline reset"


class Views:
    def __init__(self, ledger: Ledger, plan: Plan, now: float) -> None:
        self._ledger, self._plan, self._since = ledger, plan, ledger.get(RESET, 0)
        self._origin = origin = f"{plan.layout.baseline_fingerprint} after {self._since}"
        self._baseline = Baseline(ledger, "baseline", origin, plan.config.baseline, plan.layout)
        if plan.holdout and not self._baseline.is_ready:
            self._baseline.load(plan.holdout)
        learned_from, detector, curves = ledger.get("learned", (None, None, None))
        is_new = learned_from != origin
        self._changes = changes.Changes(plan.config, plan.layout.clock, None if is_new else detector)
        self._curves = None if is_new or curves is None else [Curve(*curve) for curve in curves]

        self._windows = Windows(plan.layout, ledger.pairs.between, lambda at: ledger.texts_of(at)[1], self._watch)
        self.saved_through: int = ledger.get("snapshot", 0)
        self._saved_at, self._unsaved = now, 0
        older = self._windows.restore(ledger.snapshot())
        self.is_refilled = older is not None
        self._windows.catch_up(ledger.pairs.after(0 if self.is_refilled else self.saved_through), now, older)
        # Last, since rebuilding a pane reads every stored pair in it. What was just added has these already.
        for corrected in ledger.corrections_since_snapshot():
            self._correct(corrected)
        self._predictions = Predictions(ledger, plan, origin, self._since, self._calibration(), now)

    def take_in(self, step: Step, now: float) -> None:
        self._correct(step.corrected)
        self._windows.add(step.pairs, now)
        self._predictions.add(step.events, now)
        self._predictions.refit(self._calibration(), now)
        self._unsaved += max(length(step.pairs) + length(step.corrected), length(step.events) // 2)

    def expire(self, now: float) -> None:
        self._windows.expire(now)
        self._predictions.expire(now)

    def read(self, now: float) -> Aggregates:
        baseline = self._baseline.read(self._plan.layout.accumulators)
        found = self._changes.read(self._baseline, baseline.memo)
        return replace(
            self._windows.read(now), baseline=baseline, predictions=self._predictions.read(now), changes=found
        )

    def wants_saving(self, now: float) -> bool:
        return self._unsaved >= SAVE_PAIRS or abs(now - self._saved_at) >= SAVE_SECONDS

    def save(self, last_seq: int, now: float) -> None:
        """Call it inside a transaction."""
        if last_seq > self.saved_through or self.is_refilled:
            self._ledger.save_snapshot(self._windows.snapshot())
            self._ledger.put("snapshot", last_seq)
            self._ledger.put("learned", (self._origin, self._changes.state(), self._curves))
            self._baseline.save()
            self._predictions.save()
        self.saved_through, self._saved_at, self._unsaved, self.is_refilled = last_seq, now, 0, False

    def _correct(self, corrected: Rows) -> None:
        self._windows.correct(corrected)
        if not self._plan.holdout:
            self._baseline.sample.correct(corrected)

    def _watch(self, pairs: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        # Outcomes for the model from before a reset may keep coming for weeks.
        if not (current := pairs["event"] > self._since).all():
            pairs, groupings = take(pairs, current), [groups[current] for groups in groupings]
        if length(pairs) and not self._plan.holdout:
            self._baseline.sample.add(pairs, groupings, named)
        if length(pairs) and self._plan.config.task in changes.TASKS:
            self._changes.add(pairs)

    def _calibration(self) -> list[Curve]:
        """Fitted once: every change to it means filling the windows of predictions again."""
        if self._curves is None and self._plan.estimated and self._baseline.is_ready:
            self._curves = fit_curves(self._plan.config, self._baseline.overall())
        return self._curves or []

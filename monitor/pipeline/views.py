"""What a stream keeps in memory about its ledger: windows, baselines and the drift detector."""

import math
import os
from dataclasses import replace
from operator import itemgetter

from monitor import scratch
from monitor.baseline import changes
from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Curve
from monitor.baseline.estimates import fit_curves
from monitor.columns import Ints, Rows, concat, length, take
from monitor.join.joiner import Step
from monitor.pipeline import predictions
from monitor.pipeline.budget import SECONDS_A_ROW, Budget
from monitor.pipeline.plan import Plan
from monitor.pipeline.time_order import in_time_order
from monitor.store.cache import Cache
from monitor.store.ledger import Ledger
from monitor.store.pairs import are_among
from monitor.store.records import (
    UNDO_SECONDS,
    BaselineReset,
    DriftDetector,
    IncidentSpan,
    IncidentSpans,
    Snapshot,
)
from monitor.store.snapshots import (
    RETIRED,
    drop_retired,
    read_panes,
    read_retired,
    read_rows,
    retire,
    write_panes,
    write_rows,
)
from monitor.windows.aggregates import Aggregates
from monitor.windows.layout import lifetime_of
from monitor.windows.segments import Segment
from monitor.windows.windows import Windows, without_slots

KEY = "pairs"  # of their snapshot and their baselines

# Saving this often shortens a restart, which reads the pairs that came after the last save.
SAVE_SECONDS = 600.0
SAVE_PAIRS = 2_000_000

_SECONDS_A_FIT = 0.05  # a rough cost
_NO_CURVES: list[Curve] = []


class Views:
    """`accepted_through` is the `seq` that the last event in the inbox will get."""

    def __init__(self, ledger: Ledger, cache: Cache, plan: Plan, accepted_through: int, now: float) -> None:
        self._ledger = ledger
        self._cache = cache
        self._plan = plan
        self._abandoned_files = scratch.abandoned_files
        self._reset = (ledger.get(BaselineReset) or BaselineReset()).seq
        self._baseline = plan.open_baseline(ledger, KEY, self._reset, plan.layout)
        self._changes = changes.Changes(plan.config, plan.layout.clock, ledger.get(DriftDetector))
        self._windows = Windows(plan.layout, ledger.pairs.between, ledger.segment_names, self._learn)
        self._version = " ".join(one.name for one in plan.layout.accumulators)
        self._retired = read_retired(ledger, now)
        self._budget = Budget(now)
        self._aggregates: Aggregates | None = None  # as last read
        self._extent: object = None  # of the windows at that time
        self._saved_at = now
        self._unsaved_pairs = 0
        self._is_saved = False  # whether the ledger has them as they are, under this config
        self.saved_through = 0
        self._restore_pairs(now)
        self._predictions = predictions.Predictions(ledger, plan, self._reset, accepted_through)
        self._predictions.restore(cache, self._calibrators(), now)

    @property
    def latest_time(self) -> float:
        """The time of the latest pair, on the windows' clock."""
        return self._windows.latest_time

    @property
    def may_have_lost_rows(self) -> bool:
        """Whether a read of the scratch file has failed since they were made, in any thread and for any model."""
        return self._abandoned_files != scratch.abandoned_files

    def take_in(self, step: Step, now: float) -> None:
        self._windows.correct(step.corrected)
        self._baseline.correct(step.corrected)
        self._windows.withdraw(step.withdrawn)
        self._baseline.withdraw(step.withdrawn)
        self._windows.add(step.pairs, now)
        self._predictions.add(step.predictions, now)
        self._predictions.refit(self._calibrators())
        self._unsaved_pairs += max(length(step.pairs) + length(step.corrected), length(step.events) // 2)
        self._note_change()

    def set_incidents(self, spans: list[IncidentSpan]) -> None:
        """Baselines learn nothing from these spans of time. They are saved too, so that a restart learns the same."""
        if spans == (self._ledger.get(IncidentSpans) or IncidentSpans()).spans:
            return
        self._aggregates = None
        with self._ledger.transaction():
            self._ledger.put(IncidentSpans(spans))
            for baseline in self._baselines():
                baseline.set_incidents(spans)
                baseline.save()

    def expire(self, now: float) -> None:
        self._windows.expire(now)
        self._predictions.windows.expire(now)
        if self._retired and now >= self._retired.retired_at + UNDO_SECONDS:
            drop_retired(self._ledger)
            self._retired = None

    @property
    def undo_needs_from(self) -> float:
        """Pairs that arrived after this moment must stay, so that a recent edit of the windows can be undone."""
        return self._retired.keep_from if self._retired else math.inf

    def relearn_changes(self, now: float) -> None:
        """Has the drift detector read the stored pairs again: in the order of their time, with their last outcomes."""
        pairs = map(self._of_this_model, self._ledger.pairs.after(0))
        self._changes.relearn(in_time_order(pairs, itemgetter(self._plan.layout.clock), self._ledger.path.parent))
        self._note_change()
        self.save(now)

    def read(self, now: float) -> Aggregates:
        """The same object, until a step or the time changes what the windows hold."""
        self._refit_if_affordable(now)
        extent = self._windows.extent(now), self._predictions.windows.extent(now)
        if self._aggregates is None or extent != self._extent:
            self._aggregates = self._read(now)
            self._extent = extent
        return self._aggregates

    def baseline_pairs(self) -> Rows:
        return self._baseline.overall()

    def baseline_predictions(self) -> Rows:
        return next(iter(self._predictions.baselines.values())).overall()

    def wants_saving(self, now: float) -> bool:
        return self._unsaved_pairs >= SAVE_PAIRS or abs(now - self._saved_at) >= SAVE_SECONDS

    def save(self, now: float) -> None:
        self._saved_at = now
        if self._is_saved:
            return
        ledger = self._ledger
        through = ledger.progress.last_seq
        of_pairs = Snapshot(self._windows.state(), through, self._plan.baseline_setting)
        of_predictions = self._predictions.snapshot(through)
        saved = {
            KEY: (of_pairs, self._version, self._windows.pane_tables()),
            predictions.KEY: (of_predictions, self._predictions.version, self._predictions.windows.pane_tables()),
        }
        with ledger.transaction():
            for key, (snapshot, _, _) in saved.items():
                snapshot.id = os.urandom(8).hex()
                ledger.put(snapshot, key)
            write_rows(ledger, KEY, self._windows.rows())
            write_rows(ledger, predictions.KEY, self._predictions.windows.rows())
            ledger.corrections.clear()
            ledger.withdrawals.clear()
            ledger.put(self._changes.state())
            for baseline in self._baselines():
                baseline.save()
        self.saved_through = through
        self._unsaved_pairs = 0
        self._is_saved = True
        write_panes(self._cache, saved)

    def spill(self) -> None:
        """Moves the rows and tables that are at rest to the scratch file."""
        self._windows.spill()
        self._predictions.windows.spill()
        for baseline in self._baselines():
            baseline.sample.rows.spill()

    def close(self) -> None:
        self._windows.close()
        self._predictions.windows.close()

    def _read(self, now: float) -> Aggregates:
        baseline = self._baseline.read(self._plan.layout.accumulators)
        found = self._changes.read(self._baseline, baseline.memo)
        windows = self._windows.read(now)
        return replace(windows, baseline=baseline, predictions=self._predictions.read(now), changes=found)

    def _note_change(self) -> None:
        self._is_saved = False
        self._aggregates = None

    def _baselines(self) -> list[Baseline]:
        return [self._baseline, *self._predictions.baselines.values()]

    def _restore_pairs(self, now: float) -> None:
        ledger = self._ledger
        snapshot = ledger.get(Snapshot, KEY)
        if snapshot is None:
            self._windows.catch_up(ledger.pairs.after(0), now)
            return
        self.saved_through = snapshot.through
        state = snapshot.windows
        rows = read_rows(ledger, KEY)
        withdrawn = concat(ledger.withdrawals.read())
        self._baseline.withdraw(withdrawn)  # first, since it could not tell them from the pairs that replace them
        if state.shape != self._plan.layout.shape:
            self._retired = retire(ledger, snapshot, map(without_slots, rows), now - lifetime_of(state.shape), now)
            self._windows.refill(read_rows(ledger, RETIRED), self._retired.names, ledger.pairs.after(0), now)
        elif snapshot.baseline != self._plan.baseline_setting:
            self._windows.refill(rows, state.names, ledger.pairs.after(0), now)
        else:
            self._windows.restore(state, rows, read_panes(self._cache, KEY, snapshot, self._version))
            self._windows.catch_up(ledger.pairs.after(snapshot.through), now)
        if snapshot.baseline != self._plan.baseline_setting:  # this baseline has missed corrections while not in use
            for pairs in ledger.pairs.after(0):
                self._baseline.correct(pairs)
        # Last, since rebuilding a pane reads every stored pair in it. What was just added has these already.
        self._windows.withdraw_again(withdrawn)
        for corrected in ledger.corrections.read():
            standing = take(corrected, ~are_among(corrected, withdrawn)) if withdrawn else corrected
            self._windows.correct_again(standing)
            self._baseline.correct(standing)

    def _learn(self, pairs: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        self._baseline.add(pairs, groupings, named)
        if self._plan.config.task in changes.TASKS:
            self._changes.add(self._of_this_model(pairs))

    def _of_this_model(self, pairs: Rows) -> Rows:
        """Outcomes for the model from before a reset may keep coming for weeks."""
        return take(pairs, pairs["event"] > self._reset)

    def _refit_if_affordable(self, now: float) -> None:
        """So that bins and calibrators end up the same in whichever order the baselines' rows have come."""
        outdated = [baseline for baseline in self._baselines() if baseline.has_unfitted_rows]
        if outdated and self._budget.has_time(now):
            for baseline in outdated:
                baseline.sample.start_generation()
            self._predictions.refit(self._calibrators())
            self._note_change()
            progress = self._ledger.progress
            self._budget.spend(_SECONDS_A_FIT + (progress.last_seq - progress.first_seq) * SECONDS_A_ROW, now)

    def _calibrators(self) -> list[Curve]:
        baseline = self._baseline
        if not (self._plan.estimated and baseline.is_ready):
            return _NO_CURVES
        return baseline.calibrators(lambda pairs: fit_curves(self._plan.config, pairs))

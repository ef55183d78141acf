"""A baseline, learned or read from a file, and its accumulators."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from monitor.baseline.calibration import Curve
from monitor.baseline.file import Holdout
from monitor.baseline.sample import FirstRows, new_state
from monitor.columns import Floats, Ints, Mask, Rows, length, take
from monitor.config.alerts import MAX_BASELINE, First
from monitor.config.values import HOUR
from monitor.frozen import Frozen, FrozenTables
from monitor.store.baselines import read_baseline, read_largest_baseline, write_baseline
from monitor.store.ledger import Ledger
from monitor.store.records import BaselineId, CalibrationCurve, IncidentSpan, IncidentSpans
from monitor.windows.accumulators import Accumulator, Table, accumulate
from monitor.windows.aggregates import Aggregates
from monitor.windows.by_group import batches, splice
from monitor.windows.layout import Layout
from monitor.windows.parts import OnDemand, Parts, in_blocks, in_parts
from monitor.windows.segments import RESERVED_SLOTS, Segment
from monitor.windows.windows import Windows

BASELINE = "baseline"  # the label of its one window
PROGRESS = "progress"  # a table in that window


def hour_of_day(times: Floats) -> Ints:
    return (times // HOUR % 24).astype(np.int64)


def progress_of(baseline: Aggregates) -> Table:
    """A row per stream and group: rows `seen` since the baseline began, those `taken`, and their span in `seconds`."""
    return Table(baseline.windows[BASELINE].get(PROGRESS, {}), len(baseline.segments))


class Baseline:
    """A learned baseline is stored under `name`. One from a file is not stored, and learns nothing."""

    def __init__(self, ledger: Ledger, name: BaselineId, source: First | Holdout, layout: Layout) -> None:
        self._ledger = ledger
        self._name = name
        self._layout = layout
        self._from_file = isinstance(source, Holdout)
        self.sample = self._load(source) if isinstance(source, Holdout) else self._restore(source)
        self._accumulators: Sequence[Accumulator] | None = None
        self._tables: dict[str, Frozen] = {}
        self._aggregates = Aggregates([], {})
        self._curves = [Curve(curve.scores, curve.probabilities) for curve in self.sample.state.curves]

    @property
    def is_ready(self) -> bool:
        return bool(self.sample.progress["ready"][0])

    @property
    def generation(self) -> int:
        """It changes when what was fitted to `overall` should be fitted again."""
        return self.sample.state.generation

    @property
    def has_unfitted_rows(self) -> bool:
        """Whether it is complete, and has gained or corrected rows in this `generation`."""
        return bool(self.sample.progress["done"][0] and self.sample.state.unfitted_rows)

    def overall(self) -> Rows:
        """The rows that stand for all segments together. There are none until it is ready."""
        return self.sample.rows.of(self._is_overall) if self.is_ready else {}

    def calibrators(self, fit: Callable[[Rows], list[Curve]]) -> list[Curve]:
        """The same list for as long as the `generation` lasts."""
        state = self.sample.state
        if state.curves_generation != state.generation:
            self._curves = fit(self.overall())
            state.curves = [CalibrationCurve(*curve) for curve in self._curves]
            state.curves_generation = state.generation
        return self._curves

    def add(self, rows: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        if self._from_file:
            return
        # Outcomes for the model from before a reset may keep coming for weeks.
        is_current = rows["event"] > self._name.since
        if not is_current.all():
            rows = take(rows, is_current)
            groupings = [grouping[is_current] for grouping in groupings]
        if length(rows):
            self.sample.add(rows, groupings, named)

    def correct(self, corrected: Rows) -> None:
        if not self._from_file:
            self.sample.correct(corrected)

    def withdraw(self, withdrawn: Rows) -> None:
        if length(withdrawn) and not self._from_file:
            self.sample.withdraw(withdrawn)

    def set_incidents(self, spans: list[IncidentSpan]) -> None:
        known = {(span.field, span.value, span.start) for span in self.sample.incidents}
        self.sample.incidents = spans
        for span in spans:
            if not self._from_file and (span.field, span.value, span.start) not in known:
                self.sample.unlearn(span)

    def read(self, accumulators: Sequence[Accumulator]) -> Aggregates:
        """What has been worked out from it stays in its `memo` for as long as its rows are the same."""
        sample = self.sample
        progress = sample.progress
        if accumulators is not self._accumulators:
            self._accumulators = accumulators
            self._tables = {}
            self._aggregates = Aggregates([], {})
            sample.changed.update(np.flatnonzero(progress["ready"]).tolist())
        if sample.changed:
            self._aggregates = self._accumulate(accumulators, list(sample.changed))
            sample.changed.clear()
        elif len(self._aggregates.segments) != len(sample.segments):
            self._aggregates = replace(self._aggregates, memo={})
        table = {"group": np.arange(len(sample.segments)), "taken": progress["taken"].copy()}
        table["seen"] = np.where(self._from_file, np.inf, progress["seen"])
        table["seconds"] = sample.seconds_covered()
        windows = {BASELINE: FrozenTables(self._tables | {PROGRESS: Frozen(table)})}
        self._aggregates = replace(self._aggregates, segments=sample.segments, windows=windows, shared=self._from_file)
        return self._aggregates

    def save(self) -> None:
        """Call it inside a transaction."""
        sample = self.sample
        if not self._from_file:
            parts = None if sample.rows_are_saved else sample.rows.in_slices()
            write_baseline(self._ledger, self._name, sample.state, parts)
            sample.rows_are_saved = True

    @property
    def _is_overall(self) -> Mask:
        """By group."""
        found: Mask = np.arange(len(self.sample.segments)) == 0
        return found

    @property
    def _segment_room(self) -> int:
        """Twice the groups that the windows can have, so that as many segments can be silent."""
        return 2 * (1 + len(self._layout.slicings) * (self._layout.max_segments + RESERVED_SLOTS))

    def _load(self, holdout: Holdout) -> FirstRows:
        state = new_state(First(MAX_BASELINE, 0.0))
        state.from_file = True
        state.segment_room = self._segment_room
        sample = FirstRows(state, (), self._layout.clock)
        # With no window of its own, this only assigns the rows to their segments.
        windows = Windows(replace(self._layout, windows=()), lambda *_: (), lambda _: holdout.segments, sample.add)
        windows.add(holdout.pairs, 0.0)
        sample.close()
        return sample

    def _restore(self, first: First) -> FirstRows:
        """A new setting learns from the stored rows if all are there and healthy, or else from an old baseline."""
        ledger = self._ledger
        clock = self._layout.clock
        incidents = (ledger.get(IncidentSpans) or IncidentSpans()).spans
        stored = read_baseline(ledger, self._name)
        can_relearn = not incidents and ledger.progress.first_seq <= self._name.since + 1
        largest = None if stored or can_relearn else read_largest_baseline(ledger, self._name.of, self._name.since)
        if stored:
            sample = FirstRows(*stored, clock)
            sample.rows_are_saved = True
        elif largest:
            sample = FirstRows(*largest, clock)
            sample.resize(first, ledger.progress.last_seq)
        else:
            sample = FirstRows(new_state(first), (), clock)
        sample.incidents = incidents
        sample.state.segment_room = max(sample.state.segment_room, self._segment_room)
        return sample

    def _accumulate(self, accumulators: Sequence[Accumulator], changed: list[int]) -> Aggregates:
        """Renews the tables of these groups. Gives aggregates that have only the parts for error bars."""
        sample = self.sample
        is_ready = sample.progress["ready"]
        sizes = np.bincount(sample.rows.columns("group")["group"], minlength=len(is_ready)) * is_ready
        is_changed = np.isin(np.arange(max(len(sizes), max(changed) + 1)), changed)
        renewed = map(sample.rows.of, batches(sizes * is_changed[: len(sizes)]))
        new = [accumulate(accumulators, rows, [rows["group"]]) for rows in renewed]
        for name in dict.fromkeys(one.name for one in accumulators):
            old = self._tables[name].rows() if name in self._tables else {}
            self._tables[name] = Frozen(splice(old, is_changed, [one.pop(name, {}) for one in new])).spill()
        if not sizes.any():
            return Aggregates([], {})
        has_error_bars = is_ready & (self._layout.segment_errors | self._is_overall)
        return Aggregates([], {}, _parts(accumulators, Frozen(sample.rows.of(has_error_bars)).spill()))


def _parts(accumulators: Sequence[Accumulator], in_order: Frozen) -> dict[str, Parts]:
    """The ways to cut up a baseline with these rows."""

    def grouped() -> list[tuple[Rows, Ints]]:
        rows = in_order.rows()
        return [(rows, rows["group"])]

    def by_hour(accumulator: Accumulator) -> Rows:
        rows = in_order.rows()
        return in_parts(accumulator, rows, rows["group"], hour_of_day(rows["time"]))

    return {
        f"{BASELINE}/blocks": in_blocks(accumulators, [grouped]),
        f"{BASELINE}/hours": OnDemand(accumulators, by_hour),
    }

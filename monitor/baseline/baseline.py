"""A stored baseline, and its accumulators."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.baseline.file import Holdout
from monitor.baseline.sample import Sample
from monitor.columns import Floats, Ints, Rows, concat, length, take
from monitor.config.alerts import MAX_BASELINE, BaselineSpec, First
from monitor.config.values import HOUR
from monitor.store.database import Database
from monitor.windows.accumulators import Accumulator, Table, Tables, accumulate
from monitor.windows.aggregates import Aggregates
from monitor.windows.layout import Layout
from monitor.windows.parts import OnDemand, in_blocks, in_parts
from monitor.windows.windows import Windows

BASELINE = "baseline"  # the label of its one window
_PROGRESS = "progress"


def hour_of_day(times: Floats) -> Ints:
    return (times // HOUR % 24).astype(np.int64)


def progress_of(baseline: Aggregates) -> Table:
    """A row per stream and group: rows `seen` since the baseline began, those `taken`, and their span in `seconds`."""
    return Table(baseline.windows[BASELINE].get(_PROGRESS, {}), len(baseline.segments))


class Baseline:
    """It is stored under `name`, and begins anew if its `origin` changes."""

    def __init__(self, store: Database, name: str, origin: str, spec: BaselineSpec, layout: Layout) -> None:
        self._store, self._name, self._origin, self._layout = store, name, origin, layout
        self._from_file = spec.file is not None
        groups = 1 + len(layout.slicings) * (layout.max_segments + 3)
        self.sample = Sample(spec.first, layout.clock, 2 * groups)
        stored_origin, state = store.get(name, (None, None))
        if stored_origin == origin:
            self.sample.restore(state, store.get(f"{name} rows"))
        self._accumulators: Sequence[Accumulator] = ()
        self._aggregates = Aggregates([], {})

    @property
    def is_ready(self) -> bool:
        return bool(self.sample.progress["done"][0])

    def overall(self) -> Rows:
        rows = self.sample.rows()
        return take(rows, rows["group"] == 0)

    def load(self, holdout: Holdout) -> None:
        """Takes a file's rows instead of the stream's."""
        layout = replace(self._layout, windows=())
        self.sample = Sample(First(MAX_BASELINE, 0.0), layout.clock, self.sample.most_segments)
        Windows(layout, lambda *_: (), lambda _: holdout.segments, self.sample.add).add(holdout.pairs, 0.0)
        self.sample.close()
        self._accumulators = ()

    def read(self, accumulators: Sequence[Accumulator]) -> Aggregates:
        """What has been worked out from it stays in its `memo` for as long as its rows are the same."""
        sample, progress = self.sample, self.sample.progress
        if accumulators is not self._accumulators:
            self._accumulators, self._aggregates = accumulators, Aggregates([], {BASELINE: {}})
            sample.changed.update(np.flatnonzero(progress["done"]).tolist())
        if sample.changed:
            self._aggregates = self._accumulate(accumulators, list(sample.changed))
            sample.changed.clear()
        elif len(self._aggregates.segments) != len(sample.segments):
            self._aggregates = replace(self._aggregates, memo={})
        table = {"group": np.arange(len(sample.segments)), "taken": progress["taken"].copy()}
        table["seen"] = np.where(self._from_file, np.inf, progress["seen"])
        table["seconds"] = np.abs(progress["end"] - progress["start"])
        windows = {BASELINE: self._aggregates.windows[BASELINE] | {_PROGRESS: table}}
        self._aggregates = replace(self._aggregates, segments=sample.segments, windows=windows, shared=self._from_file)
        return self._aggregates

    def save(self) -> None:
        self._store.put(self._name, (self._origin, self.sample.state()))
        if not self.sample.is_saved:
            self._store.put(f"{self._name} rows", self.sample.rows())
            self.sample.is_saved = True

    def _accumulate(self, accumulators: Sequence[Accumulator], changed: list[int]) -> Aggregates:
        if not length(rows := self.sample.rows()):
            return Aggregates([], {BASELINE: {}})
        rows = take(rows, self.sample.progress["done"][rows["group"]])
        renewed = take(rows, np.isin(rows["group"], changed))
        new, old = accumulate(accumulators, renewed, [renewed["group"]]), self._aggregates.windows[BASELINE]
        tables: Tables = {}
        for name in (one.name for one in accumulators):
            kept = take(old[name], ~np.isin(old[name]["group"], changed)) if old.get(name) else {}
            tables[name] = concat([kept, new.get(name, {})])
        if not self._layout.segment_errors:
            rows = take(rows, rows["group"] == 0)
        blocks = in_blocks(accumulators, [(rows, rows["group"])])
        hours = OnDemand(accumulators, lambda one: in_parts(one, rows, rows["group"], hour_of_day(rows["time"])))
        return Aggregates([], {BASELINE: tables}, {f"{BASELINE}/blocks": blocks, f"{BASELINE}/hours": hours})

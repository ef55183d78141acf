"""The windows over predictions, which can warn before any outcome has arrived."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xxhash import xxh3_64_hexdigest

from monitor.baseline.baseline import BASELINE, PROGRESS, Baseline
from monitor.baseline.bins import PREDICTIONS, histogram, watched
from monitor.baseline.calibration import Curve
from monitor.baseline.estimates import Estimator
from monitor.columns import Ints, Rows, length, take
from monitor.decode.times import MAX_AHEAD
from monitor.join.predictions import predictions_in
from monitor.pipeline.features import is_listed, update_listings
from monitor.pipeline.plan import Plan
from monitor.store.cache import Cache
from monitor.store.database import dumps
from monitor.store.ledger import Ledger
from monitor.store.records import Features, Listing, Snapshot
from monitor.store.snapshots import read_panes, read_rows
from monitor.windows.accumulators import Accumulator
from monitor.windows.accumulators.filtered import Filtered
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates, merge_aggregates
from monitor.windows.panes import Spans
from monitor.windows.segments import Segment
from monitor.windows.windows import Windows

KEY = "predictions"  # of their snapshot and their baselines

LATE = 300.0  # unless a prediction took longer to arrive, a search for those of some time can stop this much after it


class Predictions:
    """Predictions have their own baseline, since outcomes may be weeks away, and only some predictions get one.

    A feature that was listed later has a further baseline, learned from then on. Events up to the `seq` `reset` were
    another model's, and those up to `accepted_through` were decoded under an earlier config.
    """

    def __init__(self, ledger: Ledger, plan: Plan, reset: int, accepted_through: int) -> None:
        self._ledger = ledger
        self._plan = plan
        features = ledger.get(Features) or Features()
        self._since = max(reset, features.since)
        self._listings = update_listings(features.listings, plan.config.features, accepted_through, self._has_baseline)
        if self._listings != features.listings:
            with ledger.transaction():
                ledger.put(Features(self._listings, features.since))
        starts = {self._since, *(self._start_of(self._listings[feature]) for feature in plan.config.features)}
        self.baselines = {since: self._open_baseline(since) for since in sorted(starts)}
        self._last_late = 0

    def restore(self, cache: Cache, curves: list[Curve], now: float) -> None:
        """Takes up the saved windows, and adds the events that came after them."""
        self._fit(curves)
        snapshot = self._ledger.get(Snapshot, KEY)
        if snapshot is None:
            self.windows.catch_up(self._stored(0), now)
            self.refit(curves)
            return
        self._last_late = snapshot.last_late
        state = snapshot.windows
        rows = map(self._estimator.prepare, read_rows(self._ledger, KEY))
        same_rows = (snapshot.since, snapshot.baseline) == (self._since, self._plan.baseline_setting)
        if same_rows and state.shape == self.windows.layout.shape:
            self.windows.restore(state, rows, read_panes(cache, KEY, snapshot, self.version))
            self.windows.catch_up(self._stored(snapshot.through), now)
        else:
            older = (take(some, some["seq"] > self._since) for some in rows)
            self.windows.refill(older, state.names, self._stored(0), now)
        self.refit(curves)

    def add(self, predictions: Rows, now: float) -> None:
        self.windows.add(self._prepared(predictions), now)

    def refit(self, curves: list[Curve]) -> None:
        """Once a baseline has given new bins or calibrators, the panes are built again with them."""
        if curves is not self._curves or self._generations != [one.generation for one in self.baselines.values()]:
            state = self.windows.state()
            rows = self.windows.rows()
            self._fit(curves)
            self.windows.restore(state, map(self._estimator.prepare, rows), ())

    def read(self, now: float) -> Aggregates:
        main, *later = (baseline.read(self._histograms[since]) for since, baseline in self.baselines.items())
        if later:
            main = merge_aggregates((), [main, *map(_without_progress, later)])
        return replace(self.windows.read(now), baseline=main)

    def snapshot(self, through: int) -> Snapshot:
        setting = self._plan.baseline_setting
        return Snapshot(self.windows.state(), through, setting, since=self._since, last_late=self._last_late)

    def _start_of(self, listing: Listing) -> int:
        """The `seq` after which a feature's baseline is learned."""
        return self._since if self._plan.holdout else max(self._since, listing.since)

    def _open_baseline(self, since: int) -> Baseline:
        return self._plan.open_baseline(self._ledger, KEY, since, self._plan.prediction_layout)

    def _has_baseline(self, listing: Listing) -> bool:
        if self._plan.holdout:
            return True
        baseline = self._open_baseline(self._start_of(listing))
        return baseline.is_ready and bool(is_listed(listing, baseline.overall()["event"]).mean() > 0.5)

    def _fit(self, curves: list[Curve]) -> None:
        """Makes empty windows, whose accumulators have the baselines' bins and these calibrators."""
        plan = self._plan
        self._curves = curves
        self._generations = [baseline.generation for baseline in self.baselines.values()]
        self._estimator = Estimator(plan.config, plan.estimated, curves)
        rows = {since: baseline.overall() for since, baseline in self.baselines.items()}
        self._histograms: dict[int, list[Accumulator]] = {since: [] for since in self.baselines}
        totals = [SAMPLES, *(one for configured in plan.of_predictions for one in configured.accumulators)]
        self._histograms[self._since] += totals
        accumulators: list[Accumulator] = [*totals, *self._estimator.accumulators]
        for feature in watched(plan.config):
            since = self._since if feature == PREDICTIONS else self._start_of(self._listings[feature])
            bins = self._histogram(feature, rows[since])
            self._histograms[since].append(bins)
            if rows[since] or feature != PREDICTIONS:  # without a baseline, bins tell only what is missing
                accumulators.append(bins)

        fitted_to = [self._listings, curves, [some.get("event") for some in rows.values()], plan.baseline_setting]
        self.version = xxh3_64_hexdigest(dumps([[one.name for one in accumulators], fitted_to]))
        layout = replace(plan.prediction_layout, accumulators=tuple(accumulators))
        self.windows = Windows(layout, self._between, self._ledger.segment_names, self._learn)

    def _histogram(self, feature: str, baseline: Rows) -> Accumulator:
        config = self._plan.config
        listing = self._listings.get(feature, Listing(0))
        if listing.since <= self._since and not listing.gaps:
            return histogram(config, feature, baseline)
        # A file's rows have no `seq`, and all its features. A learned baseline's rows have it as their `event`.
        name = "seq" if self._plan.holdout else "event"
        return Filtered(histogram(config, feature, baseline), name, lambda seqs: is_listed(listing, seqs))

    def _learn(self, rows: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        for baseline in self.baselines.values():
            baseline.add(rows, groupings, named)

    def _stored(self, after: int) -> Iterator[Rows]:
        chunks = self._ledger.events.after(max(after, self._since))
        return filter(length, map(self._prepared, map(predictions_in, chunks)))

    def _between(self, clock: str, spans: Spans) -> Iterable[Rows]:
        start = spans[0][0]
        end = spans[-1][1]
        for rows in self._stored(self._ledger.events.seq_before(start - MAX_AHEAD)):
            yield rows
            if rows["arrival"][-1] > end + LATE and rows["seq"][-1] >= self._last_late:
                return

    def _prepared(self, rows: Rows) -> Rows:
        if not rows:
            return {}
        late = rows["seq"][rows["prediction_time"] < rows["arrival"] - LATE]
        self._last_late = int(late.max(initial=self._last_late))
        return self._estimator.prepare(rows)


def _without_progress(baseline: Aggregates) -> Aggregates:
    tables = {name: table for name, table in baseline.windows[BASELINE].items() if name != PROGRESS}
    return replace(baseline, windows={BASELINE: tables})

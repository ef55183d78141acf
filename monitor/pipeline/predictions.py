"""The windows over predictions, which can warn before any outcome has arrived."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from xxhash import xxh3_64_hexdigest

from monitor.baseline.baseline import Baseline
from monitor.baseline.bins import histogram, watched
from monitor.baseline.calibration import Curve
from monitor.baseline.estimates import Estimator
from monitor.columns import Rows, filled, length, select, take
from monitor.decode.batch import PREDICTION
from monitor.decode.times import MAX_AHEAD
from monitor.pipeline.plan import Plan
from monitor.roles import Role
from monitor.store.database import dumps
from monitor.store.ledger import Ledger
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.windows import Windows

LATE = 300.0  # unless a prediction took longer to arrive, a search for those of some time can stop this much after it


class Predictions:
    """They have a baseline of their own, since outcomes may be weeks away, and only some predictions get one.

    Events up to `since` were another model's. `origin` says where the baseline comes from.
    """

    def __init__(self, ledger: Ledger, plan: Plan, origin: str, since: int, curves: list[Curve], now: float) -> None:
        self._ledger, self._plan, self._since = ledger, plan, max(since, _features_since(ledger, plan))
        self._origin = origin = f"{origin} and {self._since}"
        self._baseline = Baseline(ledger, "prediction baseline", origin, plan.config.baseline, plan.prediction_layout)
        if plan.holdout and not self._baseline.is_ready:
            self._baseline.load(plan.holdout)
        self._through, self._last_late, *snapshot = ledger.get("predictions", [0, 0])
        self._build(curves, iter(snapshot), now)
        self.refit(curves, now)

    def add(self, events: Rows, now: float) -> None:
        if length(events):
            self._windows.add(self._rows(events), now)
            self._through = int(events["seq"][-1])

    def refit(self, curves: list[Curve], now: float) -> None:
        """Once a baseline has given bins or a calibration, the windows are filled again with them."""
        if self._fitted != (self._baseline.is_ready, bool(curves)):
            self._build(curves, self._windows.snapshot(), now)

    def expire(self, now: float) -> None:
        self._windows.expire(now)

    def read(self, now: float) -> Aggregates:
        return replace(self._windows.read(now), baseline=self._baseline.read(self._histograms))

    def save(self) -> None:
        self._baseline.save()
        self._ledger.put("predictions", [self._through, self._last_late, *self._windows.snapshot()])

    def _build(self, curves: list[Curve], snapshot: Iterator[Any], now: float) -> None:
        plan, ledger, is_ready = self._plan, self._ledger, self._baseline.is_ready
        self._fitted, usual = (is_ready, bool(curves)), self._baseline.overall() if is_ready else {}
        self._histograms = (SAMPLES, *(histogram(plan.config, one, usual) for one in watched(plan.config)))
        self._estimator = Estimator(plan.config, plan.estimated, curves)
        # Without a baseline, bins tell only which features are missing.
        accumulators = (
            *self._histograms[: None if is_ready or plan.config.features else 1],
            *self._estimator.accumulators,
        )
        origin = repr((self._origin, is_ready, xxh3_64_hexdigest(dumps(curves))))
        layout = replace(plan.prediction_layout, accumulators=accumulators, baseline_fingerprint=origin)
        watcher = None if plan.holdout else self._baseline.sample.add
        self._windows = Windows(layout, self._between, lambda event: ledger.texts_of(event)[1], watcher)

        start, older = self._through, self._windows.restore(snapshot)
        if older is not None:
            start = min(start, self._ledger.events.seq_before(now - layout.lifetime)) if is_ready else 0
            older = self._estimator.prepare(older and take(older, older["seq"] > self._since))
        self._windows.catch_up(self._stored(start, advance=True), now, older)

    def _stored(self, after: int, advance: bool = False) -> Iterator[Rows]:
        for events in filter(length, self._ledger.events.after(max(after, self._since))):
            self._through = int(events["seq"][-1]) if advance else self._through
            if length(rows := self._rows(events)):
                yield rows

    def _between(self, clock: str, start: float, end: float) -> Iterable[Rows]:
        for rows in self._stored(self._ledger.events.seq_before(start - MAX_AHEAD)):
            yield rows
            if rows["arrival"][-1] > end + LATE and rows["seq"][-1] >= self._last_late:
                return

    def _rows(self, events: Rows) -> Rows:
        if not (made := events["kind"] & PREDICTION != 0).any():
            return {}
        rows = take(select(events, Role.PREDICTION | Role.SEGMENT, "seq", "arrival", "prediction_time"), made)
        rows |= {"event": rows["seq"], "prediction_time": filled(rows, "prediction_time", rows["arrival"])}
        if len(late := rows["seq"][rows["prediction_time"] < rows["arrival"] - LATE]):
            self._last_late = max(self._last_late, int(late[-1]))
        return self._estimator.prepare(rows)


def _features_since(ledger: Ledger, plan: Plan) -> int:
    """Events from before a feature was listed were stored without it, and would make it look missing."""
    features, since = ledger.get("features", [[], 0])
    if set(plan.config.features) - set(features):
        since = ledger.get("progress", {}).get("last_seq", 0)
    if set(plan.config.features) != set(features):
        with ledger.transaction():
            ledger.put("features", [plan.config.features, since])
    return int(since)

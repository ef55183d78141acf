"""Reads the rows for an explanation: a bounded sample of a span of time, and of the healthy weeks before it."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from monitor.alerts.incidents import Incident
from monitor.causes.evidence import FEWEST_BEFORE, CauseEvidence, Side, Sides
from monitor.columns import Column, Floats, Mask, Rows, concat, evenly_spread, length, select, size_in_bytes, take
from monitor.config.values import DAY
from monitor.config.windows import CountWindow, TimeWindow, Window
from monitor.decode.batch import is_censored
from monitor.decode.times import MAX_AHEAD
from monitor.detect.breaches import COHORTS_WORSE
from monitor.join.early import early_pairs
from monitor.join.predictions import predictions_in
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import OpenStores
from monitor.pipeline.opened import Opened
from monitor.pipeline.plan import Plan
from monitor.pipeline.stream import Stream
from monitor.roles import Role
from monitor.store.blocks import BLOCKS_A_SLICE, Blocks
from monitor.store.pairs import corrected_outcomes

HEALTHY_SECONDS = 35 * DAY

# Of each side. A task whose pairs are costly has fewer: 20 times its `sampled_pairs`.
MOST_PAIRS = 100_000
MOST_PREDICTIONS = 20_000
MOST_KEPT_BYTES = 24 << 20
MOST_READ_BYTES = 96 << 20
_BLOCK_COST = 10_000  # in bytes, however few rows it has
_LOOKED_UP = 5000  # ids between two pauses

# Runs a function in a job of the model, and gives its result.
OnPipeline = Callable[[Callable[[], Any]], Any]


@dataclass(frozen=True)
class Span:
    """The time to explain. With a `window`, it begins with the pairs that this window held at `since`."""

    since: float
    until: float = math.inf
    window: Window | None = None
    suspects: tuple[str, ...] = ()  # features to show whatever the causes are
    of_cohorts: bool = False  # whether it means the predictions made then, with the outcomes that they have so far


def span_of(incident: Incident, plan: Plan) -> Span:
    """An alert on a window has no estimate of its onset, so its evidence is that window."""
    first = min(incident.breaches, key=lambda breach: breach.opened_at)
    alerts = [alert for alert in plan.alerts if alert.name == first.alert and not alert.is_detected]
    window = alerts[0].windows[0] if alerts and alerts[0].windows else None
    suspects = tuple(dict.fromkeys(breach.feature for breach in incident.breaches if breach.feature))
    return Span(incident.onset, incident.closed_at or math.inf, window, suspects, first.alert == COHORTS_WORSE)


def default_span(model: Model, now: float) -> Span:
    """That of the open incident, or else the last day; after a longer silence, the last day that had pairs."""
    incident = model.report.open_incident
    if incident:
        return span_of(incident, model.plan)
    latest = model.latest_time(now)
    return Span((latest if 0 < latest < now - DAY else now) - DAY)


def read_evidence(model: Model, span: Span, now: float, call: OnPipeline) -> Generator[None, None, CauseEvidence]:
    """For the model's jobs, with pauses. The evidence is for any thread: it looks up its texts through `call`."""
    plan = model.plan
    streams = model.streams
    stores = OpenStores(model, now)
    reader = _EvidenceReader(plan, stores)
    since = yield from reader.start_of(span)
    incidents = [_unhealthy(span_of(incident, plan)) for incident in model.report.incidents]
    healthy = _Times(since - HEALTHY_SECONDS, np.nextafter(since, -np.inf), incidents)
    present = _Times(since, span.until, [])

    if span.of_cohorts and plan.decoder.default_outcome is not None:
        seconds = max(min(span.until, now) - since, DAY)
        pairs_before = yield from reader.cohorts(healthy, since, seconds, plan.decoder.default_outcome)
        pairs_now = yield from reader.cohorts(present, since, seconds, plan.decoder.default_outcome)
    else:
        pairs_before = yield from reader.pairs(healthy)
        pairs_before = reader.or_baseline(pairs_before, healthy, lambda opened: opened.views.baseline_pairs())
        pairs_now = yield from reader.pairs(present)
    predictions = Sides(Side({}), Side({}))
    if plan.config.features:
        before = yield from reader.predictions(healthy, pairs_before)
        before = reader.or_baseline(before, healthy, lambda opened: opened.views.baseline_predictions())
        predictions = Sides(before, (yield from reader.predictions(present, pairs_now)))

    def find_texts(row: Rows) -> dict[int, str]:
        texts: dict[int, str] = call(partial(_texts_of, model, streams[int(row["stream"][0])], row, now))
        return texts

    return CauseEvidence(since, Sides(pairs_before, pairs_now), predictions, find_texts)


def _texts_of(model: Model, stream: Stream, row: Rows, now: float) -> dict[int, str]:
    if row["stream"][0] < 0 or stream not in model.streams:  # a baseline's row, or a partition that has left
        return {}
    with stream.opened(now) as opened:
        return opened.ledger.segment_names(int(row["event"][0]))


def _unhealthy(span: Span) -> tuple[float, float]:
    window = span.window
    return span.since - (window.length + window.lag if isinstance(window, TimeWindow) else 0), span.until


@dataclass(frozen=True)
class _Times:
    first: float
    last: float
    gaps: list[tuple[float, float]]

    def hold(self, times: Floats) -> Mask:
        inside = (self.first <= times) & (times <= self.last)
        for start, end in self.gaps:
            if end >= self.first and start <= self.last:
                inside &= (times < start) | (times > end)
        return inside


class _EvidenceReader:
    """Each row gets its `time`, as the detector has it, and the position of its `stream`."""

    def __init__(self, plan: Plan, stores: OpenStores) -> None:
        self._plan = plan
        self._stores = stores
        self._most_pairs = min(MOST_PAIRS, 20 * plan.task.sampled_pairs)
        by_arrival = plan.config.window_by == "arrival"
        self._pair_clocks = ["arrival"] if by_arrival else ["prediction_time", "outcome_time"]

    def start_of(self, span: Span) -> Generator[None, None, float]:
        if not isinstance(span.window, CountWindow):
            return _unhealthy(span)[0]
        found = []
        for rows in self._stores.guarding(self._newest_times(span.since, min(span.window.size, MOST_PAIRS))):
            found.append(rows)
            yield
        times = np.sort(np.concatenate([[], *found]))[-span.window.size :]
        return float(times[0]) if len(times) else span.since

    def pairs(self, times: _Times) -> Generator[None, None, Side]:
        def wanted(block: Rows) -> Rows:
            kept = select(block, Role.PREDICTION | Role.SEGMENT | Role.OUTCOME | Role.TIME, "event")
            return kept | {"time": self._time_of_pairs(block)}

        def may_hold(blocks: Blocks) -> list[int]:
            at_most = {f"{clock}_from": times.last for clock in self._pair_clocks}
            found = (blocks.lasts({f"{clock}_to": times.first}, at_most) for clock in self._pair_clocks)
            return sorted(set().union(*found))

        tables = [opened.ledger.pairs.blocks for opened in self._stores.opened]
        return (yield from self._sample(tables, may_hold, wanted, times, self._most_pairs))

    def predictions(self, times: _Times, pairs: Side) -> Generator[None, None, Side]:
        """Pairs may outlast their events. They stand in where most of those have expired."""

        def wanted(block: Rows) -> Rows:
            rows = predictions_in(block)
            return rows and rows | {"time": rows[self._pair_clocks[0]]}

        stored = yield from self._sample_events(wanted, times, MOST_PREDICTIONS)
        if self._pair_clocks[0] in pairs.rows:
            paired = pairs.only(pairs.rows[self._pair_clocks[0]] >= times.first)
            if min(length(paired.rows), MOST_PREDICTIONS) > 2 * length(stored.rows):
                return _thinned(paired, MOST_PREDICTIONS)
        return stored

    def cohorts(self, times: _Times, since: float, seconds: float, default: Column) -> Generator[None, None, Side]:
        """Predictions as pairs, each with the outcome that it had at the end of its period, or else the default.

        Periods of these `seconds` are laid out from `since` both ways, so that all have the same mix of ages.
        """

        def wanted(block: Rows) -> Rows:
            rows = predictions_in(block)
            if not rows:
                return {}
            ids = take(select(block, Role(0), "id_high", "id_low"), block["seq"].searchsorted(rows["seq"]))
            return take(rows | ids | {"time": rows["prediction_time"]}, ~is_censored(rows))

        def look_up(rows: Rows) -> Iterator[bool]:
            for stream, opened in enumerate(self._stores.opened):
                ledger = opened.ledger
                own = np.flatnonzero(rows["stream"] == stream)
                for some in np.array_split(own, len(own) // _LOOKED_UP + 1):
                    some = some[rows["seq"][some] >= ledger.progress.first_seq]
                    through = ledger.progress.last_seq
                    early = early_pairs(ledger, opened.index, self._plan.decoder, take(rows, some), 0, through)
                    if length(early):
                        period_end = since + ((early["prediction_time"] - since) // seconds + 1) * seconds
                        early = take(early, early["outcome_time"] <= period_end)
                    if length(early):
                        rows["outcome"][some] = corrected_outcomes(take(rows, some), early)
                    yield True

        side = yield from self._sample_events(wanted, times, self._most_pairs)
        if length(side.rows):
            side.rows["outcome"] = default.repeat(length(side.rows))
            for _ in self._stores.guarding(look_up(side.rows)):
                yield
        return side

    def or_baseline(self, side: Side, times: _Times, rows_of: Callable[[Opened], Rows]) -> Side:
        """The baseline's rows, if few healthy ones are left and it has more."""
        if length(side.rows) >= 10 * FEWEST_BEFORE:
            return side
        from_file = bool(self._plan.holdout)
        rows = concat(map(rows_of, self._stores.opened[:1] if from_file else self._stores.opened))
        if length(rows) and not from_file:
            rows = take(rows, _Times(-math.inf, times.last, times.gaps).hold(rows["time"]))
        if length(rows) <= length(side.rows):
            return side
        rows = take(rows, np.argsort(rows["time"], kind="stable")) | {"stream": np.full(length(rows), -1, np.int16)}
        return _thinned(Side(rows), MOST_PREDICTIONS)

    def _time_of_pairs(self, pairs: Rows) -> Floats:
        times: Floats = np.max([pairs[clock] for clock in self._pair_clocks], axis=0)
        return times

    def _newest_times(self, arrived_by: float, count: int) -> Iterator[Floats]:
        for opened in self._stores.opened:
            blocks = opened.ledger.pairs.blocks
            lasts = blocks.lasts({}, {"arrival_from": arrived_by})
            left = count
            while lasts and left > 0:
                for pairs in blocks.read_many(_still_stored(blocks, lasts[-BLOCKS_A_SLICE:])):
                    times = self._time_of_pairs(pairs)[pairs["arrival"] <= arrived_by]
                    left -= len(times)
                    yield times
                del lasts[-BLOCKS_A_SLICE:]

    def _sample_events(self, wanted: Callable[[Rows], Rows], times: _Times, most: int) -> Generator[None, None, Side]:
        def may_hold(blocks: Blocks) -> list[int]:
            return blocks.lasts({"arrival_to": times.first - MAX_AHEAD}, {})

        tables = [opened.ledger.events.blocks for opened in self._stores.opened]
        return (yield from self._sample(tables, may_hold, wanted, times, most))

    def _sample(
        self,
        tables: list[Blocks],
        may_hold: Callable[[Blocks], list[int]],
        wanted: Callable[[Rows], Rows],
        times: _Times,
        most_rows: int,
    ) -> Generator[None, None, Side]:
        """Reads blocks in an order that spreads any number of them evenly, until it has enough."""
        parts: list[Rows] = []

        def read() -> Iterator[float]:
            """Gives the share of the blocks that it has read."""
            places = [(stream, last) for stream, blocks in enumerate(tables) for last in may_hold(blocks)]
            order = np.argsort(evenly_spread(np.arange(len(places)))).tolist()
            rows_left = most_rows
            kept_left = MOST_KEPT_BYTES
            read_left = MOST_READ_BYTES
            for done, (stream, last) in enumerate(map(places.__getitem__, order), 1):
                block = tables[stream].read(last) if _still_stored(tables[stream], [last]) else {}
                rows = block and wanted(block)
                if length(rows):
                    rows = take(rows, times.hold(rows["time"]))
                    parts.append(rows | {"stream": np.full(length(rows), stream, np.int16)})
                rows_left -= length(rows)
                kept_left -= size_in_bytes(rows)
                read_left -= size_in_bytes(block) + _BLOCK_COST
                is_last = min(rows_left, kept_left, read_left) <= 0 or done == len(places)
                if is_last or done % BLOCKS_A_SLICE == 0:
                    yield done / len(places)
                if is_last:
                    return

        shares = [1.0]
        for share in self._stores.guarding(read()):
            shares.append(share)
            yield
        rows = concat(filter(length, parts))
        return Side(rows and take(rows, np.lexsort((rows["event"], rows["time"]))), 1 / shares[-1])


def _still_stored(blocks: Blocks, lasts: list[int]) -> list[int]:
    """The oldest blocks may expire during a pause."""
    first = blocks.notes.lowest("last")
    return [last for last in lasts if last >= first]


def _thinned(side: Side, most: int) -> Side:
    size = length(side.rows)
    if size <= most:
        return side
    chosen = np.sort(np.random.default_rng(0).choice(size, most, replace=False))
    return Side(take(side.rows, chosen), side.scale * size / most)

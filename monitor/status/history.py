"""Each metric over time, in a bounded number of points."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from monitor.alerts.verdict import BreachKey
from monitor.columns import Floats
from monitor.config.values import DAY, MINUTE
from monitor.errors import StoreError
from monitor.health.observation import FAILURES_OF
from monitor.metrics.registry import Breakdown
from monitor.pipeline.model import Model
from monitor.pipeline.report import Report
from monitor.series import GAUGES
from monitor.store.records import ChartHistory, ChartSeries, EndedBreach, SegmentBreach

log = logging.getLogger(__name__)

MOST_POINTS = 360
MOST_ENDED = 200
LINES = ("value", "lower", "upper", "baseline", "estimated")
PSI = "prediction_psi"

# With nobody asking for reports, one is made this often: while events flow, and while none do.
BUSY_SECONDS = 15.0
IDLE_SECONDS = 5 * MINUTE
SAVE_SECONDS = 10 * MINUTE

Key = tuple[str, str]  # a metric's key and a window's label


class Point(NamedTuple):
    at: float
    rows: dict[Key, int]  # shared by all the points of one config
    values: Floats  # a row per key, a column per line
    counts: dict[str, int]  # empty in a point from before a restart


class Ended(NamedTuple):
    """A breach that is over."""

    alert: str
    start: float
    end: float


def overall(report: Report) -> dict[Key, list[float]]:
    """The `LINES` of each metric in each window, over all segments; and those of the predictions alone."""
    of_predictions = {
        (one.configured.key, one.window): [one.value, np.nan, np.nan, one.baseline, np.nan]
        for one in report.of_predictions
    }
    return (
        of_predictions
        | {
            (one.configured.key, one.window): [
                one.value[0],
                *report.interval(one),
                report.baseline(one)[0],
                report.estimate(one),
            ]
            for one in report.measured
            if not isinstance(one.value, Breakdown)
        }
        | {(PSI, one.window): [one.psi, np.nan, np.nan, np.nan, np.nan] for one in report.drift if not one.feature}
    )


class History:
    """Points lie ever further apart until they cover a day. Any thread may read."""

    def __init__(self) -> None:
        self._step = 1.0
        self._points: list[Point] = []
        self._counts: dict[str, int] = {}
        self.breached_since: dict[str, float] = {}  # by alert, in any of its segments
        self.segments_since: dict[BreachKey, float] = {}
        self.ended: list[Ended] = []

    def is_due(self, now: float, at_most_every: float = 0.0) -> bool:
        last = self._points[-1] if self._points else None
        return not last or not last.counts or abs(now - last.at) >= max(self._step, at_most_every)

    def record(self, report: Report, rejected: int = 0) -> None:
        """Call it at any rate. `rejected` counts the rows rejected so far."""
        before = self.breached_since
        breached = {one.alert.name for one in report.verdicts if one.breached}
        self.breached_since = {name: before.get(name, report.at) for name in breached}
        in_segments = (one.key for one in report.verdicts if one.breached and one.segment.field)
        self.segments_since = {key: self.segments_since.get(key, report.at) for key in in_segments}
        ended = [*self.ended, *(Ended(name, before[name], report.at) for name in sorted(before.keys() - breached))]
        self.ended = [one for one in ended[-MOST_ENDED:] if one.end >= report.at - DAY]
        custom = report.plan.config.custom_metrics
        failures = {FAILURES_OF + name: spec.failures.total() for name, spec in custom.items()}
        self._counts = dict(report.counts) | failures | {"rejected": rejected}
        if self.is_due(report.at):
            # Points from the future are left behind by a clock that was set back.
            points = [point for point in self._points if report.at - DAY <= point.at < report.at]
            if len(points) >= MOST_POINTS - 1:
                self._step = (report.at - points[0].at) / (MOST_POINTS * 2 / 3)
                points = list({(point.at - points[0].at) // self._step: point for point in points[::-1]}.values())[::-1]
            self._points = [*points, self._point(report)]

    def read(self, report: Report) -> tuple[list[float], dict[Key, Floats]]:
        """The times up to this report, and for each of its metrics and windows a row per line."""
        latest = self._point(report)
        points = [*(point for point in self._points if point.at < report.at), latest]
        return [point.at for point in points], dict(zip(latest.rows, _table(points, latest.rows), strict=True))

    def growth(self, seconds: float) -> Counter[str]:
        """How much each count has grown in about that long, or since the start. Only a gauge may have fallen."""
        points = [point for point in self._points if point.counts]
        if not points:
            return Counter()
        then = next((point for point in reversed(points) if point.at <= points[-1].at - seconds), points[0])
        changes = {name: count - then.counts.get(name, 0) for name, count in self._counts.items()}
        return Counter({name: change for name, change in changes.items() if change > 0 or name in GAUGES})

    def state(self) -> ChartHistory:
        keys = self._points[-1].rows if self._points else {}
        return ChartHistory(
            step=self._step,
            breached_since=self.breached_since,
            ended=[EndedBreach(*one) for one in self.ended],
            series=[ChartSeries(*key) for key in keys],
            times=[point.at for point in self._points],
            values=_table(self._points, keys),
            segment_breaches=[SegmentBreach(*key, start) for key, start in self.segments_since.items()],
        )

    def restore(self, state: ChartHistory) -> None:
        self._step = state.step
        self.breached_since = state.breached_since
        self.segments_since = {(one.alert, one.field, one.segment): one.start for one in state.segment_breaches}
        self.ended = [Ended(one.alert, one.start, one.end) for one in state.ended]
        rows = {(series.metric, series.window): row for row, series in enumerate(state.series)}
        times = state.times
        table = state.values
        self._points = [Point(at, rows, table[:, :, position], {}) for position, at in enumerate(times)]
        # An empty point, so that the downtime shows as a gap.
        self._points += [Point(at + 0.001, rows, np.full(table.shape[:2], np.nan), {}) for at in times[-1:]]

    def _point(self, report: Report) -> Point:
        if overall not in report.memo:
            report.memo[overall] = overall(report)
        lines = report.memo[overall]
        rows = {key: row for row, key in enumerate(lines)}
        rows = next((point.rows for point in self._points[-1:] if point.rows == rows), rows)
        return Point(report.at, rows, np.reshape(list(lines.values()), (-1, len(LINES))), self._counts)


def _table(points: list[Point], rows: dict[Key, int]) -> Floats:
    """By key, line and point. A point from another config has only some of the keys."""
    table = np.full((len(rows), len(LINES), len(points)), np.nan)
    for position, point in enumerate(points):
        if point.rows is rows:
            table[:, :, position] = point.values
        else:
            for key in point.rows.keys() & rows.keys():
                table[rows[key], :, position] = point.values[point.rows[key]]
    return table


class Histories:
    """One for each model of a daemon, kept in its store. Only `is_due` may be called outside the model's jobs."""

    def __init__(self) -> None:
        self.by_model: dict[str, History] = {}
        self._saved_at: dict[str, float] = {}

    def is_due(self, model: Model, now: float) -> bool:
        history = self.by_model.get(model.plan.name)
        pause = BUSY_SECONDS if model.unreported else IDLE_SECONDS
        return not history or (history.is_due(now, pause) and not model.work_failure)

    def record(self, model: Model) -> None:
        name = model.plan.name
        if name not in self.by_model:
            self.by_model[name] = self._load(model)
        with _isolated(model):
            self.by_model[name].record(model.report, model.rejections.by_reason.total())
        if abs(model.report.at - self._saved_at[name]) >= SAVE_SECONDS:
            self._save(model)

    def close(self, model: Model) -> None:
        if model.plan.name in self.by_model:
            self._save(model)
            del self.by_model[model.plan.name]

    def _save(self, model: Model) -> None:
        self._saved_at[model.plan.name] = model.report.at
        if model.stores:
            with _isolated(model), model.stream.opened(model.report.at) as opened, opened.cache.writing() as file:
                file.put(self.by_model[model.plan.name].state())

    def _load(self, model: Model) -> History:
        history = History()
        self._saved_at[model.plan.name] = model.report.at
        if not model.damage:
            with _isolated(model), model.stream.opened(model.report.at) as opened:
                state = opened.cache.get(ChartHistory)
                if state:
                    history.restore(state)
        return history


@contextmanager
def _isolated(model: Model) -> Iterator[None]:
    """A chart is not worth stopping the worker for."""
    try:
        yield
    except Exception as error:
        log.error("model %s: its history: %s", model.plan.name, error, exc_info=not isinstance(error, StoreError))

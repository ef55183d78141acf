"""Each metric over time, in a bounded number of points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats
from monitor.config.values import DAY, MINUTE
from monitor.metrics.registry import Breakdown
from monitor.pipeline.model import Model
from monitor.pipeline.report import Report

MOST_POINTS = 360
LINES = ("value", "lower", "upper", "baseline", "estimated")

# With nobody asking for reports, one is made this often: while events flow, and while none do.
BUSY_SECONDS, IDLE_SECONDS = 15.0, 5 * MINUTE

Key = tuple[str, str]  # a metric's key and a window's label


class Point(NamedTuple):
    at: float
    rows: dict[Key, int]  # shared by all the points of one config
    values: Floats  # a row per key, a column per line


def overall(report: Report) -> dict[Key, list[float]]:
    """The `LINES` of each metric in each window, over all segments."""
    return {
        (one.choice.key, one.window): [one.value[0], np.nan, np.nan, np.nan, np.nan]
        for one in report.measured
        if not isinstance(one.value, Breakdown)
    }


class History:
    """Points lie ever further apart until they cover `span`, or without one the whole run. Any thread may read."""

    def __init__(self, span: float | None = DAY) -> None:
        self._span = span or np.inf
        self._step = 1.0
        self._points: list[Point] = []
        self._latest: Point | None = None

    def is_due(self, now: float, at_most_every: float = 0.0) -> bool:
        return not self._points or abs(now - self._points[-1].at) >= max(self._step, at_most_every)

    def record(self, report: Report) -> None:
        lines = overall(report)
        rows = {key: row for row, key in enumerate(lines)}
        rows = self._latest.rows if self._latest and self._latest.rows == rows else rows
        self._latest = Point(report.at, rows, np.array(list(lines.values())))
        if self.is_due(report.at):
            # Points from the future are left behind by a clock that was set back.
            points = [point for point in self._points if report.at - self._span <= point.at < report.at]
            if len(points) >= MOST_POINTS - 1:
                self._step = (report.at - points[0].at) / (MOST_POINTS * 2 / 3)
                points = list({(point.at - points[0].at) // self._step: point for point in points}.values())
            self._points = [*points, self._latest]

    def read(self) -> tuple[list[float], dict[Key, Floats]]:
        """The times, and for each metric and window of the latest report a row per line."""
        points, latest = self._points, self._latest
        if not latest:
            return [], {}
        points = [*(point for point in points if point.at < latest.at), latest]
        table = np.full((len(latest.rows), len(LINES), len(points)), np.nan)
        for position, point in enumerate(points):
            if point.rows is latest.rows:
                table[:, :, position] = point.values.reshape(-1, len(LINES))
            else:
                for key in point.rows.keys() & latest.rows.keys():
                    table[latest.rows[key], :, position] = point.values[point.rows[key]]
        return [point.at for point in points], dict(zip(latest.rows, table, strict=True))


class Histories:
    """One for each model of a daemon."""

    def __init__(self) -> None:
        self.by_model: dict[str, History] = {}

    def is_due(self, models: Mapping[str, Model], now: float) -> bool:
        return models.keys() != self.by_model.keys() or any(
            self.by_model[name].is_due(now, BUSY_SECONDS if model.unreported else IDLE_SECONDS)
            and not model.work_failure
            for name, model in models.items()
        )

    def record(self, models: Mapping[str, Model]) -> None:
        self.by_model = {name: self.by_model.get(name) or History() for name in models}
        for name, model in models.items():
            self.by_model[name].record(model.report)

"""Metrics over the events' own time, at the finest step that is kept and can be drawn."""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from monitor.alerts.incidents import Incident
from monitor.config.values import DAY, HOUR, MINUTE, parse_duration
from monitor.errors import UserError
from monitor.history.archive import KEPT_HOURS_SECONDS
from monitor.history.calendar import By
from monitor.pipeline.model import Model
from monitor.pipeline.periods import Period, PeriodQuery, read_periods
from monitor.pipeline.steps import Reach, read_steps
from monitor.status.numbers import duration, short
from monitor.windows.segments import ALL, Segment

LIVE = "live"  # the range that shows the windows' values as the daemon saw them
RANGES = (LIVE, "24h", "7d", "30d", "90d", "400d")

STEPS = (1, 2, 5, 10, 15, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE)
MOST_STEPS = 72
LONGEST_SPANS: dict[By, float] = {"hour": 10 * DAY, "day": 1000 * DAY, "week": math.inf}

_LABELS = {"hour": "%Y-%m-%d %H:%M %Z", "day": "%a %Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m"}


@dataclass(frozen=True)
class Trend:
    periods: list[Period]
    step: str  # in words
    zone: tzinfo | None  # of its periods, if they are days or weeks
    shaded: list[tuple[float, float | None]]

    def chart(self, metric: dict[str, Any]) -> dict[str, Any]:
        """What `overTime` in charts.js draws. A period's point is at its middle, and a gap breaks the line."""
        points: list[tuple[float, float, tuple[float | str, int]]] = []
        end = math.inf
        for period in self.periods:
            if period.start > end:
                points.append(((end + period.start) / 2, math.nan, (self._start(end), 0)))
            value = period.metrics.get(metric["metric"], math.nan)
            points.append(((period.start + period.end) / 2, value, (self._start(period.start), period.samples)))
            end = period.end
        values = np.array([value for _, value, _ in points])
        if not np.isfinite(values).any():
            return {"lines": {}}
        lines = {"value": short(values)}
        if metric.get("baseline") is not None:
            lines["baseline"] = [metric["baseline"]] * len(points)
        return {
            "times": [time for time, _, _ in points],
            "lines": lines,
            "periods": [about for _, _, about in points],
            "span": [self.periods[0].start, end],
            "zone": self.zone and str(self.zone),
            "shaded": self.shaded,
        }

    def _start(self, moment: float) -> float | str:
        return period_label(moment, self.step, self.zone) if self.zone else moment


def period_label(start: float, by: str, zone: tzinfo) -> str:
    return datetime.fromtimestamp(start, zone).strftime(_LABELS[by])


def spans_of(incidents: Iterable[Incident]) -> list[tuple[float, float | None]]:
    return [(incident.onset, incident.closed_at) for incident in incidents]


def range_length(name: str) -> float:
    try:
        return parse_duration(name)
    except ValueError:
        raise UserError(f"range: {name[:100]!r} is neither {LIVE} nor a duration such as 30d") from None


def default_range(reach: Reach, live_seconds: float, incident: Incident | None) -> str:
    """`live`, unless it would show only a sliver of the history, as after a backfill, and not the open incident."""
    span = reach.last - reach.first
    holds_incident = incident is not None and reach.last - live_seconds < incident.onset
    if span < 3 * HOUR or holds_incident or live_seconds >= min(span / 10, DAY / 2):
        return LIVE
    return next((name for name in RANGES[1:] if span <= 1.05 * range_length(name)), RANGES[-1])


def finest_step(reach: Reach, since: float) -> float:
    """The shortest period that is known from then on."""
    if since >= reach.whole_from:
        return STEPS[0]
    return HOUR if since >= reach.last - KEPT_HOURS_SECONDS else DAY


def read_trend(
    model: Model, reach: Reach, since: float, until: float, now: float, segment: Segment = ALL
) -> Generator[None, None, Trend]:
    """For the model's jobs. Others may run at each pause."""
    since = max(since, reach.first)
    until = max(since, min(until, reach.last))
    question = PeriodQuery("day", since, until + 1, segment.field, segment.value or None)
    shaded = spans_of(model.report.incidents)
    finest = finest_step(reach, since)
    for step in STEPS:
        if step >= max(finest, (until - since) / MOST_STEPS):
            periods = yield from read_steps(model, question, step, now)
            return Trend(periods, {1: "second", MINUTE: "minute"}.get(step) or duration(step), None, shaded)
    by = next(by for by, span in LONGEST_SPANS.items() if until - since <= span and (by != "hour" or finest <= HOUR))
    periods = yield from read_periods(model, replace(question, by=by), now)
    return Trend(periods, by, None if by == "hour" else model.plan.zone, shaded)

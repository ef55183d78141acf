"""A model over a whole period: its totals, its periods, its segments and its incidents."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.alerts.incidents import Incident
from monitor.config.values import DAY
from monitor.history.calendar import By, Calendar
from monitor.metrics.registry import Metric
from monitor.pipeline.model import Model
from monitor.pipeline.periods import Period, PeriodQuery, read_periods
from monitor.pipeline.plan import Plan
from monitor.pipeline.steps import reach_of
from monitor.status.segments import THIN
from monitor.status.trend import Trend, read_trend
from monitor.status.windows import about_metrics


@dataclass(frozen=True)
class PeriodReport:
    plan: Plan
    by: By
    start: float
    end: float
    incidents: list[Incident]  # the oldest first
    samples: int = 0
    metrics: tuple[dict[str, Any], ...] = ()  # each with its `value` over the whole period, the main one first
    periods: tuple[Period, ...] = ()
    segments: tuple[tuple[str, list[Period]], ...] = ()  # by field, the worst first
    trend: Trend | None = None

    @property
    def totals(self) -> dict[str, float]:
        return {one["metric"]: one["value"] for one in self.metrics}

    def incidents_in(self, period: Period) -> list[Incident]:
        """Those that opened in it. The first and the last period also get any that opened outside the table."""
        start = -math.inf if period is self.periods[0] else period.start
        end = next((one.start for one in self.periods if one.start > period.start), math.inf)
        return [one for one in self.incidents if start <= one.opened_at < end]


def read_period_report(model: Model, since: float, by: By | None, now: float) -> Generator[None, None, PeriodReport]:
    """From the start of the period that holds `since`, so that the table adds up to the totals.

    For the model's jobs. Others may run at each pause.
    """
    plan = model.plan
    reach = reach_of(model, now)
    earliest = reach.first if reach else min([now, *(one.onset for one in model.report.incidents)])
    first = max(since, earliest)
    last = reach.last if reach else now
    by = by or _suitable_period(last - first)
    calendar = Calendar(plan.zone, by)
    since = calendar.start(calendar.at(since)) if math.isfinite(since) else since
    incidents = [one for one in reversed(model.report.incidents) if (one.closed_at or math.inf) >= since]
    if not reach or last < since:
        return PeriodReport(plan, by, first, now, incidents)

    question = PeriodQuery(by, since)
    periods = yield from read_periods(model, question, now)
    whole = replace(question, pooled=True)
    totals = yield from read_periods(model, whole, now)
    start = max(since, earliest)
    if not totals:
        return PeriodReport(plan, by, start, last, incidents)
    values = totals[0].metrics
    metrics: list[dict[str, Any]] = [
        one | {"value": values[one["metric"]]} for one in about_metrics(plan) if one["metric"] in values
    ]
    segments = []
    for field in map(",".join, plan.layout.slicings) if metrics else ():
        found = yield from read_periods(model, replace(whole, field=field), now)
        segments.append((field, _worst_first(found, plan, metrics[0]["metric"])))
    trend = yield from read_trend(model, reach, periods[0].start, last, now)
    samples = totals[0].samples
    return PeriodReport(plan, by, start, last, incidents, samples, (*metrics,), (*periods,), (*segments,), trend)


def _suitable_period(span: float) -> By:
    return "week" if span > 21 * DAY else "day" if span > 2 * DAY else "hour"


def _worst_first(segments: list[Period], plan: Plan, key: str) -> list[Period]:
    """Those with too few pairs to tell come last."""
    metric: Metric = next(one.metric for one in plan.metrics if one.key == key)

    def rank(one: Period) -> tuple[bool, float]:
        if key not in one.metrics:
            return True, math.inf
        return one.samples < THIN, -float(metric.badness(np.array(one.metrics[key])))

    return sorted(segments, key=rank)

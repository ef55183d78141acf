"""One incident: how a link finds it, and what its page draws."""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from monitor.alerts.incidents import Incident
from monitor.causes.words import slice_words
from monitor.config.values import MINUTE
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.pipeline.steps import reach_of
from monitor.status.trend import Trend, read_trend
from monitor.status.windows import about_metrics
from monitor.store.causes import Where
from monitor.windows.segments import ALL, Segment

# Before the onset, a chart shows at least these. Its span is widened by a factor until it does.
CONTEXT_LENGTHS = 3  # of the incident
CONTEXT_PAIRS = 200
CONTEXT_POINTS = 10
WIDENING = 4


def by_id(incidents: Sequence[Incident], id: str) -> Incident | None:
    """An id is the time at which its incident opened. It still leads there once that has merged with an earlier one."""
    try:
        opened = datetime.strptime(id, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return next((one for one in incidents if math.floor(one.opened_at) <= opened <= (one.closed_at or math.inf)), None)


def of_alert(incidents: Sequence[Incident], alert: str, latest_opened: float) -> Incident | None:
    """The incident that an alert's link means. A rule knows only when the model's latest one opened.

    That one may have opened while the alert still fired for the one before. An alert of severity `info` is in none.
    """
    so_far = [one for one in incidents if math.floor(one.opened_at) <= latest_opened]
    with_alert = (one for one in so_far[:2] if any(breach.alert == alert for breach in one.breaches))
    return next(with_alert, so_far[0] if so_far else None)


def charted_metrics(plan: Plan, incident: Incident) -> list[dict[str, Any]]:
    """Those that its alerts watch, then the main ones."""
    names = {breach.alert for breach in incident.breaches}
    watched = {one.subject.configured.key for one in plan.alerts if one.name in names and one.subject.configured}
    return sorted(about_metrics(plan), key=lambda one: one["metric"] not in watched)


def read_trends(
    model: Model, incident: Incident, start: float, now: float
) -> Generator[None, None, dict[Segment, Trend]]:
    """The time around the incident's pairs, in all and in its main segment. For the model's jobs."""
    reach = reach_of(model, now)
    if not reach:
        return {}
    end = incident.closed_at or max(reach.last, start)
    context = max(MINUTE, CONTEXT_LENGTHS * (end - start))
    while True:
        span = start - context, end + context / CONTEXT_LENGTHS
        overall = yield from read_trend(model, reach, *span, now)
        before = [period.samples for period in overall.periods if period.end <= start]
        if span[0] <= reach.first or (len(before) >= CONTEXT_POINTS and sum(before) >= CONTEXT_PAIRS):
            break
        context *= WIDENING
    trends = {ALL: overall}
    for segment in _segments(model.plan, incident)[:1]:
        trends[segment] = yield from read_trend(model, reach, *span, now, segment)
    return {segment: replace(trend, shaded=[(start, incident.closed_at)]) for segment, trend in trends.items()}


def _segments(plan: Plan, incident: Incident) -> list[Segment]:
    """Those that its causes name, then those of its breaches."""
    conditions = (condition for cause in incident.causes for condition in cause.where.items())
    named = [Segment(field, value) for field, value in conditions if isinstance(value, str)]
    breached = [Segment(one.field, one.segment) for one in incident.breaches]
    fields = set(map(",".join, plan.layout.slicings))
    return [segment for segment in named + breached if segment.field in fields]


def downloads(plan: Plan, incident: Incident, start: float) -> list[tuple[str, str]]:
    """The rows that are worth a look, each in words and as an address that lacks only a format."""
    span = {"since": start}
    if incident.closed_at is not None:
        span["until"] = incident.closed_at + 1  # which is left out, whereas the closing pair belongs to it

    def link(where: Where, **more: str) -> str:
        conditions = [f"{field}:{value}" for field, values in where.items() for value in _conditions(values)]
        query = span | {"where": conditions} | more
        return f"v1/models/{quote(plan.name)}/pairs?{urlencode(query, doseq=True)}"

    nouns = plan.task.nouns
    found = [(f"The {nouns.pair}s of {slice_words(cause.where)}", link(cause.where)) for cause in incident.causes]
    found.append((f"All its {nouns.pair}s", link({})))
    if any(breach.symptom for breach in incident.breaches):  # a broken input shows before any outcome does
        found.append((f"Its {nouns.prediction}s that still wait for their {nouns.outcome}", link({}, pending="true")))
    return found


def _conditions(values: str | list[str] | dict[str, float]) -> list[str]:
    if isinstance(values, dict):
        return [f"{values.get('from', '')}..{values.get('to', '')}"]
    return [values] if isinstance(values, str) else values

"""A model's metrics by hour, day, week or month, from the history of all its streams."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from monitor.errors import UserError, suggest
from monitor.history.calendar import PERIODS, By, Calendar
from monitor.history.history import StoredTotals, StreamHistory
from monitor.metrics.measure import measure, samples, values_of
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import OpenStores, without_pauses
from monitor.pipeline.parts import aligned
from monitor.pipeline.plan import Plan
from monitor.store.history import Totals
from monitor.windows.aggregates import Aggregates, merge_aggregates
from monitor.windows.segments import ALL, Segment, natural_order

_LABEL = "period"  # of the one window that a period's aggregates have
_PERIODS_A_SLICE = 50


@dataclass(frozen=True)
class PeriodQuery:
    """It asks for the whole periods that overlap the time from `since` to `until`."""

    by: By = "day"
    since: float = -math.inf
    until: float = math.inf
    field: str = ""  # a slicing. Without it, all pairs together
    segment: str | None = None  # without it, each segment of `field`
    pooled: bool = False  # whether those periods are measured together, as one


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    segment: str | None
    samples: int
    metrics: dict[str, float]  # by key; an undefined one is left out

    def describe(self, time: Callable[[float], Any] = float) -> dict[str, Any]:
        segment = {} if self.segment is None else {"segment": self.segment}
        span = {"start": time(self.start), "end": time(self.end)}
        return span | segment | {"samples": self.samples, "metrics": self.metrics}


def periods_of(model: Model, query: PeriodQuery, now: float) -> list[Period]:
    """`read_periods` in one go."""
    return without_pauses(read_periods(model, query, now))


def read_periods(model: Model, query: PeriodQuery, now: float) -> Generator[None, None, list[Period]]:
    """The periods that have pairs, oldest first. For the model's jobs. Others may run at each pause."""
    plan = model.plan
    fields = fields_of(plan, query)
    calendar = Calendar(plan.zone, query.by)
    first = calendar.at(query.since) if math.isfinite(query.since) else -math.inf
    stores = OpenStores(model, now)
    with ExitStack() as stack:
        histories = [opened.history for opened in stores.opened]
        stored = {one: stack.enter_context(one.reading(calendar.unit.by, fields, first)) for one in histories}
        periods = []
        for found in stores.guarding(_measure_all(plan, query, calendar, stored)):
            periods += found
            yield
        return periods


def fields_of(plan: Plan, query: PeriodQuery) -> tuple[str, ...]:
    if query.by not in PERIODS:
        raise UserError(f"by: {query.by[:100]!r} is not a period; {suggest(query.by[:100], PERIODS)}")
    slicings = {",".join(fields): fields for fields in plan.layout.slicings}
    if query.field and query.field not in slicings:
        hint = suggest(query.field[:100], slicings) if slicings else "the model has none"
        raise UserError(f"field: {query.field[:100]!r} is not among `segments`; {hint}")
    if query.segment is not None and not query.field:
        raise UserError("segment: name its `field` too")
    return slicings.get(query.field, ())


def _measure_all(
    plan: Plan, query: PeriodQuery, calendar: Calendar, stored: dict[StreamHistory, StoredTotals]
) -> Generator[list[Period], None, None]:
    """Gives the periods a few at a time, and none while it reads pairs."""
    unit = calendar.unit.by
    for totals in stored.values():
        yield from ([] for _ in totals.update())
    expired = {history: history.archive.counts(unit) for history in stored}
    keys = {key for history, totals in stored.items() for key in [*totals.by_period, *expired[history]]}
    members = defaultdict(list)
    for key in sorted(keys):
        members[calendar.holding(key)].append(key)

    def parts_of(key: int) -> list[Totals] | None:
        """None if some of the hour's or the day's pairs have gone without a trace."""
        parts = [totals.by_period[key] for totals in stored.values() if key in totals.by_period]
        for history in (history for history in stored if key in expired[history]):
            archived = history.archive.totals(unit, key, query.field)
            if not archived or archived.pairs != expired[history][key]:
                return None
            parts.append(archived)
        return parts

    found: list[Period] = []
    pooled: list[Totals] = []
    bounds: list[float] = []  # of the pooled periods
    read = 0
    for period, held in members.items():
        start = calendar.start(period)
        end = calendar.end(period)
        if end <= query.since or start >= query.until:
            continue
        by_key = [parts_of(key) for key in held]
        parts = [part for of_key in by_key for part in of_key or ()]
        if all(by_key) and query.pooled:
            pooled += parts
            bounds += [start, end]
        elif all(by_key):
            found += measure_period(plan, query, start, end, parts)
        read += len(held)
        if read >= _PERIODS_A_SLICE:
            yield found
            found = []
            read = 0
    if pooled:
        found = measure_period(plan, query, bounds[0], bounds[-1], pooled)
    yield found


def measure_period(plan: Plan, query: PeriodQuery, start: float, end: float, parts: list[Totals]) -> list[Period]:
    """One period. A metric that was not configured when some of its pairs expired is left out."""
    whole = set.intersection(*(set(part.accumulators) for part in parts))
    each = []
    for part in parts:
        segments = [ALL, *(Segment(query.field, name) for name in part.names)]
        each.append(Aggregates(segments, {_LABEL: {name: part.tables[name] for name in whole & part.tables.keys()}}))
    aggregates = merge_aggregates(plan.layout.accumulators, aligned(each, math.inf))
    known = [one for one in plan.metrics if whole >= {accumulator.name for accumulator in one.accumulators}]
    measured = [measure(configured, aggregates, _LABEL) for configured in known]
    sizes = samples(aggregates, _LABEL)
    periods = []
    for segment, group in sorted(aggregates.groups.items(), key=lambda item: natural_order(*item[0])):
        if sizes[group] and query.segment in (None, segment.value):
            metrics = values_of(measured, sizes, group)
            periods.append(Period(start, end, segment.value or None, int(metrics.pop("samples")), metrics))
    return periods

"""A model's metrics in steps shorter than an hour. The history has none, so they come from the stored pairs."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import take
from monitor.history.totals import Adder
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import OpenStores
from monitor.pipeline.periods import Period, PeriodQuery, fields_of, measure_period
from monitor.pipeline.plan import Plan
from monitor.store.history import Totals
from monitor.store.ledger import Ledger


class Reach(NamedTuple):
    """The times of a model's pairs, on the windows' clock."""

    first: float  # to the hour, if that pair has expired
    whole_from: float  # no pair since then has expired
    last: float


def reach_of(model: Model, now: float) -> Reach | None:
    """None without pairs. For the model's jobs."""
    stored = []
    expired: list[int] = []
    for opened in OpenStores(model, now).opened:
        stored.append(opened.ledger.pairs.blocks.notes.lowest(f"{model.plan.layout.clock}_from"))
        expired += opened.history.archive.counts("hour")
    first = min(stored + expired)
    if math.isinf(first):
        return None
    last = max(stream.latest_time(now) for stream in model.streams)
    return Reach(first, min(stored) if expired else -math.inf, max(first, last))


def read_steps(model: Model, query: PeriodQuery, step: float, now: float) -> Generator[None, None, list[Period]]:
    """As `read_periods`, for a bounded span of time, in periods of `step` seconds."""
    plan = model.plan
    stores = OpenStores(model, now)
    parts: defaultdict[int, list[Totals]] = defaultdict(list)
    for opened in stores.opened:
        totals: dict[int, Totals] = {}
        for _ in stores.guarding(_add_stored(plan, opened.ledger, query, step, totals)):
            yield
        for key, part in totals.items():
            parts[key].append(part)
    measured = (measure_period(plan, query, key * step, (key + 1) * step, parts[key]) for key in sorted(parts))
    return [period for periods in measured for period in periods]


def _add_stored(plan: Plan, ledger: Ledger, query: PeriodQuery, step: float, into: dict[int, Totals]) -> Iterator[bool]:
    """Pauses after each chunk of pairs."""
    adder = Adder(plan.layout, fields_of(plan, query), ledger.segment_names)
    clock = plan.layout.clock
    first = query.since // step
    last = query.until // step
    for pairs in ledger.pairs.between(clock, [(first * step, (last + 1) * step)]):
        keys = (pairs[clock] // step).astype(np.int64)
        wanted = (first <= keys) & (keys <= last)
        if wanted.any():
            adder.add(take(pairs, wanted), keys[wanted], lambda key: into.setdefault(key, adder.new_totals()))
        yield True

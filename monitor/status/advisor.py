"""Advice for a page that is fetched every few seconds. It is the costliest part, and changes slowly."""

from typing import NamedTuple

from monitor.advice.advise import advise, can_advise, read_request
from monitor.advice.words import Advice
from monitor.columns import length
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.pipeline.sample import Sample

# Advice is kept this long, unless the pairs grow by more than this factor meanwhile.
KEEP_SECONDS = 30.0
KEEP_GROWTH = 1.1


class _Cached(NamedTuple):
    plan: Plan
    at: float
    changes: int
    advice: Advice


class Advisor:
    def __init__(self) -> None:
        self._cached: dict[str, _Cached] = {}

    def advice(self, report: Report, sample: Sample) -> Advice | None:
        """The model's advice, which is computed again only if its pairs have changed enough."""
        plan = sample.plan
        if not can_advise(plan) or not length(sample.pairs):
            return None
        changes = report.counts.get("pairs", 0) + report.counts.get("corrections", 0)
        cached = self._cached.get(plan.name)
        if cached and cached.plan is plan:
            growth = KEEP_GROWTH if abs(report.at - cached.at) < KEEP_SECONDS else 1
            if changes <= cached.changes * growth:
                return cached.advice
        goals, _ = read_request(plan)
        advice = advise(sample, goals)
        self._cached[plan.name] = _Cached(plan, report.at, changes, advice)
        return advice

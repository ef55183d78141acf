"""Advice for a page that is fetched every few seconds. It is the costliest part, and changes slowly."""

from dataclasses import replace
from typing import NamedTuple

from monitor.advice.advise import advise, can_advise, read_request
from monitor.advice.words import Advice
from monitor.columns import length
from monitor.pipeline.report import Report
from monitor.pipeline.sample import Sample
from monitor.status.scope import Scope
from monitor.status.stamp import Stamp

KEEP_SHARE = 0.1  # of its pairs, which may change before advice is worked out again


class _Cached(NamedTuple):
    stamp: Stamp
    pairs: int
    advice: Advice


class Advisor:
    def __init__(self) -> None:
        self._cached: dict[tuple[str, str | None], _Cached] = {}

    def advice(self, report: Report, sample: Sample, window: str) -> Advice | None:
        """During an incident it rests on just the pairs of the window, since healthy ones would outweigh them."""
        plan = sample.plan
        if not can_advise(plan) or not length(sample.pairs):
            return None
        only = window if report.is_in_incident else None
        if only:
            sample = replace(sample, pairs=Scope.of(report, only, sample.pairs).pairs)
        pairs = length(sample.pairs)
        tolerated = 0 if only else KEEP_SHARE * pairs
        cached = self._cached.get((plan.name, only))
        if cached and cached.stamp.holds_for(report, tolerated) and abs(pairs - cached.pairs) <= tolerated:
            return cached.advice
        goals, _ = read_request(plan)
        advice = advise(sample, goals) | {"window": only}
        self._cached[plan.name, only] = _Cached(Stamp.of(report), pairs, advice)
        return advice

"""Advice for a page that is fetched every few seconds. It is the costliest part, and changes slowly."""

from typing import NamedTuple

from monitor.advice.advise import advise, can_advise, read_request
from monitor.advice.words import Advice
from monitor.columns import length
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.pipeline.sample import Sample

KEEP_SECONDS = 30.0


class _Given(NamedTuple):
    plan: Plan
    at: float
    changes: int
    advice: Advice


class Advisor:
    def __init__(self) -> None:
        self._given: dict[str, _Given] = {}

    def advice(self, report: Report, sample: Sample) -> Advice | None:
        """Worked out again once the pairs have grown by a tenth, or have changed at all and some time has passed."""
        plan = sample.plan
        if not can_advise(plan) or not length(sample.pairs):
            return None
        changes = report.counts.get("pairs", 0) + report.counts.get("corrections", 0)
        given = self._given.get(plan.name)
        slack = 1.1 if given and abs(report.at - given.at) < KEEP_SECONDS else 1
        if given and given.plan is plan and changes <= given.changes * slack:
            return given.advice
        self._given[plan.name] = given = _Given(plan, report.at, changes, advise(sample, read_request(plan)[0]))
        return given.advice

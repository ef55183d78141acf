"""Says for how long a page that is fetched every few seconds may show the same costly result."""

from typing import NamedTuple

from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report

KEEP_SECONDS = 30.0


class Stamp(NamedTuple):
    """How a model stood when a result was worked out."""

    plan: Plan
    at: float
    changes: int

    @classmethod
    def of(cls, report: Report) -> "Stamp":
        return cls(report.plan, report.at, report.counts.get("events", 0) + report.counts.get("defaulted", 0))

    def holds_for(self, report: Report, tolerated: float) -> bool:
        """While no event has come; and for a while, if no more than `tolerated` have."""
        now = Stamp.of(report)
        is_recent = abs(now.at - self.at) < KEEP_SECONDS
        return now.plan is self.plan and abs(now.changes - self.changes) <= (tolerated if is_recent else 0)

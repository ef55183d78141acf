"""One monitored model: events in, reports out."""

from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from monitor.alerts.judge import Breach
from monitor.decode.batch import Batch, Problem
from monitor.errors import StoreError
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report, assess
from monitor.pipeline.stream import Stream


class Rejection(NamedTuple):
    at: float
    problem: Problem


class Model:
    """`accept` and the attributes are for any thread; the other methods are for one at a time."""

    def __init__(self, folder: Path, plan: Plan, now: float, durable: bool) -> None:
        self.plan = plan
        self.stream = Stream(folder, plan, now, durable)
        self.rejected: Counter[str] = Counter()
        self.latest_rejections: deque[Rejection] = deque(maxlen=20)
        self.write_failure: str | None = None
        self.work_failure: str | None = None
        with self.stream.opened(now) as opened:
            self._breaches: set[Breach] = {tuple(breach) for breach in opened.ledger.get("breaches", [])}
        self.report = self._assess(now)

    @property
    def streams(self) -> list[Stream]:
        return [self.stream]

    @property
    def unprocessed(self) -> int:
        """Accepted events that the join has not taken yet."""
        return self.stream.unprocessed

    @property
    def unreported(self) -> int:
        """Accepted events that the last report lacks."""
        return self.stream.inbox.accepted - self._reported_through

    def accept(self, batch: Batch, now: float, positions: Mapping[str, Any] | None = None) -> None:
        """When this returns, the batch is on disk."""
        try:
            self.stream.inbox.append(batch, positions)
        except StoreError as error:
            self.write_failure = str(error)
            raise
        self.write_failure = None
        for problem in batch.problems.values():
            self.rejected[problem.reason] += 1
            self.latest_rejections.append(Rejection(now, problem))

    def tick(self, now: float, may_expire: bool, index_budget: int) -> None:
        if may_expire:
            self.stream.settle(now)
            self.stream.expire(now)
        self.stream.tidy(now, index_budget)

    def refresh(self, now: float, may_settle: bool) -> None:
        self.stream.catch_up(now)
        if may_settle:
            self.stream.settle(now)
        self.report = self._assess(now)

    def check(self, plan: Plan) -> None:
        self.stream.check(plan)

    def reconfigure(self, plan: Plan, now: float) -> None:
        self.stream.reconfigure(plan, now)
        self.plan = plan

    def close(self, now: float) -> None:
        self.stream.close(now)

    def _assess(self, now: float) -> Report:
        with self.stream.opened(now) as opened:
            progress, reading = opened.joiner.progress, opened.views.read(now)
            report = assess(self.plan, [reading], progress.counts, dict(progress.times), self._breaches, now)
            breaches = {verdict.breach for verdict in report.verdicts if verdict.breached}
            if breaches != self._breaches:
                with opened.ledger.transaction():
                    opened.ledger.put("breaches", list(breaches))
        self._breaches, self._reported_through = breaches, progress.joined
        return report

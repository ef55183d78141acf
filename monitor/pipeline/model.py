"""One monitored model: events in, reports out."""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from monitor.alerts.judge import Breach
from monitor.decode.batch import Batch, Problem
from monitor.errors import StoreError
from monitor.pipeline.parts import Part, aligned_aggregates, pooled_counts, pooled_times
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report, assess
from monitor.pipeline.source_status import SourceStatus
from monitor.pipeline.stream import Stream
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL

# Each stream waits for a full step before it joins. Past this many events over all of them, none does.
MOST_WAITING = 250_000


class Rejection(NamedTuple):
    at: float
    problem: Problem


class Model:
    """`accept` and the attributes are for any thread; the other methods are for one at a time."""

    def __init__(self, folder: Path, plan: Plan, now: float, durable: bool) -> None:
        self.plan = plan
        self.stream = Stream(folder, plan, now, durable)  # for events that are posted, or read from files
        self.partitions: dict[str, Stream] = {}  # by the name of their part. Replaced, never changed
        self.remote_parts: list[Part] = []
        self.source_status: Callable[[], SourceStatus] = SourceStatus
        self.rejected: Counter[str] = Counter()
        self.latest_rejections: deque[Rejection] = deque(maxlen=20)
        self.write_failure: str | None = None
        self.work_failures: dict[str, str] = {}  # by kind of work, so that one succeeding hides no other failing
        with self.stream.opened(now) as opened:
            self._breaches: set[Breach] = {tuple(breach) for breach in opened.ledger.get("breaches", [])}
        self.report = self._assess(now, evaluable=not plan.config.kafka)

    @property
    def streams(self) -> list[Stream]:
        return [self.stream, *self.partitions.values()]

    @property
    def notices(self) -> list[str]:
        """What stands between the model's source and a full picture, in sentences."""
        return self.source_status().notices

    @property
    def unprocessed(self) -> int:
        """Accepted events that the join has not taken yet."""
        return sum(stream.unprocessed for stream in self.streams)

    @property
    def unreported(self) -> int:
        """Accepted events that the last report lacks."""
        return sum(stream.inbox.accepted - stream.reported for stream in self.streams)

    @property
    def work_failure(self) -> str | None:
        return min(self.work_failures.copy().values(), default=None)

    @property
    def stores(self) -> bool:
        return not self.write_failure and not self.work_failure

    def accept(
        self, batch: Batch, now: float, positions: Mapping[str, Any] | None = None, into: Stream | None = None
    ) -> None:
        """When this returns, the batch is on disk."""
        try:
            (into or self.stream).inbox.append(batch, positions)
        except StoreError as error:
            self.write_failure = str(error)
            raise
        self.write_failure = None
        for problem in batch.problems.values():
            self.rejected[problem.reason] += 1
            self.latest_rejections.append(Rejection(now, problem))

    def tick(self, now: float, may_expire: bool, index_budget: int) -> None:
        for stream in self.streams:
            if self.partitions and self.unprocessed > MOST_WAITING:
                stream.catch_up(now)
            if may_expire:
                stream.settle(now)
                stream.expire(now)
            stream.tidy(now, index_budget // (len(self.partitions) or 1))

    def refresh(self, now: float, may_settle: bool) -> None:
        evaluable = not self.source_status().rebuilding
        for stream in self.streams if may_settle else ():
            stream.catch_up(now)  # some of what it joins may be due already
            stream.settle(now)
        self.report = self._assess(now, evaluable)

    def check(self, plan: Plan) -> None:
        for stream in self.streams:
            stream.check(plan)

    def reconfigure(self, plan: Plan, now: float) -> None:
        for stream in self.streams:
            stream.reconfigure(plan, now)
        self.plan, self.remote_parts = plan, []

    def attach_source(self, status: Callable[[], SourceStatus]) -> None:
        """Reports will ask `status` how the model's source stands."""
        self.source_status = status

    def detach_source(self) -> None:
        """From now on events are only posted, so none is waited for."""
        self.source_status = SourceStatus
        self.stream.set_watermark(math.inf)
        self.stream.end_rebuilding()

    def take_remote(self, parts: list[Part], rejected: Counter[str], status: SourceStatus) -> None:
        """In a merger: what the replicas hold, for the next report."""
        self.remote_parts = parts
        self.rejected = rejected
        self.attach_source(lambda: status)

    def open_partition(self, name: str, folder: Path, now: float) -> Stream:
        stream = Stream(folder, self.plan, now, durable=True)
        stream.start_rebuilding()
        self.partitions = self.partitions | {name: stream}
        return stream

    def close_partitions(self, now: float) -> None:
        streams, self.partitions = self.partitions.values(), {}
        with ExitStack() as closing:
            for stream in streams:
                closing.callback(stream.close, now)

    def close(self, now: float) -> None:
        try:
            self.close_partitions(now)
        finally:
            self.stream.close(now)

    def _assess(self, now: float, evaluable: bool) -> Report:
        own = [self.stream.part(now), *(stream.part(now, name) for name, stream in self.partitions.items())]
        parts = own + self.remote_parts
        by_stream = aligned_aggregates(parts, self.plan.layout.max_segments)
        report = assess(self.plan, by_stream, pooled_counts(parts), pooled_times(parts), self._breaches, now)
        if not evaluable:
            nothing = Aggregates([ALL], {window: {} for window in report.aggregates.windows})
            report = replace(report, verdicts=assess(self.plan, [nothing], {}, {}, self._breaches, now).verdicts)
        breaches = {verdict.breach for verdict in report.verdicts if verdict.breached}
        if breaches != self._breaches:
            with self.stream.opened(now) as opened, opened.ledger.transaction():
                opened.ledger.put("breaches", list(breaches))
        self._breaches, self.parts = breaches, own
        for stream in self.streams:
            stream.reported = stream.progress.joined
        return report

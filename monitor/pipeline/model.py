"""One monitored model: events in, reports out."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from monitor.alerts.verdict import BreachKey
from monitor.config.values import HOUR
from monitor.decode.batch import Batch
from monitor.detect.findings import Findings
from monitor.errors import DamageError, StoreError
from monitor.join.joiner import STEP_ROWS
from monitor.pipeline.alerting import Alerting
from monitor.pipeline.detection import Detection
from monitor.pipeline.parts import Part, aligned_aggregates, pooled_counts, pooled_times
from monitor.pipeline.plan import Plan
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.report import Report, assess
from monitor.pipeline.source_status import SourceStatus
from monitor.pipeline.stream import Stream
from monitor.store.causes import Explained
from monitor.store.checkpoints import Checkpoint
from monitor.store.folder import partitions_of
from monitor.store.migration import migrate
from monitor.store.records import IncidentSpan
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL

# Each stream waits for a full step before it joins. Past this many events over all of them, none does.
MOST_WAITING = 250_000


class DryRun(NamedTuple):
    """A request that was checked, and of which nothing was kept."""

    at: float
    accepted: int
    rejected: int


class Model:
    """`accept` and the attributes are for any thread; the other methods are for one at a time."""

    def __init__(self, folder: Path, plan: Plan, now: float, durable: bool) -> None:
        """Its store is opened by `open`, or failing that by a later `tick` or `refresh`."""
        self.plan = plan
        self.stream = Stream(folder, plan, now, durable)  # for events that are posted, or read from files
        self.partitions: dict[str, Stream] = {}  # by the name of their part. Replaced, never changed
        self.parts: list[Part] = []  # of its own streams, in the last report
        self.remote_parts: list[Part] = []
        self._reported_remote_parts: list[Part] = []
        self.source_status: Callable[[], SourceStatus] = SourceStatus
        self.rejections = Rejections()
        self.last_dry_run: DryRun | None = None
        self.write_failure: str | None = None
        self.work_failures: dict[str, str] = {}  # by kind of work, so that one succeeding hides no other failing
        self.is_opening = True  # until then, its report says nothing about it
        self.is_closed = False
        self.survived: set[str] = set()  # the kinds of work that have ended well in this process
        self.halted: str | None = None  # why it is stopped until a reload, unless an open stream says so
        self._durable = durable
        self._alerting: Alerting | None = None
        self._detection: Detection | None = None
        self._remote_findings: Findings | None = None
        self._incidents: list[IncidentSpan] | None = None  # as the streams were last told
        self._report_inputs: object = None  # all that the report follows from
        self.report = self._blank_report(Findings(), set(), now)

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
    def full_steps(self) -> int:
        """How many full steps of the join its backlog makes."""
        return sum(stream.unprocessed // STEP_ROWS for stream in self.streams)

    @property
    def unreported(self) -> int:
        """Accepted events that the last report lacks."""
        return sum(stream.accepted - stream.reported for stream in self.streams)

    @property
    def damage(self) -> str | None:
        """What is damaged in one of its stores. That stops the model until a reload."""
        return next((stream.damage for stream in self.streams if stream.damage), self.halted)

    @property
    def work_failure(self) -> str | None:
        return self.damage or min(self.work_failures.copy().values(), default=None)

    @property
    def stores(self) -> bool:
        return not self.write_failure and not self.work_failure

    def check_undamaged(self) -> None:
        if self.damage:
            raise DamageError(self.damage)

    def open(self, now: float) -> None:
        """Opens the store, and gives the first report under this config. What waits in the inbox is joined later."""
        evaluable = not self.plan.config.kafka and not self.source_status().rebuilding
        with self._detecting(now):
            self.report = self._assess(now, evaluable, joining=False)
        for folder in partitions_of(self.stream.folder) if not self.partitions else ():
            # Now, since Kafka does not wait long for a partition to open. If it fails, it is tried again then.
            with suppress(StoreError):
                migrate(folder)

    def accept(
        self,
        batches: Sequence[Batch],
        now: float,
        checkpoints: Mapping[str, Checkpoint | None] | None = None,
        into: Stream | None = None,
    ) -> None:
        """When this returns, they are on disk. They share one commit, which is most of the cost."""
        self.check_undamaged()
        try:
            (into or self.stream).accept(batches, checkpoints)
        except StoreError as error:
            self.write_failure = str(error)
            raise
        self.write_failure = None
        for batch in batches:
            self.rejections.add_rows(batch, now)

    def join_step(self, now: float) -> None:
        """Takes one step for the stream with the longest backlog."""
        stream = max(self.streams, key=lambda one: one.unprocessed)
        if stream.unprocessed >= STEP_ROWS:
            with self._detecting(now):
                stream.join_step(now)

    def catch_up(self, now: float) -> None:
        with self._detecting(now):
            for stream in self.streams:
                stream.catch_up(now)

    def tick(self, now: float, may_expire: bool, index_budget: int) -> None:
        with self._detecting(now):
            for stream in self.streams:
                if self.partitions and self.unprocessed > MOST_WAITING:
                    stream.catch_up(now)
                if may_expire:
                    stream.settle(now)
                    stream.expire(now)
                stream.tidy(now, index_budget // (len(self.partitions) or 1))

    def refresh(self, now: float, may_settle: bool) -> None:
        evaluable = not self.source_status().rebuilding
        with self._detecting(now):
            for stream in self.streams if may_settle else ():
                stream.catch_up(now)  # some of what it joins may be due already
                stream.settle(now)
            self.report = self._assess(now, evaluable)

    def reset_baselines(self, now: float) -> None:
        """Follow it with `reconfigure`."""
        with self._detecting(now):
            for stream in self.streams:
                stream.reset_baselines(now)
            if self._detection:
                self._detection.accept_present(now)

    def latest_time(self, now: float) -> float:
        return max(stream.latest_time(now) for stream in self.streams)

    def store_causes(self, by_incident: dict[str, Explained], now: float) -> None:
        if self._alerting:
            self.report = self._alerting.record_causes(self.report, by_incident, now)

    def check(self, plan: Plan) -> None:
        for stream in self.streams:
            stream.check(plan)

    def withdraw_report(self, now: float) -> None:
        """After damage no value can be trusted. Breaches stay, since an outage must not resolve a page."""
        last = self.report
        blank = self._blank_report(last.findings, {verdict.key for verdict in last.verdicts if verdict.breached}, now)
        self.report = replace(
            blank, counts=last.counts, times=last.times, history=last.history, explained=last.explained
        )
        self.parts = []
        self._report_inputs = None

    def reconfigure(self, plan: Plan, now: float) -> None:
        """What follows is read from the store again, as after a restart."""
        for stream in reversed(self.streams):  # its own last, since a consumer of the others may save into it
            stream.reconfigure(plan, now)
        self.plan = plan
        self.remote_parts = []
        self.work_failures = {}
        self.write_failure = None
        self.halted = None
        self._stop_detecting()
        self._remote_findings = None
        self._alerting = None
        self._report_inputs = None
        self._incidents = None

    def attach_source(self, status: Callable[[], SourceStatus]) -> None:
        """Reports will ask `status` how the model's source stands."""
        self.source_status = status

    def detach_source(self) -> None:
        """From now on events are only posted, so none is waited for."""
        self.source_status = SourceStatus
        self.stream.set_watermark(math.inf)
        self.stream.end_rebuilding()

    def take_remote(self, parts: list[Part], findings: Findings, rejected: Counter[str], status: SourceStatus) -> None:
        """In a merger: what the replicas hold, for the next report."""
        self.remote_parts = parts
        self._remote_findings = findings
        self.rejections.by_reason = rejected
        self.attach_source(lambda: status)

    def open_partition(self, name: str, folder: Path, now: float) -> Stream:
        stream = Stream(folder, self.plan, now, durable=True, incidents=self._incidents or ())
        stream.start_rebuilding()
        self.partitions = self.partitions | {name: stream}
        with self._detecting(now):
            stream.open(now)
        if self._incidents is not None:
            stream.set_incidents(self._incidents, now)
        return stream

    def close_partitions(self, now: float) -> None:
        streams = self.partitions.values()
        self.halted = self.damage
        self.partitions = {}
        with ExitStack() as closing:
            for stream in streams:
                closing.callback(stream.close, now)

    def close(self, now: float) -> None:
        self.is_closed = True
        try:
            self.close_partitions(now)
        finally:
            self.stream.close(now)
            self._stop_detecting()

    @contextmanager
    def _detecting(self, now: float) -> Iterator[None]:
        """Has the detector read every stream, and saves it afterwards if a breach has opened or closed."""
        try:
            if self.plan.detects or self.plan.compares:
                self._detection = self._detection or Detection(self.stream, self.plan, now, may_relearn=self._durable)
                self._detection.follow(self.streams, now)
            yield
            if self._detection and self._durable:
                self._detection.save_changes(now)
        except BaseException:
            self._stop_detecting()  # it is read from the store again
            raise

    def _stop_detecting(self) -> None:
        if self._detection:
            self._detection.close()
        self._detection = None

    def _assess(self, now: float, evaluable: bool, joining: bool = True) -> Report:
        alerting = self._alerting or Alerting(self.stream, self.plan, self.latest_time(now), now)
        self._alerting = alerting
        own = self._own_parts(now, joining)
        findings = self._remote_findings
        if not findings:
            findings = self._detection.findings(now, evaluable) if self._detection else Findings()
        if self._detection and self._detection.has_relearned:
            own = self._own_parts(now, joining)
            alerting.outdate_causes(now)
            self._detection.has_relearned = False
        parts = own + self.remote_parts
        if not self.plan.detects:
            findings = findings.only_comparisons()
        if self._remote_findings:
            findings = alerting.remember(findings, evaluable, now)
        counts = pooled_counts(parts)
        times = pooled_times(parts)
        # A part's aggregates stay the same object until they change. Those of the last report are kept alive below.
        tables = [id(part.aggregates) for part in parts]
        inputs = tables, counts, times, findings, alerting.breached, evaluable, now // HOUR
        if inputs == self._report_inputs:
            report = self.report.still_true_at(now)
        else:
            self._report_inputs = None
            by_stream = aligned_aggregates(parts, self.plan.layout.max_segments)
            report = assess(self.plan, by_stream, counts, times, findings, alerting.breached, now)
            if not evaluable:
                report = replace(report, verdicts=self._blank_report(findings, alerting.breached, now).verdicts)
            report = alerting.record(report, self.latest_time(now))
            self._set_incidents(alerting.spans, now)
            if self._durable:
                report.work_out_intervals()  # left to a scrape, they would hold up the other models' values
            self._report_inputs = inputs
        self.parts = own
        self._reported_remote_parts = self.remote_parts
        for stream in self.streams:
            stream.reported = stream.progress.joined
        return report

    def _own_parts(self, now: float, joining: bool) -> list[Part]:
        named = [(None, self.stream), *self.partitions.items()]
        return [stream.part(now, name, joining) for name, stream in named]

    def _blank_report(self, findings: Findings, breaches: set[BreachKey], now: float) -> Report:
        """A report without values, in which every verdict stands."""
        nothing = Aggregates([ALL], {window.label: {} for window in self.plan.layout.windows})
        return assess(self.plan, [nothing], {}, {}, findings.withheld(), breaches, now)

    def _set_incidents(self, spans: list[IncidentSpan], now: float) -> None:
        """Tells every stream which spans of event time its baselines must leave out."""
        if spans != self._incidents:
            for stream in self.streams:
                stream.set_incidents(spans, now)
            self._incidents = spans

"""Which alerts are breached, through restarts and config edits, and the spans of event time that they lasted."""

import math

from msgspec.structs import replace

from monitor.alerts.verdict import BreachKey
from monitor.config.values import DAY
from monitor.fingerprint import fingerprint
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.store.records import UNDO_SECONDS, Breaches, IncidentSpan, StoredBreach
from monitor.windows.segments import Segment

MOST_ENDED_SPANS = 200

# A span begins after the last evaluation without the breach, but at most this long before the first with it: a
# backfill may bring weeks of healthy pairs between two evaluations.
LONGEST_UNNOTICED = DAY


class BreachLog:
    """A config edit carries an alert's breaches over to its new settings. Undoing the edit brings them back."""

    def __init__(self, stored: Breaches, plan: Plan, latest_time: float, now: float) -> None:
        self._rules = _rules(plan)
        self._latest_time = latest_time  # it stays when a partition leaves
        self._evaluated_through = latest_time
        self._retired: list[StoredBreach] = []
        self.current: set[BreachKey] = set()
        self.spans = stored.spans
        for entry in stored.entries:
            if not _is_recent(entry, now):
                continue
            same_rule = entry.rule == self._rules.get(entry.alert)
            if same_rule or (entry.retired_at is None and entry.alert in self._rules):
                self.current.add((entry.alert, entry.field, entry.value))
            if not same_rule:
                self._retired.append(replace(entry, retired_at=entry.retired_at or now))

    def update(self, report: Report, latest_time: float) -> None:
        """`latest_time` is that of the latest pair in the report."""
        self._latest_time = max(self._latest_time, latest_time)
        breached = [verdict for verdict in report.verdicts if verdict.breached]
        self.current = {verdict.key for verdict in breached}
        self._retired = [entry for entry in self._retired if _is_recent(entry, report.at)]

        segments = {verdict.segment for verdict in breached if verdict.alert.pages}
        # To remove an alert does not mend the model.
        unjudged = {Segment(entry.field, entry.value) for entry in self._retired if entry.alert not in self._rules}
        ended = [span for span in self.spans if span.end < math.inf]
        lasting = {Segment(span.field, span.value): span for span in self.spans if span.end == math.inf}
        for segment in sorted(lasting.keys() - segments - unjudged):
            ended.append(replace(lasting.pop(segment), end=self._latest_time))
        # The first baseline is learned whatever happens: a limit that is breached from the start must not prevent it.
        if report.baseline_ready:
            start = min(max(self._evaluated_through, latest_time - LONGEST_UNNOTICED), latest_time)
            for segment in sorted(segments - lasting.keys()):
                lasting[segment] = IncidentSpan(*segment, start)
        self.spans = [*ended[-MOST_ENDED_SPANS:], *lasting.values()]
        self._evaluated_through = latest_time if report.baseline_ready else math.inf

    def record(self) -> Breaches:
        current = [StoredBreach(*breach, self._rules[breach[0]]) for breach in sorted(self.current)]
        return Breaches([*current, *self._retired], self.spans)


def _is_recent(entry: StoredBreach, now: float) -> bool:
    return entry.retired_at is None or now < entry.retired_at + UNDO_SECONDS


def _rules(plan: Plan) -> dict[str, str]:
    """By alert, a fingerprint of the settings that it is judged by."""
    shared = plan.baseline_setting, plan.layout.clock, plan.layout.slicings
    return {
        alert.name: fingerprint(alert.condition, alert.windows, alert.only, alert.against, shared)
        for alert in plan.alerts
    }

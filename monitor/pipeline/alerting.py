"""What a model remembers from one evaluation of its alerts to the next. Every change is on disk at once."""

from dataclasses import replace

import msgspec

from monitor.alerts.verdict import BreachKey
from monitor.detect.findings import Findings
from monitor.pipeline.breaches import BreachLog
from monitor.pipeline.incident_log import with_replicas, with_verdicts
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.pipeline.stream import Stream
from monitor.store.causes import CauseLog, Explained
from monitor.store.detection import BreachHistory
from monitor.store.records import Breaches, IncidentSpan


class Alerting:
    """`latest_time` is that of the model's latest pair, and `own` the stream whose ledger holds the records."""

    def __init__(self, own: Stream, plan: Plan, latest_time: float, now: float) -> None:
        self._own = own
        with own.opened(now) as opened:
            breaches = opened.ledger.get(Breaches) or Breaches()
            self._history = opened.ledger.get(BreachHistory) or BreachHistory()
            self._causes = opened.ledger.get(CauseLog) or CauseLog()
        self._saved = breaches, self._history
        self._log = BreachLog(breaches, plan, latest_time, now)

    @property
    def breached(self) -> set[BreachKey]:
        return self._log.current

    @property
    def spans(self) -> list[IncidentSpan]:
        return self._log.spans

    def remember(self, of_replicas: Findings, is_complete: bool, now: float) -> Findings:
        """In a merger: the replicas' findings, with the breaches of those that have gone."""
        self._history = with_replicas(self._history, of_replicas.breaches, is_complete, now)
        return msgspec.structs.replace(of_replicas, breaches=self._history.of_replicas)

    def record(self, report: Report, latest_time: float) -> Report:
        """Returns the report with the history of its breaches."""
        self._log.update(report, latest_time)
        self._history = with_verdicts(self._history, report.verdicts, bool(report.counts.get("pairs")), report.at)
        records = self._log.record(), self._history
        if records != self._saved:
            with self._own.opened(report.at) as opened, opened.ledger.transaction():
                for record in records:
                    opened.ledger.put(record)
            self._saved = records
        return replace(report, history=self._history, explained=self._causes.by_incident)

    def record_causes(self, report: Report, found: dict[str, Explained], now: float) -> Report:
        """Returns the report with them. The causes of incidents that it no longer has are dropped."""
        known = self._causes.by_incident | found
        self._put_causes({one.id: known[one.id] for one in report.incidents if one.id in known}, now)
        return replace(report, explained=self._causes.by_incident)

    def outdate_causes(self, now: float) -> None:
        """Has every incident explained again, since its pairs have changed."""
        known = self._causes.by_incident
        if known:
            self._put_causes({id: msgspec.structs.replace(one, alerts=0) for id, one in known.items()}, now)

    def _put_causes(self, by_incident: dict[str, Explained], now: float) -> None:
        causes = CauseLog(by_incident)
        with self._own.opened(now) as opened, opened.ledger.transaction():
            opened.ledger.put(causes)
        self._causes = causes

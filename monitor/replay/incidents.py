"""Follows verdicts as Prometheus would: an alert fires after its `for`, and ends after its `keep_firing_for`."""

from collections.abc import Iterable
from dataclasses import dataclass

from monitor.alerts.judge import Breach, Verdict


@dataclass
class Incident:
    verdict: Verdict  # when it fired; until then, the latest
    breached_at: float
    fired_at: float | None = None
    cleared_at: float | None = None
    resolved_at: float | None = None

    @property
    def due(self) -> float:
        return self.breached_at + self.verdict.alert.spec.pending_for


class Incidents:
    def __init__(self) -> None:
        self.fired: list[Incident] = []
        self._open: dict[Breach, Incident] = {}

    @property
    def pending(self) -> list[Incident]:
        return [incident for incident in self._open.values() if incident.fired_at is None]

    def observe(self, verdicts: Iterable[Verdict], now: float, may_open: bool = True) -> None:
        breached = {verdict.breach: verdict for verdict in verdicts if verdict.breached}
        for breach, incident in list(self._open.items()):
            if incident.cleared_at is None and breach not in breached:
                incident.cleared_at = now
            if incident.cleared_at is None:
                continue
            end = incident.cleared_at + incident.verdict.alert.spec.keep_firing_for
            if incident.fired_at is None or now > end or (now == end and breach not in breached):
                self._open.pop(breach).resolved_at = end
        for breach, verdict in breached.items():
            if may_open or breach in self._open:
                incident = self._open.setdefault(breach, Incident(verdict, now))
                incident.cleared_at = None
                if incident.fired_at is None:
                    incident.verdict = verdict
                    if now >= incident.due:
                        incident.fired_at = now
                        self.fired.append(incident)

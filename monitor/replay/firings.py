"""Follows verdicts as Prometheus would: an alert fires after its `for`, and ends after its `keep_firing_for`."""

from collections.abc import Iterable
from dataclasses import dataclass

from monitor.alerts.detected import verdict_of_breach
from monitor.alerts.verdict import BreachKey, Verdict
from monitor.pipeline.report import Report


@dataclass
class Firing:
    verdict: Verdict  # when it fired; until then, the latest
    breached_at: float
    fired_at: float | None = None
    cleared_at: float | None = None
    resolved_at: float | None = None

    @property
    def due(self) -> float:
        return self.breached_at + self.verdict.alert.spec.pending_for


class Firings:
    def __init__(self) -> None:
        self.fired: list[Firing] = []
        self._open: dict[tuple[BreachKey, str], Firing] = {}

    @property
    def pending(self) -> list[Firing]:
        return [firing for firing in self._open.values() if firing.fired_at is None]

    def observe(self, verdicts: Iterable[Verdict], now: float, may_open: bool = True) -> None:
        breached = {(verdict.key, verdict.feature): verdict for verdict in verdicts if verdict.breached}
        for key, firing in list(self._open.items()):
            if firing.cleared_at is None and key not in breached:
                firing.cleared_at = now
            if firing.cleared_at is None:
                continue
            end = firing.cleared_at + firing.verdict.alert.spec.keep_firing_for
            if firing.fired_at is None or now > end or (now == end and key not in breached):
                self._open.pop(key).resolved_at = end
        for key, verdict in breached.items():
            if may_open or key in self._open:
                firing = self._open.setdefault(key, Firing(verdict, now))
                firing.cleared_at = None
                if firing.fired_at is None:
                    firing.verdict = verdict
                    if now >= firing.due:
                        firing.fired_at = now
                        self.fired.append(firing)


def firings_of_detector(report: Report) -> list[Firing]:
    """The detector knows to the pair when each breach opened and closed, so its alerts need no evaluations."""
    alerts = {alert.name: alert for alert in report.plan.alerts}
    breaches = report.findings.breaches
    openings = [(breach.opened_at, False, number) for number, breach in enumerate(breaches)]
    closings = [(one.closed_at, True, number) for number, one in enumerate(breaches) if one.closed_at is not None]
    firings = Firings()
    breached: dict[int, Verdict] = {}
    for moment, closes, number in sorted(openings + closings):
        if closes:
            del breached[number]
        else:
            breached[number] = verdict_of_breach(alerts[breaches[number].alert], breaches[number])
        firings.observe(breached.values(), moment)
    firings.observe(breached.values(), report.at)
    return firings.fired

"""A model's state: the one answer to "is it healthy?"."""

from dataclasses import dataclass
from enum import StrEnum, auto

from monitor.health.blind import conditions_of
from monitor.health.condition import Condition, Finding
from monitor.health.observation import Observation


class State(StrEnum):
    """The gravest first. The values are those of the `state` label."""

    DEGRADED = auto()  # an alert of severity `warning` or `critical` is breached
    BLIND = auto()  # events may not be reaching the metrics
    NOTICE = auto()  # healthy, though an alert of severity `info` is breached
    HEALTHY = auto()  # some alert can be judged, and none is breached
    UNJUDGED = auto()  # no alert has enough data, or none of those that page on pairs
    NO_ALERTS = auto()
    WAITING = auto()  # no pair has formed


@dataclass(frozen=True)
class Health:
    state: State
    findings: list[tuple[Condition, Finding]]  # of every condition for a blind monitor, whether or not it holds


def assess_health(seen: Observation) -> Health:
    findings = [(one, finding) for one in conditions_of(seen.report.plan.config) for finding in one.check(seen)]
    is_blind = bool(seen.notices) or any(finding.holds for _, finding in findings)
    return Health(_state(seen, is_blind), findings)


def _state(seen: Observation, is_blind: bool) -> State:
    report = seen.report
    if report.is_in_incident:
        return State.DEGRADED
    if is_blind:
        return State.BLIND
    if not report.counts.get("pairs"):
        return State.WAITING
    if any(verdict.breached for verdict in report.verdicts):
        return State.NOTICE
    if any(verdict.evaluable for verdict in report.verdicts) and not report.history.unjudged_since:
        return State.HEALTHY
    return State.UNJUDGED if report.plan.alerts else State.NO_ALERTS
